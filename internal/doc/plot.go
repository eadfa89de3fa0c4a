package doc

import (
	"fmt"
	"math"
)

// Sizes are in pixels.
const (
	// plotWidth suits a phone, and three plots side by side on a desk.
	plotWidth = 400
	// xAxisHeight holds the ticks, their labels and the name of the axis.
	xAxisHeight = 46
	padding     = 6
	tickLength  = 5
	// digitWidth is that of the font in page.css, rounded up.
	digitWidth = 7
)

// plot is an SVG drawing. Its shapes have classes and no colours, so that the
// style sheet can suit light and dark. The fields are drawn in their order.
type plot struct {
	Width, Height int
	Paths         []svgPath
	Circles       []svgCircle
	Labels, Hints []svgText

	x, y                     *scale
	left, right, top, bottom int
}

type svgPath struct{ Class, Data string }

type svgCircle struct {
	Class  string
	X, Y   int
	Radius float64
}

type svgText struct {
	Class string
	X, Y  int
	Text  string
}

// newPlot draws the axes and the grid. A y without ticks gets no axis.
func newPlot(height int, xLabel string, x, y *scale) *plot {
	p := &plot{
		Width: plotWidth, Height: height, x: x, y: y,
		left: padding, right: plotWidth - 2*padding, top: padding, bottom: height - xAxisHeight,
	}
	for _, tick := range y.ticks {
		p.left = max(p.left, len(tick.label)*digitWidth+2*tickLength)
	}
	for _, tick := range y.ticks {
		at := p.yPixel(tick.value)
		p.path("axis", p.left-tickLength, at, p.right, at)
		p.label("end", tick.label, p.left-tickLength-3, at+4)
	}
	if len(y.ticks) > 0 {
		p.path("axis", p.left, p.top, p.left, p.bottom)
	}
	p.path("axis", p.left, p.bottom, p.right, p.bottom)
	for _, tick := range x.ticks {
		at, half := p.xPixel(tick.value), Width(tick.label)*digitWidth/2
		p.path("axis", at, p.bottom, at, p.bottom+tickLength)
		// A long label at either end moves inwards, to stay on the canvas.
		p.label("middle", tick.label, min(max(at, half), plotWidth-half), p.bottom+20)
	}
	p.label("middle", xLabel, (p.left+p.right)/2, height-padding)
	return p
}

// xPixel returns the position of a value, or of the nearer edge if it lies outside.
func (p *plot) xPixel(value float64) int {
	return p.left + int(math.Round(p.x.share(value)*float64(p.right-p.left)))
}

func (p *plot) yPixel(value float64) int {
	return p.bottom - int(math.Round(p.y.share(value)*float64(p.bottom-p.top)))
}

// path draws a line through pairs of coordinates.
func (p *plot) path(class string, coordinates ...int) {
	data := fmt.Appendf(nil, "M %d %d", coordinates[0], coordinates[1])
	for i := 2; i < len(coordinates); i += 2 {
		data = fmt.Appendf(data, " L %d %d", coordinates[i], coordinates[i+1])
	}
	p.Paths = append(p.Paths, svgPath{class, string(data)})
}

func (p *plot) circle(class string, radius float64, x, y int) {
	p.Circles = append(p.Circles, svgCircle{class, x, y, radius})
}

func (p *plot) label(class, text string, x, y int) {
	p.Labels = append(p.Labels, svgText{class, x, y, text})
}

// hint adds a tooltip.
func (p *plot) hint(text string, x, y int) {
	if text != "" {
		p.Hints = append(p.Hints, svgText{X: x, Y: y, Text: text})
	}
}
