package output_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"benchmatrix/internal/doc"
	"benchmatrix/internal/resultcsv"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

var (
	formats = []output.Format{"table", "markdown", "csv", "json", "html"}
	views   = []output.View{"cells", "grid", "detail", "percentiles", "findings", "intervals", "requests"}
)

// writers has each way to write the result in one format.
func writers(result *matrix.Result, options output.Options) map[string]writer {
	all := map[string]writer{"report": report(result, options.Format), "plan": plan(&matrix.Forecast{Result: *result}, options)}
	for _, options.View = range views {
		all[string(options.View)] = view(result, options)
	}
	return all
}

func readCSV(t *testing.T, text string) [][]string {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return records
}

func contains(t *testing.T, text string, wanted ...string) {
	t.Helper()
	// html/template escapes a plus sign.
	flat := strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "&#43;", "+")
	for _, want := range wanted {
		if !strings.Contains(flat, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

// awkwardResult has users' text wherever it can occur.
func awkwardResult() *matrix.Result {
	const text = "=a|<b>`*[x](y) @name\n\x1b[31m, \"日本語\""
	result := &matrix.Result{Axes: []string{text, "n"}, Run: &matrix.RunInfo{
		Label: text, Warnings: []string{text}, Variables: map[string]string{text: text}, Only: []string{text},
		Servers: []matrix.ServerInfo{{Origin: text, Software: text}},
	}}
	for i, value := range []string{"-1", "'quoted", "true"} {
		id := identity(text+value, 100, 10)
		id.Matrix, id.Axes = text, []matrix.AxisValue{{Name: text, Value: text[i:]}, {Name: "n", Value: value}}
		row := failed(measured(id, 1000, 1), 1)
		row.Note, row.Detail.Errors[0].What = text, text
		row.Detail.FailedURLs, row.Detail.Intervals = row.Detail.Errors, soakResult(3).Rows[0].Detail.Intervals
		row.Causes = []matrix.Cause{text}
		row.Detail.Requests = []matrix.RequestOutcome{request(text, 10, 1), once(request(text[1:], 10, 1))}
		result.Rows = append(result.Rows, row)
	}
	for _, row := range result.Rows {
		row.Concurrency, row.Status = 5, matrix.StatusOK
		result.Rows = append(result.Rows, row)
	}
	return result
}

func TestEveryViewInEveryFormat(t *testing.T) {
	for name, result := range map[string]*matrix.Result{
		"mixed": mixedResult(), "bare": csvOnly(mixedResult()), "awkward": awkwardResult(), "empty": {},
		"one": {Rows: mixedResult().Rows[:1]}, "blank": {Rows: make([]matrix.Row, 2)},
		"soak": soakResult(30), "skipped": {Rows: mixedResult().Rows[2:3]},
	} {
		for _, format := range formats {
			for what, write := range writers(result, output.Options{Format: format}) {
				t.Run(fmt.Sprint(name, "/", what, "/", format), func(t *testing.T) { checkFormat(t, format, render(t, write)) })
			}
		}
	}
}

func checkFormat(t *testing.T, format output.Format, text string) {
	t.Helper()
	switch format {
	case "csv":
		for _, field := range slices.Concat(readCSV(t, text)...) {
			if strings.HasPrefix(field, "=") {
				t.Errorf("%q is a formula", field)
			}
		}
	case "json":
		var rows []map[string]any
		if err := json.Unmarshal([]byte(text), &rows); err != nil || rows == nil {
			t.Errorf("no array of objects (%v):\n%s", err, text)
		}
	case "html":
		checkPage(t, text)
	default:
		if !strings.HasSuffix(text, "\n") || strings.Contains(text, "\x1b") || strings.Contains(text, " \n") {
			t.Errorf("not clean lines: %q", text)
		}
		if markup := regexp.MustCompile("[^\\\\](<b>|`|\\[x)|@name").FindString(strings.ReplaceAll(text, "`@name`", "")); format == "markdown" && markup != "" {
			t.Errorf("%q is markup in:\n%s", markup, text)
		}
	}
}

func TestCSVIsTheColumnsAndReadsBack(t *testing.T) {
	for _, result := range []*matrix.Result{mixedResult(), tuningResult(), awkwardResult()} {
		columns := matrix.Columns(result.Axes)
		want := make([][]string, 1+len(result.Rows))
		for _, column := range columns {
			want[0] = append(want[0], column.Name)
			for i := range result.Rows {
				want[1+i] = append(want[1+i], column.Text(&result.Rows[i]))
			}
		}
		got := readCSV(t, render(t, view(result, output.Options{Format: "csv"})))
		for _, record := range got {
			for i, field := range record {
				record[i] = resultcsv.Unguard(field)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestAxisValuesKeepTheirType(t *testing.T) {
	contains(t, render(t, view(awkwardResult(), output.Options{Format: "csv"})), ",-1,failed", ",''quoted,failed")
	contains(t, render(t, view(awkwardResult(), output.Options{Format: "json"})),
		`"axis.n": -1,`, `"axis.n": "'quoted",`, `"axis.n": true,`)
}

func TestTablesFitTheWidth(t *testing.T) {
	for _, result := range []*matrix.Result{fullResult(), tuningResult(), awkwardResult()} {
		for _, width := range []int{40, 80, 100} {
			for what, write := range writers(result, output.Options{Width: width, Color: width == 80}) {
				// These views have a section for each cell, and all are alike.
				if what == "report" && width != 100 || (what == "detail" || what == "percentiles") && len(result.Rows) > 6 {
					continue
				}
				for line := range strings.SplitSeq(render(t, write), "\n") {
					if doc.Width(line) > width {
						t.Errorf("%s is wider than %d: %s", what, width, line)
					}
				}
			}
		}
	}
}

func TestColorChangesNothingElse(t *testing.T) {
	colored := render(t, view(mixedResult(), output.Options{Color: true}))
	contains(t, colored, "\x1b[31mfailed\x1b[0m")
	plain := regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(colored, "")
	if diff := cmp.Diff(render(t, view(mixedResult(), output.Options{})), plain); diff != "" {
		t.Error(diff)
	}
}

func TestNoTwoCellsLookAlike(t *testing.T) {
	result := &matrix.Result{Axes: []string{"rps"}}
	for _, value := range []string{"a b", "a  b", "a   b", "a\nb", "a b ", "a\u00a0b", "a\u200b b", `"a\nb"`, "-", ""} {
		for _, duration := range []time.Duration{1001 * time.Millisecond, 1002 * time.Millisecond} {
			id := identity("small", 0, 10)
			id.Duration, id.Axes = duration, []matrix.AxisValue{{Name: "rps", Value: value}}
			result.Rows = append(result.Rows, matrix.Row{Identity: id, Outcome: matrix.Outcome{Status: matrix.StatusOK}})
		}
	}
	text := render(t, view(result, output.Options{}))
	contains(t, text, "duration axis.rps status")
	looks := map[string]bool{}
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasSuffix(line, "  ok") {
			looks[strings.Join(strings.Fields(strings.ReplaceAll(line, "\u200b", "")), " ")] = true
		}
	}
	if len(looks) != len(result.Rows) {
		t.Errorf("%d cells have %d looks:\n%s", len(result.Rows), len(looks), text)
	}
}

func TestFigures(t *testing.T) {
	for value, want := range map[float64]string{
		0: "0", 0.0004: "0.0004", 0.0123: "0.012", 0.5: "0.500", 0.9996: "1.00", 9.996: "10.0", 99.96: "100", 1234567.8: "1,234,568",
	} {
		row := matrix.Row{Outcome: matrix.Outcome{Status: matrix.StatusOK, P50MS: matrix.Known(value)}}
		contains(t, render(t, view(&matrix.Result{Rows: []matrix.Row{row}}, output.Options{})), "ok "+want+" 1 cell")
	}
}

func TestGridShowsEachGoodCellOnceAndNoOther(t *testing.T) {
	result := fullResult()
	result.Rows = append(result.Rows, result.Rows[0])
	for i := range result.Rows {
		result.Rows[i].RPS = matrix.Known(float64(777100 + i))
	}
	// A page repeats each figure for sorting.
	for _, format := range slices.DeleteFunc(slices.Clone(formats), func(f output.Format) bool { return f == "html" }) {
		text := strings.ReplaceAll(render(t, view(result, output.Options{View: "grid", Format: format})), "777,", "777")
		for i, row := range result.Rows {
			if n := strings.Count(text, fmt.Sprint(777100+i)); n > 1 || (n == 1) != (row.Status == matrix.StatusOK) {
				t.Errorf("%s shows the rate of %s (%s) %d times", format, row.Identity, row.Status, n)
			}
		}
	}
}

func TestGridOfErrorsKeepsFailedCells(t *testing.T) {
	contains(t, render(t, view(mixedResult(), output.Options{View: "grid", Metric: "timeouts"})), "small 0 12 skipped")
}

func TestNotesAreGrouped(t *testing.T) {
	notes := func(cause matrix.Cause, texts ...string) *matrix.Result {
		result := &matrix.Result{}
		for i, text := range texts {
			row := skipped(identity("small", 10000, 5000+i))
			row.Note, row.Causes = text, []matrix.Cause{cause}
			result.Rows = append(result.Rows, row)
		}
		return result
	}
	table := func(result *matrix.Result) string { return render(t, view(result, output.Options{})) }
	contains(t, table(notes(matrix.CauseClientMemory, "needs 900 MB", "braucht 1,2 GB")),
		"1. skipped (client_memory): 2 cells, such as 5,001 connections braucht 1,2 GB")
	contains(t, table(notes(matrix.CauseCheckFailed, "p99 is over 10 ms", "p99 is over 20 ms")), "over 10 ms 2. skipped", "over 20 ms")
	contains(t, table(notes(matrix.CauseCheckFailed, strings.Split("abcdefghijklmnopqrstuvwxyz", "")...)),
		"26 cells, such as 5,025 connections z 26 cells: 26 skipped.")

	errors := notes(matrix.CauseErrorResponses, "11 got 404", "12 got 404", "12 got 503")
	contains(t, table(errors), "11 got 404 2. skipped", "12 got 404 3. skipped", "12 got 503")
	for i, reason := range []string{"status 404", "status 404", "status 503"} {
		errors.Rows[i].Detail = &matrix.Detail{Errors: []matrix.ErrorCount{{What: reason, Count: 12}}}
	}
	contains(t, table(errors), "2 cells, such as 5,001 connections 12 got 404 2. skipped", "12 got 503")

	uncaused := notes("", "did not settle", "filled the cores")
	uncaused.Rows[0].Causes, uncaused.Rows[1].Causes = nil, nil
	contains(t, table(uncaused), "did not settle 2. skipped", "filled the cores")
}

func TestOnlyTheReportHasWarnings(t *testing.T) {
	for what, write := range writers(&matrix.Result{Run: fullResult().Run}, output.Options{}) {
		if has := strings.Contains(render(t, write), "too short to trust"); has != (what == "report") {
			t.Errorf("%s has the warning: %t", what, has)
		}
	}
}

func TestOneChangedRateChangesOneLineOfTheReport(t *testing.T) {
	result := fullResult()
	before := strings.Split(render(t, report(result, "md")), "\n")
	result.Rows[6].RPS = matrix.Known(1234.0)
	after := strings.Split(render(t, report(result, "md")), "\n")
	if changed := slices.DeleteFunc(after, func(line string) bool { return slices.Contains(before, line) }); len(changed) != 1 {
		t.Errorf("changed lines: %q", changed)
	}
}

func TestForecast(t *testing.T) {
	forecast := fullForecast()
	header := readCSV(t, render(t, plan(forecast, output.Options{Format: "csv"})))[0]
	contains(t, strings.Join(header, ",")+".", "matrix,target,requests,duration_s,concurrency,keepalive,protocol,rate,think_s,status,cause,note.")

	forecast.Uncounted = 2
	contains(t, render(t, plan(forecast, output.Options{})), "at least 177,119 requests", "is not known beforehand in 2 cells")
	forecast.Requests = 0
	contains(t, render(t, plan(forecast, output.Options{})), "3 skipped), about 2 min 31 s")
}

func TestValidate(t *testing.T) {
	for _, good := range []output.Options{{}, {Format: "MD", View: "Grid", Metric: "P99"}, {Format: " Json", Metric: "MB_per_s"}} {
		if err := good.Validate(); err != nil {
			t.Errorf("%+v: %v", good, err)
		}
	}
	for options, want := range map[output.Options]string{
		{Format: "xml"}:         `there is no format "xml"; choose from table, markdown, csv, json`,
		{View: "gird"}:          `there is no view "gird"; choose from cells, grid, detail, percentiles`,
		{Metric: "note"}:        `there is no metric "note"; choose from repeats, sent, ok,`,
		{Metric: "concurrency"}: `there is no metric "concurrency"`,
	} {
		var out strings.Builder
		contains(t, fmt.Sprint(options.Validate()), want)
		contains(t, fmt.Sprint(output.Write(&out, mixedResult(), options)), want)
		if out.Len() > 0 {
			t.Errorf("%+v wrote %q", options, out.String())
		}
	}
}

// brokenWriter loses the last byte, and returns its error, which may be nil.
type brokenWriter struct{ err error }

func (w brokenWriter) Write(data []byte) (int, error) { return len(data) - 1, w.err }

func TestFailedAndShortWritesAreErrors(t *testing.T) {
	for _, format := range formats {
		for what, write := range writers(mixedResult(), output.Options{Format: format}) {
			if err := write(brokenWriter{syscall.ENOSPC}); !errors.Is(err, syscall.ENOSPC) {
				t.Errorf("%s as %s on a full disk: %v", what, format, err)
			}
			if err := write(brokenWriter{}); !errors.Is(err, io.ErrShortWrite) {
				t.Errorf("%s as %s, cut short: %v", what, format, err)
			}
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	result := &matrix.Result{}
	for i := range 10000 {
		result.Rows = append(result.Rows, measured(identity(fmt.Sprint("t", i/10), 1000, 1+i%10), float64(1000+i), 1500))
	}
	for _, format := range formats {
		b.Run(string(format), func(b *testing.B) {
			for b.Loop() {
				if err := output.Write(io.Discard, result, output.Options{Format: format}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
