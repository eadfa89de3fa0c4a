// Package chart draws the charts of a document as SVG. Shapes carry class names
// and no colours, so that the page's style sheet can suit light and dark.
package chart

import (
	"fmt"
	"html"
	"strings"

	"github.com/go-analyze/charts/chartdraw"

	"benchmatrix/internal/doc"
)

const (
	// width suits a phone as it is, and three charts abreast on a desk.
	width    = 400
	fontSize = 12
	// A point is a pixel at this resolution.
	dpi = 72
)

// pen draws on a chart's canvas, in the units of its axes.
type pen struct {
	chartdraw.Renderer
	box   chartdraw.Box
	x, y  *scale
	hints strings.Builder
}

func (p *pen) at(x, y float64) (left, top int) {
	return p.box.Left + p.x.pixel(x), p.box.Bottom - p.y.pixel(y)
}

// path draws through pairs of pixel coordinates.
func (p *pen) path(class string, coordinates ...int) {
	p.SetClassName(class)
	p.MoveTo(coordinates[0], coordinates[1])
	for i := 2; i < len(coordinates); i += 2 {
		p.LineTo(coordinates[i], coordinates[i+1])
	}
	p.Stroke()
}

func (p *pen) circle(class string, radius float64, x, y int) {
	p.SetClassName(class)
	p.Circle(radius, x, y)
	p.Stroke()
}

// grid replaces the library's own, whose lines take no class name.
func (p *pen) grid() {
	for _, tick := range p.y.ticks {
		y := p.box.Bottom - p.y.Translate(tick.Value)
		p.path("grid", p.box.Left, y, p.box.Right, y)
	}
}

// hint is written by hand, because the library has no tooltips.
func (p *pen) hint(text string, x, y int) {
	if text != "" {
		fmt.Fprintf(&p.hints, `<circle class="hint" cx="%d" cy="%d" r="8"><title>%s</title></circle>`,
			x, y, html.EscapeString(doc.Clean(text)))
	}
}

// layer lets a function stand in for the library's series, which have no gaps or marks.
type layer func(chartdraw.Renderer, chartdraw.Box)

func (layer) GetName() string               { return "" }
func (layer) GetYAxis() chartdraw.YAxisType { return chartdraw.YAxisPrimary }
func (layer) GetStyle() chartdraw.Style     { return chartdraw.Style{} }
func (layer) Validate() error               { return nil }

func (l layer) Render(r chartdraw.Renderer, box chartdraw.Box, _, _ chartdraw.Range, _ chartdraw.Style) {
	r.ResetStyle()
	l(r, box)
}

func styled(class string) chartdraw.Style {
	return chartdraw.Style{ClassName: class, FontStyle: chartdraw.FontStyle{FontSize: fontSize}}
}

// render lays out the axes and lets draw fill the canvas. A scale with no ticks gets no axis.
func render(height int, xLabel string, x, y *scale, draw func(*pen)) (string, error) {
	p, hidden := &pen{x: x, y: y}, chartdraw.Hidden()
	plot := chartdraw.Chart{
		Width: width, Height: height, DPI: dpi,
		Background: chartdraw.Style{ClassName: "blank", Padding: chartdraw.NewBox(6, 6, 14, 6)},
		Canvas:     styled("blank"),
		XAxis: chartdraw.XAxis{
			Name: doc.Clean(xLabel), NameStyle: styled("axis"), Style: styled("axis"), Range: x,
			GridMajorStyle: hidden, GridMinorStyle: hidden,
		},
		YAxis: chartdraw.YAxis{
			// The library has its primary axis on the right.
			AxisType: chartdraw.YAxisSecondary, Style: styled("axis"), Range: y,
			GridMajorStyle: hidden, GridMinorStyle: hidden, Zero: chartdraw.GridLine{Style: hidden},
		},
		YAxisSecondary: chartdraw.HideYAxis(),
		Series: []chartdraw.Series{layer(func(r chartdraw.Renderer, box chartdraw.Box) {
			p.Renderer, p.box = r, box
			p.grid()
			draw(p)
		})},
	}
	plot.YAxis.Style.Hidden = len(y.ticks) == 0
	var out strings.Builder
	if err := plot.Render(chartdraw.SVG, &out); err != nil {
		return "", fmt.Errorf("drawing a chart: %w", err)
	}
	// Inside HTML, the root needs none of the namespaces that the library names.
	_, shapes, _ := strings.Cut(strings.TrimSuffix(out.String(), "</svg>"), ">")
	return fmt.Sprintf(`<svg viewBox="0 0 %d %d">%s%s</svg>`, width, height, strings.ReplaceAll(shapes, "\n", " "), &p.hints), nil
}
