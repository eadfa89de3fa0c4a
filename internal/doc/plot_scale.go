package doc

import (
	"math"
	"slices"
	"strconv"

	"benchmatrix/internal/human"
)

const (
	// margin is the share of an axis that keeps the outermost points off its ends.
	margin   = 0.04
	maxTicks = 6
	// nameRoom is the number of characters that fit along an axis.
	nameRoom = 48
)

// scale maps values to places on an axis, and has round ticks.
type scale struct {
	// min and max are logarithms if log is set.
	min, max float64
	log      bool
	ticks    []tick
}

type tick struct {
	value float64
	label string
}

func (s *scale) position(value float64) float64 {
	if s.log {
		return math.Log10(value)
	}
	return value
}

// share returns how far along the axis a value lies, from 0 to 1.
func (s *scale) share(value float64) float64 {
	if s.max == s.min {
		return 0
	}
	return min(max((s.position(value)-s.min)/(s.max-s.min), 0), 1)
}

// drawable rules out NaN, and sizes whose differences would overflow.
func drawable(value float64) bool { return math.Abs(value) < 1e100 }

// newScale covers the values, and 0 too if fromZero is set and the axis is linear.
func newScale(axis Axis, values []float64, fromZero bool) *scale {
	values = slices.DeleteFunc(slices.Clone(values), func(value float64) bool { return !drawable(value) })
	if len(values) == 0 {
		values = []float64{0}
	}
	low, high := slices.Min(values), slices.Max(values)
	// Over a narrow range, a logarithm would only take away the round ticks.
	s := &scale{log: axis.Log && low > 0 && high >= 8*low && len(axis.Names) == 0}
	if fromZero && !s.log {
		low, high = min(low, 0), max(high, 0)
	}
	if high-low <= 1e-9*max(math.Abs(high), 1) {
		high = low + max(math.Abs(low), 1)
	}
	room := (s.position(high) - s.position(low)) * margin
	s.min, s.max = s.position(low)-room, s.position(high)+room
	if fromZero && low == 0 {
		s.min = 0
	}
	switch {
	case len(axis.Names) > 0:
		s.nameTicks(axis.Names)
	case s.log:
		s.logTicks()
	default:
		s.linearTicks()
	}
	return s
}

func (s *scale) addTick(value float64, label string) {
	if position := s.position(value); position >= s.min && position <= s.max {
		s.ticks = append(s.ticks, tick{value, label})
	}
}

func (s *scale) linearTicks() {
	minStep := (s.max - s.min) / maxTicks
	unit := math.Pow(10, math.Floor(math.Log10(minStep)))
	factors := []float64{1, 2, 2.5, 5, 10, 20}
	step := unit * factors[slices.IndexFunc(factors, func(factor float64) bool { return unit*factor >= minStep })]
	first := math.Ceil(s.min / step)
	for i := range maxTicks + 1 {
		value := (first + float64(i)) * step
		s.addTick(value, tickLabel(value))
	}
}

func (s *scale) logTicks() {
	factors, decades := []float64{1}, s.max-s.min
	if decades < 2.2 {
		factors = []float64{1, 2, 5}
	} else if decades < 3 {
		factors = []float64{1, 3}
	}
	for power := math.Floor(s.min); power <= s.max; power += math.Ceil(decades / maxTicks) {
		for _, factor := range factors {
			value := factor * math.Pow(10, power)
			s.addTick(value, tickLabel(value))
		}
	}
}

func (s *scale) nameTicks(names []string) {
	labels, maxWidth := make([]string, len(names)), 0
	for i, name := range names {
		var rest string
		if labels[i], rest = Cut(Clean(name), nameRoom/2-3); rest != "" {
			labels[i] += "…"
		}
		maxWidth = max(maxWidth, Width(labels[i]))
	}
	fitting := min(nameRoom/(maxWidth+2), maxTicks)
	step := len(names)
	if fitting > 1 {
		step = max((len(names)+fitting-3)/(fitting-1), 1)
	}
	for i := 0; i < len(names); i += step {
		s.addTick(float64(i), labels[i])
	}
}

func tickLabel(value float64) string {
	switch size := math.Abs(value); {
	case size >= 1e12 || size > 0 && size < 1e-6:
		return strconv.FormatFloat(value, 'g', 3, 64)
	case size >= 1000 || size == 0:
		return human.Count(int64(math.Round(value)))
	default:
		return strconv.FormatFloat(human.Round(value, 6), 'f', -1, 64)
	}
}
