package doc

import (
	"math"
	"slices"

	"benchmatrix/internal/human"
)

const (
	// nameWidth is the number of characters in a line of a name.
	nameWidth  = 56
	textHeight = 15
	// barHeight includes trackGap, which leaves room for the tails of the letters above.
	barHeight, trackGap = 21, 5
	// maxReach limits the axis to a multiple of the largest value, so that one very
	// wide interval does not squeeze all the values together.
	maxReach = 3
)

// plot draws a bar for each value, below its name, which then needs no cutting.
// It returns nil if there is no value.
func (c IntervalChart) plot() *plot {
	values := slices.DeleteFunc(slices.Clone(c.Values), func(v Interval) bool { return !drawable(v.Value) })
	if len(values) == 0 {
		return nil
	}
	height, reach := xAxisHeight+2*padding, c.Band
	for _, v := range values {
		height += len(Wrap("", v.Name, nameWidth))*textHeight + barHeight
		reach = max(reach, math.Abs(v.Value))
	}
	xs := []float64{0, -c.Band, c.Band}
	for _, v := range values {
		xs = append(xs, v.Value)
		for _, bound := range []float64{v.Low, v.High} {
			if drawable(bound) {
				xs = append(xs, min(max(bound, -maxReach*reach), maxReach*reach))
			}
		}
	}
	p := newPlot(height, c.Label, newScale(Axis{}, xs, false), &scale{})
	top := p.top
	for _, v := range values {
		for _, line := range Wrap("", v.Name, nameWidth) {
			top += textHeight
			p.label("name", line, p.left, top)
		}
		// Each bar has a track of its own, so that no line or band runs through a name.
		from, to := top+trackGap, top+barHeight
		box := func(class string, left, right int) { p.path(class, left, from, right, from, right, to, left, to) }
		box("track", p.left, p.right)
		if c.Band > 0 {
			box("band", p.xPixel(-c.Band), p.xPixel(c.Band))
		}
		p.path("zero", p.xPixel(0), from, p.xPixel(0), to)
		p.interval(v, (from+to)/2)
		top = to
	}
	return p
}

func (p *plot) interval(v Interval, y int) {
	class, x, hint := v.Style.Class(), p.xPixel(v.Value), human.Number(v.Value)
	for _, bound := range []float64{v.Low, v.High} {
		if math.IsInf(bound, 0) {
			p.path("line dashed", x, y, p.xPixel(min(max(bound, p.x.min), p.x.max)), y)
		}
		if !drawable(bound) {
			continue
		}
		end := p.xPixel(bound)
		p.path("line "+class, x, y, end, y)
		// A bar that runs off the chart gets no cap.
		if bound >= p.x.min && bound <= p.x.max {
			p.path("line "+class, end, y-4, end, y+4)
		}
	}
	if drawable(v.Low) && drawable(v.High) {
		hint += " (" + human.Number(v.Low) + " to " + human.Number(v.High) + ")"
	}
	p.circle("dot "+class, 4, x, y)
	p.hint(hint, x, y)
}
