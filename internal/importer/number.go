package importer

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

type (
	count  = matrix.Measured[int64]
	figure = matrix.Measured[float64]
)

// maxValue is beyond any real figure, and keeps sums from overflowing.
const maxValue = 1e13

var (
	// The tools print neither of these, but people who tidy their notes do.
	grouped      = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)
	decimalComma = regexp.MustCompile(`^\d+,\d+$`)
)

// parseFigure reads a time or a rate. One comma is a decimal mark, because the
// tools always print these with decimals.
func (p *runOutput) parseFigure(text string) float64 {
	if decimalComma.MatchString(text) {
		text = strings.Replace(text, ",", ".", 1)
	}
	return p.parse(text)
}

func (p *runOutput) parseCount(text string) int64 {
	if strings.Contains(text, ".") {
		p.fail("%.20q is not a count", text)
	}
	return int64(p.parse(text))
}

func (p *runOutput) parse(text string) float64 {
	if grouped.MatchString(text) {
		text = strings.ReplaceAll(text, ",", "")
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || value > maxValue || value > 0 && value < 1/maxValue {
		p.fail("%.20q is not a number that %s prints", text, p.tool)
		return 0
	}
	return value
}

func (p *runOutput) count(f *field) count {
	if !p.has(f) {
		return count{}
	}
	return matrix.Known(p.parseCount(p.text(f)))
}

func (p *runOutput) figure(f *field) figure {
	if !p.has(f) {
		return figure{}
	}
	// A completeRate may end in the bracket of its unit.
	return matrix.Known(p.parseFigure(strings.TrimSuffix(p.text(f), " [")))
}

// completeRate matches a rate only with its decimals or its unit, which a file that was cut off lacks.
const completeRate = `(\d[\d,]*[.,]\d\d+|\d[\d.,]* \[)`

var millisecondsIn = map[string]float64{"us": 1e-3, "ms": 1, "s": 1e3, "secs": 1e3, "m": 60e3, "h": 3600e3}

func (p *runOutput) milliseconds(number, unit string) figure {
	return matrix.Known(p.parseFigure(number) * millisecondsIn[strings.ToLower(unit)])
}

func near(a, b, tolerance float64) bool { return math.Abs(a-b) <= tolerance }

func seconds(value float64) string { return human.Number(value) + " s" }
