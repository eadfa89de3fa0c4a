package compare

import (
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// HasBothEnds reports whether both ends of a change's interval are worth showing.
// Two noisy repeats can put the upper one in the millions.
func HasBothEnds(c *matrix.Change) bool {
	return c.LowPct.Known && c.HighPct.Known && c.HighPct.Value < max(10_000, 10*c.LowPct.Value)
}

// IntervalText writes a change's interval: "-1.0% to +7.0%", or "+2.0% or more". It is empty if there is none.
func IntervalText(c *matrix.Change) string {
	switch low, high := human.SignedPct(c.LowPct.Value), human.SignedPct(c.HighPct.Value); {
	case HasBothEnds(c):
		return low + " to " + high
	case c.LowPct.Known:
		return low + " or more"
	case c.HighPct.Known:
		return high + " or less"
	}
	return ""
}
