package chart

import (
	"encoding/xml"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"benchmatrix/internal/doc"
)

var coordinates = regexp.MustCompile(`[ML] (-?\d+) (-?\d+)|cx="(-?\d+)" cy="(-?\d+)"`)

func TestAnyValuesStayOnTheCanvasAndTextStaysText(t *testing.T) {
	const text = `</svg><b>&"'`
	value := rapid.OneOf(rapid.Float64(), rapid.Float64Range(0, 1e5), rapid.SampledFrom([]float64{0, 1, math.NaN(), math.Inf(1)}))
	rapid.Check(t, func(t *rapid.T) {
		axis := doc.Axis{Label: text, Log: rapid.Bool().Draw(t, "log")}
		line, bars := doc.Line{}, doc.IntervalChart{Label: text, Band: 5}
		for range rapid.IntRange(1, 4).Draw(t, "points") {
			x, y := value.Draw(t, "x"), value.Draw(t, "y")
			line.Points = append(line.Points, doc.Point{X: x, Y: y, Hint: text, Mark: doc.Mark(rapid.IntRange(0, 3).Draw(t, "mark"))})
			bars.Values = append(bars.Values, doc.Interval{Name: text, Value: x, Low: min(x, y), High: max(x, y)})
		}
		lines, linesErr := Lines(doc.LineChart{X: axis, Y: axis, Lines: []doc.Line{line}})
		intervals, intervalsErr := Intervals(bars)
		if linesErr != nil || intervalsErr != nil {
			t.Fatal(linesErr, intervalsErr)
		}
		if err := xml.Unmarshal([]byte("<all>"+lines+intervals+"</all>"), new(struct{})); err != nil || strings.Contains(lines+intervals, "<b>") {
			t.Fatal(err, lines, intervals)
		}
		for _, match := range coordinates.FindAllStringSubmatch(lines+intervals, -1) {
			x, _ := strconv.Atoi(match[1] + match[3])
			y, _ := strconv.Atoi(match[2] + match[4])
			if x < 0 || x > width || y < 0 || y > linesHeight {
				t.Fatalf("%s is off the canvas", match[0])
			}
		}
	})
}

func TestTicks(t *testing.T) {
	for want, s := range map[string]*scale{
		"0 5,000 10,000 15,000 20,000": newScale(doc.Axis{}, []float64{9000, 23000}, true),
		"0 0.1 0.2 0.3":                newScale(doc.Axis{}, []float64{0.3}, true),
		"10 100 1,000 10,000":          newScale(doc.Axis{Log: true}, []float64{10, 10000}, false),
		"20 50 100 200":                newScale(doc.Axis{Log: true}, []float64{20, 200}, false),
		"a b c":                        newScale(doc.Axis{Names: []string{"a", "b", "c"}}, []float64{0, 2}, false),
	} {
		var labels []string
		for _, tick := range s.ticks {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestALongLineKeepsItsSpike(t *testing.T) {
	var line doc.Line
	for i := range 50000 {
		line.Points = append(line.Points, doc.Point{X: float64(i)})
	}
	line.Points[31234].Y = 1000
	svg, err := Lines(doc.LineChart{Lines: []doc.Line{line}})
	path := regexp.MustCompile(`d="([^"]*)" class="line`).FindStringSubmatch(svg)
	if err != nil || path == nil || len(svg) > 30000 {
		t.Fatal(err, len(svg))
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
