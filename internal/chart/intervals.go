package chart

import (
	"math"
	"slices"

	"github.com/go-analyze/charts/chartdraw"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/human"
)

const (
	// nameWidth is the number of characters in a line of a name.
	nameWidth  = 60
	textHeight = 14
	barHeight  = 20
	axisHeight = 60
	// farthest keeps one very wide interval from squeezing all the values together.
	farthest = 3
)

// Intervals draws the plot of a chart, without its title and caption. Each name
// stands above its bar, where it needs no cutting. It returns "" if there is no value.
func Intervals(c doc.IntervalChart) (string, error) {
	values := slices.DeleteFunc(slices.Clone(c.Values), func(v doc.Interval) bool { return !drawable(v.Value) })
	if len(values) == 0 {
		return "", nil
	}
	height, reach := axisHeight, c.Band
	for _, v := range values {
		height += len(doc.Wrap(v.Name, nameWidth))*textHeight + barHeight
		reach = max(reach, math.Abs(v.Value))
	}
	xs := []float64{0, -c.Band, c.Band}
	for _, v := range values {
		xs = append(xs, v.Value)
		for _, bound := range []float64{v.Low, v.High} {
			if drawable(bound) {
				xs = append(xs, min(max(bound, -farthest*reach), farthest*reach))
			}
		}
	}
	rows := &scale{ContinuousRange: chartdraw.ContinuousRange{Max: 1}}
	return render(height, c.Label, newScale(doc.Axis{}, xs, false), rows, func(p *pen) {
		top, bottom := p.box.Top, p.box.Bottom
		if c.Band > 0 {
			left, right := p.across(-c.Band), p.across(c.Band)
			p.path("band", left, top, right, top, right, bottom, left, bottom)
		}
		p.path("zero", p.across(0), top, p.across(0), bottom)
		for _, v := range values {
			for _, line := range doc.Wrap(v.Name, nameWidth) {
				top += textHeight
				p.SetClassName("name")
				p.Text(line, p.box.Left+2, top)
			}
			p.interval(v, top+barHeight/2)
			top += barHeight
		}
	})
}

// across is the pixel of a value, or the nearer edge.
func (p *pen) across(value float64) int {
	return p.box.Left + p.x.pixel(min(max(value, p.x.Min), p.x.Max))
}

func (p *pen) interval(v doc.Interval, y int) {
	class, x, hint := v.Tone.String(), p.across(v.Value), human.Number(v.Value)
	for _, bound := range []float64{v.Low, v.High} {
		if !drawable(bound) {
			continue
		}
		end := p.across(bound)
		p.path("line "+class, x, y, end, y)
		// A bar that runs off the chart gets no cap.
		if bound >= p.x.Min && bound <= p.x.Max {
			p.path("line "+class, end, y-4, end, y+4)
		}
	}
	if drawable(v.Low) && drawable(v.High) {
		hint += " (" + human.Number(v.Low) + " to " + human.Number(v.High) + ")"
	}
	p.circle("dot "+class, 4, x, y)
	p.hint(hint, x, y)
}
