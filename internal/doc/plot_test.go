package doc

import (
	"encoding/xml"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

var coordinates = regexp.MustCompile(`[ML] (-?\d+) (-?\d+)|x="(-?\d+)" c?y="(-?\d+)"`)

func svg(t rapid.TB, p *plot) string {
	var out strings.Builder
	if p != nil {
		if err := pageTemplate().ExecuteTemplate(&out, "svg", p); err != nil {
			t.Fatal(err)
		}
	}
	return out.String()
}

func TestAnyValuesStayOnTheCanvasAndTextStaysText(t *testing.T) {
	const text = `</svg><b>&"'`
	value := rapid.OneOf(rapid.Float64(), rapid.Float64Range(0, 1e5), rapid.SampledFrom([]float64{0, 1, math.NaN(), math.Inf(1)}))
	rapid.Check(t, func(t *rapid.T) {
		axis := Axis{Label: text, Log: rapid.Bool().Draw(t, "log")}
		line, bars := Line{}, IntervalChart{Label: text, Band: 5}
		for range rapid.IntRange(1, 4).Draw(t, "points") {
			x, y := value.Draw(t, "x"), value.Draw(t, "y")
			line.Points = append(line.Points, Point{X: x, Y: y, Hint: text, Mark: Mark(rapid.IntRange(0, 3).Draw(t, "mark"))})
			bars.Values = append(bars.Values, Interval{Name: text, Value: x, Low: min(x, y), High: max(x, y)})
		}
		lines, intervals := svg(t, LineChart{X: axis, Y: axis, Lines: []Line{line}}.plot()), svg(t, bars.plot())
		if err := xml.Unmarshal([]byte("<all>"+lines+intervals+"</all>"), new(struct{})); err != nil || strings.Contains(lines+intervals, "<b>") {
			t.Fatal(err, lines, intervals)
		}
		for _, match := range coordinates.FindAllStringSubmatch(lines+intervals, -1) {
			x, _ := strconv.Atoi(match[1] + match[3])
			y, _ := strconv.Atoi(match[2] + match[4])
			if x < 0 || x > plotWidth || y < 0 || y > linesHeight {
				t.Fatalf("%s is off the canvas", match[0])
			}
		}
	})
}

func TestTicks(t *testing.T) {
	for want, s := range map[string]*scale{
		"0 5,000 10,000 15,000 20,000": newScale(Axis{}, []float64{9000, 23000}, true),
		"0 0.1 0.2 0.3":                newScale(Axis{}, []float64{0.3}, true),
		"10 100 1,000 10,000":          newScale(Axis{Log: true}, []float64{10, 10000}, false),
		"20 50 100 200":                newScale(Axis{Log: true}, []float64{20, 200}, false),
		"a b c":                        newScale(Axis{Names: []string{"a", "b", "c"}}, []float64{0, 2}, false),
	} {
		var labels []string
		for _, tick := range s.ticks {
			labels = append(labels, tick.label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestALongLineKeepsItsSpike(t *testing.T) {
	var line Line
	for i := range 50000 {
		line.Points = append(line.Points, Point{X: float64(i)})
	}
	line.Points[31234].Y = 1000
	text := svg(t, LineChart{Lines: []Line{line}}.plot())
	path := regexp.MustCompile(`class="line s0" d="([^"]*)"`).FindStringSubmatch(text)
	if path == nil || len(text) > 30000 {
		t.Fatalf("no line, or too long a one, in %d bytes", len(text))
	}
	top := linesHeight
	for _, match := range coordinates.FindAllStringSubmatch(path[1], -1) {
		y, _ := strconv.Atoi(match[2])
		top = min(top, y)
	}
	if top > linesHeight/5 {
		t.Errorf("the line reaches only up to %d", top)
	}
}

func TestNothingCrossesTheNameOfAnInterval(t *testing.T) {
	bar := Interval{Name: strings.Repeat("a long name ", 8), Value: 3, Low: -20, High: math.Inf(1)}
	p := IntervalChart{Band: 5, Values: []Interval{bar, bar}}.plot()
	for _, path := range p.Paths {
		top, bottom := p.Height, 0
		for _, match := range coordinates.FindAllStringSubmatch(path.Data, -1) {
			y, _ := strconv.Atoi(match[2])
			top, bottom = min(top, y), max(bottom, y)
		}
		for _, label := range p.Labels {
			// Letters reach 10 pixels above their line, and 3 below it.
			if top <= label.Y+3 && bottom >= label.Y-10 {
				t.Errorf("%s crosses %q", path.Class, label.Text)
			}
		}
	}
}
