// Package group gathers things that belong together.
package group

// By returns the items with equal keys, in the order in which the keys first appear.
func By[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	indices := map[K]int{}
	for _, item := range items {
		k := key(item)
		if _, known := indices[k]; !known {
			indices[k], groups = len(groups), append(groups, nil)
		}
		groups[indices[k]] = append(groups[indices[k]], item)
	}
	return groups
}
