package accesslog

import (
	"cmp"
	"maps"
	"slices"
)

const (
	maxKeys     = 50_000
	maxKeyBytes = 16 << 20
)

// Counter finds the most frequent keys in bounded memory, as Misra and Gries do. The result is
// exact until it is full. From then on, it loses only keys that are rare.
type Counter struct {
	// Pointers let a known key be counted without a copy of it.
	counts map[string]*int64
	bytes  int
}

// Add counts a key once.
func (c *Counter) Add(key []byte) {
	if count := c.counts[string(key)]; count != nil {
		*count++
		return
	}
	if c.counts == nil {
		c.counts = map[string]*int64{}
	} else if len(c.counts) >= maxKeys || c.bytes >= maxKeyBytes {
		c.prune()
	}
	c.counts[string(key)] = new(int64(1))
	c.bytes += len(key)
}

// prune takes the median from every count, which frees at least half of the keys.
func (c *Counter) prune() {
	counts := make([]int64, 0, len(c.counts))
	for _, count := range c.counts {
		counts = append(counts, *count)
	}
	slices.Sort(counts)
	for key, count := range c.counts {
		if *count -= counts[len(counts)/2]; *count <= 0 {
			delete(c.counts, key)
			c.bytes -= len(key)
		}
	}
}

// Top returns up to n keys, the most frequent first, and equals in alphabetical order.
func (c *Counter) Top(n int) []string {
	keys := slices.SortedFunc(maps.Keys(c.counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(*c.counts[b], *c.counts[a]), cmp.Compare(a, b))
	})
	return slices.Clone(keys[:min(n, len(keys))])
}
