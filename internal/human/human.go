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

// OneLine makes others' text safe to print: no line breaks, no escape codes.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) {
			return ' '
		}
		return r
	}, text)
}

// Shorten cuts the middle out of a text of more than maxBytes, to quote it in a message.
func Shorten(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return strings.ToValidUTF8(text[:maxBytes/2]+"…"+text[len(text)-maxBytes/2:], "")
}

func groupDigits(number string) string {
	end := strings.IndexByte(number+".", '.')
	start := strings.IndexFunc(number, unicode.IsDigit)
	for i := end - 3; start >= 0 && i > start; i -= 3 {
		number = number[:i] + "," + number[i:]
	}
	return number
}
