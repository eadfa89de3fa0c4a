package human

import (
	"math"
	"strconv"
)

// Figure writes a number for a table: three digits and all before the point, with
// trailing zeros so that a column reads evenly. It never rounds a value to 0.
func Figure(value float64) string {
	switch size := math.Abs(Round(value, 3)); {
	case size == 0 || size >= 100:
		return Number(value)
	case size >= 10:
		return strconv.FormatFloat(value, 'f', 1, 64)
	case size >= 1:
		return strconv.FormatFloat(value, 'f', 2, 64)
	case size >= 0.001:
		return strconv.FormatFloat(value, 'f', 3, 64)
	default:
		return Number(Round(value, 1))
	}
}
