package output_test

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// shapes make the cell at an index of a table.
var shapes = map[string]func(i int) matrix.Row{
	"a concurrency for each target": func(i int) matrix.Row { return measured(identity(fmt.Sprint("t", i), 1e6, i+1), 1000, 1) },
	"one sweep":                     func(i int) matrix.Row { return measured(identity("t", 1e6, i+1), float64(600+400/(i+1)), 1) },
	"many matrices": func(i int) matrix.Row {
		row := measured(identity("t", 1e6, 1+i%2), 1000, 1)
		row.Matrix = fmt.Sprint("m", i/2)
		return row
	},
	"many combinations": func(i int) matrix.Row { return gzipRow(i, "t", float64(1000+i%7)) },
	"many soaks": func(i int) matrix.Row {
		row := soakResult(2).Rows[0]
		row.Target = fmt.Sprint("t", i)
		return row
	},
}

type byteCounter int

func (c *byteCounter) Write(p []byte) (int, error) {
	*c += byteCounter(len(p))
	return len(p), nil
}

// costOf returns the bytes that are written and allocated.
func costOf(t *testing.T, write writer) [2]float64 {
	t.Helper()
	var before, after runtime.MemStats
	var size byteCounter
	runtime.ReadMemStats(&before)
	if err := write(&size); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	return [2]float64{float64(size), float64(after.TotalAlloc - before.TotalAlloc)}
}

func tableOfShape(shape func(int) matrix.Row, cells int) *matrix.Result {
	result := &matrix.Result{}
	for i := range cells {
		result.Rows = append(result.Rows, shape(i))
	}
	return result
}

func TestOutputsGrowNoFasterThanTheCells(t *testing.T) {
	for name, write := range map[string]func(*matrix.Result) writer{
		"results.md":  func(r *matrix.Result) writer { return report(r, "md") },
		"report.html": func(r *matrix.Result) writer { return report(r, "html") },
		"grid":        func(r *matrix.Result) writer { return view(r, output.Options{View: "grid"}) },
		"intervals":   func(r *matrix.Result) writer { return view(r, output.Options{View: "intervals"}) },
		"diff --by": func(r *matrix.Result) writer {
			return func(w io.Writer) error {
				diff, err := compare.DiffBy(r, "concurrency", compare.Options{Ignore: []string{"requests"}})
				if errors.Is(err, compare.ErrNoPairs) {
					return nil
				} else if err != nil {
					return err
				}
				return output.WriteDiff(w, diff, output.Options{})
			}
		},
	} {
		for shapeName, shape := range shapes {
			small, large := costOf(t, write(tableOfShape(shape, 250))), costOf(t, write(tableOfShape(shape, 750)))
			if large[0] > 4*small[0] || large[1] > 4.5*small[1] {
				t.Errorf("%s of %s: three times the cells take %.0f bytes written and allocated, from %.0f", name, shapeName, large, small)
			}
		}
	}
}

func TestGridOfBlanksIsRefusedForPrograms(t *testing.T) {
	var size byteCounter
	err := view(tableOfShape(shapes["a concurrency for each target"], 1500), output.Options{View: "grid", Format: "csv"})(&size)
	if err == nil || size > 0 || !strings.Contains(err.Error(), "1,500 rows and 1,500 levels") {
		t.Errorf("%d bytes, and %v", size, err)
	}
}

// heapProbe notes the live heap at the first write, and ends the view there.
type heapProbe struct{ live uint64 }

func (p *heapProbe) Write([]byte) (int, error) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	p.live = stats.HeapAlloc
	return 0, io.ErrClosedPipe
}

func TestLongViewsAreWrittenAsTheyAreMade(t *testing.T) {
	const cells, maxBytesPerCell = 5000, 200
	result := tableOfShape(shapes["one sweep"], cells)
	for _, name := range []output.View{"detail", "percentiles"} {
		for _, format := range []output.Format{"table", "md", "html", "csv", "json"} {
			var before, during heapProbe
			_, _ = before.Write(nil)
			err := view(result, output.Options{View: name, Format: format})(&during)
			if !errors.Is(err, io.ErrClosedPipe) || during.live > before.live+cells*maxBytesPerCell {
				t.Errorf("%s as %s: the heap went from %d to %d bytes, and the error is %v", name, format, before.live, during.live, err)
			}
		}
	}
	runtime.KeepAlive(result)
}
