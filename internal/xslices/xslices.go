// Package xslices has what the standard package slices lacks.
package xslices

import "slices"

// Map returns what convert makes of each item, or nil if there is none.
func Map[T, U any](items []T, convert func(T) U) []U {
	converted := slices.Grow([]U(nil), len(items))
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return slices.Clip(converted)
}

// Distinct keeps the first of equal items. Like slices.Compact, it changes its argument.
func Distinct[T comparable](items []T) []T {
	seen := map[T]bool{}
	return slices.DeleteFunc(items, func(item T) bool {
		known := seen[item]
		seen[item] = true
		return known
	})
}
