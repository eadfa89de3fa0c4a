package human

import (
	"fmt"
	"math"
)

// SignedPct writes a change with its sign, even if it rounds to 0, since a verdict depends on the sign.
func SignedPct(pct float64) string {
	switch {
	case pct < 0:
		return "-" + UnsignedPct(pct)
	case pct > 0:
		return "+" + UnsignedPct(pct)
	}
	return UnsignedPct(pct)
}

// UnsignedPct writes the size of a change: "13.0%".
func UnsignedPct(pct float64) string {
	switch size := math.Abs(pct); {
	case size == 0:
		return "0%"
	case size < 0.1:
		return fmt.Sprintf("%.2f%%", size)
	case size < 100:
		return fmt.Sprintf("%.1f%%", size)
	default:
		return fmt.Sprintf("%.0f%%", size)
	}
}
