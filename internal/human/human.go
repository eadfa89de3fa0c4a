// Package human writes numbers, sizes and times the way people read them.
package human

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// Integer is any type that counts things.
type Integer interface{ ~int | ~int64 | ~uint64 }

// Count writes a whole number with thousands separators: "10,000".
func Count[T Integer](n T) string { return groupDigits(fmt.Sprintf("%d", n)) }

// Plural writes a count with its noun: "1 cell", "1,025 cells".
func Plural[T Integer](n T, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Round keeps the given number of significant digits, and all before the point.
func Round(value float64, digits int) float64 {
	if math.Abs(value) >= math.Pow10(digits) {
		return math.Round(value)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', digits, 64), 64)
	return rounded
}

// Number writes three significant digits, and all before the point: "0.125", "12,346".
func Number(value float64) string {
	return groupDigits(strconv.FormatFloat(Round(value, 3), 'f', -1, 64))
}

// Bytes writes a size in powers of 1000: "1.5 kB".
func Bytes[T Integer](n T) string {
	value, units := float64(n), []string{"B", "kB", "MB", "GB", "TB", "PB"}
	for math.Abs(value) >= 999.5 && len(units) > 1 {
		value, units = value/1000, units[1:]
	}
	return Number(value) + " " + units[0]
}

// Duration writes a time in its natural unit: "250 ms", "1.5 s", "2 min 5 s".
func Duration(d time.Duration) string {
	pair := func(large, small time.Duration, largeUnit, smallUnit string) string {
		rounded := d.Round(small)
		text := Count(rounded/large) + largeUnit
		if rest := rounded % large / small; rest > 0 {
			text += " " + Count(rest) + smallUnit
		}
		return text
	}
	switch {
	case d >= time.Hour:
		return pair(time.Hour, time.Minute, " h", " min")
	case d >= 2*time.Minute:
		return pair(time.Minute, time.Second, " min", " s")
	case d >= time.Second || d == 0:
		return Number(d.Seconds()) + " s"
	default:
		return Number(d.Seconds()*1000) + " ms"
	}
}

func groupDigits(number string) string {
	end := strings.IndexByte(number+".", '.')
	start := strings.IndexFunc(number, unicode.IsDigit)
	for i := end - 3; start >= 0 && i > start; i -= 3 {
		number = number[:i] + "," + number[i:]
	}
	return number
}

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
