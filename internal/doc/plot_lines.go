package doc

import (
	"cmp"
	"slices"
	"strconv"
)

const (
	linesHeight = 250
	// Colors is the number of lines that differ in colour.
	Colors = 6
	// MaxDots is the most points of a line that get a dot each.
	MaxDots = 60
)

// class gives the line at an index of its chart a colour.
func (l Line) class(index int) string {
	if l.Dashed {
		return "dashed"
	}
	return "s" + strconv.Itoa(index%Colors)
}

// plot draws the axes and the lines. It returns nil if there is no point to draw.
func (c LineChart) plot() *plot {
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
		return nil
	}
	p := newPlot(linesHeight, c.X.Label, newScale(c.X, xs, false), newScale(c.Y, ys, true))
	for i, line := range c.Lines {
		p.line(line.class(i), line)
	}
	p.crosses(c.Lines)
	return p
}

func onLine(point Point) bool {
	return point.Mark != Broken && drawable(point.X) && drawable(point.Y)
}

func isBroken(point Point) bool { return point.Mark == Broken && drawable(point.X) }

func (p *plot) line(class string, line Line) {
	for rest := line.Points; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(point Point) bool { return !onLine(point) })
		if end < 0 {
			end = len(rest)
		}
		if end > 1 && !line.Scatter {
			p.path("line "+class, p.outline(rest[:end])...)
		}
		for _, point := range rest[:end] {
			if point.Mark != Unmarked || !line.Dashed && (end == 1 || line.Scatter || len(line.Points) <= MaxDots) {
				p.dot(class, point)
			}
		}
		rest = rest[min(end+1, len(rest)):]
	}
}

// outline keeps the ends and extremes of each column of pixels: a long soak
// stays small, and loses no spike.
func (p *plot) outline(points []Point) []int {
	var coordinates []int
	byY := func(a, b Point) int { return cmp.Compare(a.Y, b.Y) }
	for len(points) > 0 {
		n := 1
		for n < len(points) && p.xPixel(points[n].X) == p.xPixel(points[0].X) {
			n++
		}
		column := points[:n]
		if n > 4 {
			column = []Point{column[0], slices.MinFunc(column, byY), slices.MaxFunc(column, byY), column[n-1]}
		}
		for _, point := range column {
			coordinates = append(coordinates, p.xPixel(point.X), p.yPixel(point.Y))
		}
		points = points[n:]
	}
	return coordinates
}

func (p *plot) dot(class string, point Point) {
	x, y := p.xPixel(point.X), p.yPixel(point.Y)
	switch point.Mark {
	case LowerBound:
		p.path("bound "+class, x, y-5, x+5, y+4, x-5, y+4, x, y-5)
	case Missed:
		p.cross(x, y)
	default:
		p.circle("dot "+class, 2.8, x, y)
	}
	if point.Mark == Notable {
		p.circle("ring "+class, 6.5, x, y)
	}
	p.hint(point.Hint, x, y)
}

func (p *plot) cross(x, y int) {
	const arm = 4
	p.path("cross", x-arm, y-arm, x+arm, y+arm)
	p.path("cross", x-arm, y+arm, x+arm, y-arm)
}

// crosses marks the broken points. Where several lines broke the crosses are
// stacked, each with a dot in its line's colour.
func (p *plot) crosses(lines []Line) {
	const maxStacked = Colors
	stacked := map[int]int{}
	for i, line := range lines {
		for _, point := range line.Points {
			if !isBroken(point) {
				continue
			}
			x := p.xPixel(point.X)
			if stacked[x]++; stacked[x] > maxStacked {
				continue
			}
			y := p.bottom + 5 - 13*stacked[x]
			p.cross(x, y)
			if len(lines) > 1 && !line.Scatter {
				p.circle("dot "+line.class(i), 2.2, x, y)
			}
			p.hint(point.Hint, x, y)
		}
	}
}
