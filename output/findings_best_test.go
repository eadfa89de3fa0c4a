package output_test

import (
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// gzipRow is a cell at one gzip level, with a repeat for each rate.
func gzipRow(level int, target string, rates ...float64) matrix.Row {
	id := identity(target, 100000, 10)
	id.Axes = []matrix.AxisValue{{Name: "gzip", Value: strconv.Itoa(level)}}
	row := measured(id, rates[0], 1500)
	row.RPSRuns = rates
	return row
}

func TestBestCombination(t *testing.T) {
	each := func(change func(*matrix.Row), rows ...matrix.Row) []matrix.Row {
		for i := range rows {
			change(&rows[i])
		}
		return rows
	}
	starved := func(row matrix.Row) matrix.Row {
		row.Causes = []matrix.Cause{matrix.CauseClientCPU}
		return row
	}
	slow, fast, next := gzipRow(6, "a", 100, 101, 99), gzipRow(1, "a", 200, 202, 198), gzipRow(3, "a", 199, 203, 197)
	var got strings.Builder
	for _, c := range []struct {
		name string
		rows []matrix.Row
	}{
		{"repeats", []matrix.Row{slow, fast, next}},
		{"the first wins", []matrix.Row{fast, slow}},
		{"one repeat", []matrix.Row{gzipRow(6, "a", 100), gzipRow(1, "a", 200)}},
		{"only shared cells count", []matrix.Row{
			gzipRow(6, "a", 100), gzipRow(6, "b", 10000), gzipRow(6, "c", 90000),
			gzipRow(1, "a", 400), gzipRow(1, "b", 6400), skipped(gzipRow(1, "c", 1).Identity),
		}},
		{"a failed cell cannot win", []matrix.Row{slow, gzipRow(6, "b", 100), fast, failed(gzipRow(1, "b", 900), 5)}},
		{"all failed", []matrix.Row{failed(gzipRow(6, "a", 100), 1), failed(gzipRow(1, "a", 100), 1)}},
		{"the best is a bound", []matrix.Row{slow, starved(fast)}},
		{"the rival is a bound", []matrix.Row{starved(slow), fast}},
		{"at a rate", each(func(row *matrix.Row) { row.Rate, row.RPS = 50, matrix.Known(50.0) }, slow, fast)},
		{"a search", each(func(row *matrix.Row) { row.Capacity = matrix.Known(50000 / row.RPS.Value) }, slow, fast)},
		{"until sure", each(func(row *matrix.Row) { row.Instance = matrix.InstanceFresh }, slow, fast)},
		{"one combination", []matrix.Row{slow, gzipRow(6, "b", 200)}},
		{"no shared cell", []matrix.Row{slow, gzipRow(1, "b", 200)}},
		{"sides", each(func(row *matrix.Row) {
			row.Axes = []matrix.AxisValue{{Name: matrix.SideAxis, Value: map[string]string{"6": matrix.SideOld, "1": matrix.SideNew}[row.Axis("gzip")]}}
		}, slow, fast)},
	} {
		got.WriteString(c.name + ":\n")
		for line := range strings.Lines(render(t, view(&matrix.Result{Axes: []string{c.rows[0].Axes[0].Name}, Rows: c.rows}, output.Options{View: "findings", Width: 1000}))) {
			if strings.Contains(line, "Best of") {
				got.WriteString(line)
			}
		}
	}
	testbed.Golden(t, filepath.Join("testdata", "best-sentences.txt"), got.String())
	both := &matrix.Result{Axes: []string{"gzip"}, Rows: []matrix.Row{slow, gzipRow(6, "b", 100), fast, gzipRow(1, "b", 800)}}
	testbed.Golden(t, filepath.Join("testdata", "best-findings.csv"), render(t, view(both, output.Options{View: "findings", Format: "csv"})))
}
