package chart

import (
	"cmp"
	"slices"
	"strconv"

	"benchmatrix/internal/doc"
)

const (
	linesHeight = 250
	// Colors is the number of lines that differ in colour.
	Colors = 6
	// mostDots is as many as stay apart on one line.
	mostDots = 60
)

// LineClass is the class name that gives a chart's line its colour.
func LineClass(index int, line doc.Line) string {
	if line.Dashed {
		return "dashed"
	}
	return "s" + strconv.Itoa(index%Colors)
}

// Lines draws the plot of a chart, without its title, Y label, legend and
// caption. It returns "" if there is no point to draw.
func Lines(c doc.LineChart) (string, error) {
	var xs, ys []float64
	for _, line := range c.Lines {
		for _, point := range line.Points {
			if onLine(point) {
				xs, ys = append(xs, point.X), append(ys, point.Y)
			} else if isBroken(point) {
				xs = append(xs, point.X)
			}
		}
	}
	if len(xs) == 0 {
		return "", nil
	}
	return render(linesHeight, c.X.Label, newScale(c.X, xs, false), newScale(c.Y, ys, true), func(p *pen) {
		for i, line := range c.Lines {
			p.line(LineClass(i, line), line)
		}
		p.crosses(c.Lines)
	})
}

func onLine(point doc.Point) bool {
	return point.Mark != doc.Broken && drawable(point.X) && drawable(point.Y)
}

func isBroken(point doc.Point) bool { return point.Mark == doc.Broken && drawable(point.X) }

func (p *pen) line(class string, line doc.Line) {
	for rest := line.Points; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(point doc.Point) bool { return !onLine(point) })
		if end < 0 {
			end = len(rest)
		}
		if end > 1 {
			p.path("line "+class, p.outline(rest[:end])...)
		}
		for _, point := range rest[:end] {
			if point.Mark != doc.Unmarked || !line.Dashed && (end == 1 || len(line.Points) <= mostDots) {
				p.dot(class, point)
			}
		}
		rest = rest[min(end+1, len(rest)):]
	}
}

// outline keeps the ends and extremes of each column of pixels: a long soak
// stays small, and loses no spike.
func (p *pen) outline(points []doc.Point) []int {
	var coordinates []int
	byY := func(a, b doc.Point) int { return cmp.Compare(a.Y, b.Y) }
	for len(points) > 0 {
		n := 1
		for n < len(points) && p.x.pixel(points[n].X) == p.x.pixel(points[0].X) {
			n++
		}
		column := points[:n]
		if n > 4 {
			column = []doc.Point{column[0], slices.MinFunc(column, byY), slices.MaxFunc(column, byY), column[n-1]}
		}
		for _, point := range column {
			x, y := p.at(point.X, point.Y)
			coordinates = append(coordinates, x, y)
		}
		points = points[n:]
	}
	return coordinates
}

func (p *pen) dot(class string, point doc.Point) {
	x, y := p.at(point.X, point.Y)
	if point.Mark == doc.LowerBound {
		p.path("bound "+class, x, y-5, x+5, y+4, x-5, y+4, x, y-5)
	} else {
		p.circle("dot "+class, 2.8, x, y)
	}
	if point.Mark == doc.Notable {
		p.circle("ring "+class, 6.5, x, y)
	}
	p.hint(point.Hint, x, y)
}

// crosses stack up where several lines broke, each on a dot of its line's colour.
func (p *pen) crosses(lines []doc.Line) {
	const arm, highest = 4, Colors
	stacked := map[int]int{}
	for i, line := range lines {
		for _, point := range line.Points {
			if !isBroken(point) {
				continue
			}
			x := p.box.Left + p.x.pixel(point.X)
			if stacked[x]++; stacked[x] > highest {
				continue
			}
			y := p.box.Bottom + 5 - 13*stacked[x]
			p.path("cross", x-arm, y-arm, x+arm, y+arm)
			p.path("cross", x-arm, y+arm, x+arm, y-arm)
			if len(lines) > 1 {
				p.circle("dot "+LineClass(i, line), 2.2, x, y)
			}
			p.hint(point.Hint, x, y)
		}
	}
}
