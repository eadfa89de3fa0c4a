package output_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

func TestAResultWithoutRequestsSaysWhy(t *testing.T) {
	options := output.Options{View: "requests"}
	contains(t, render(t, view(mixedResult(), options)), "No figures by request. They come from a measured target with request or step blocks")
	contains(t, render(t, view(csvOnly(trafficResult()), options)), "No figures by request. They are kept in the journal.jsonl")
	lacks(t, render(t, report(mixedResult(), "html")), "By request")
}

func TestTheReportFoldsManyTablesOfRequests(t *testing.T) {
	result := trafficResult()
	for _, want := range []string{"3 tables, 3 open", "4 tables, 0 open"} {
		page := render(t, report(result, "html"))
		if got := fmt.Sprintf("%d tables, %d open", strings.Count(page, "<details"), strings.Count(page, "<details open>")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		contains(t, page, "login (once)", "(other paths)")
		result.Rows = append(result.Rows, replayed(64))
	}
}

func TestAReplayIsNoClosedLoop(t *testing.T) {
	result := &matrix.Result{Rows: []matrix.Row{replayed(16), replayed(64), replayed(256)}}
	result.Rows[0].Detail.Intervals = soakResult(3).Rows[0].Detail.Intervals
	all := writers(result, output.Options{})
	all["html"] = report(result, "html")
	all["diff"] = func(w io.Writer) error {
		diff, err := compare.DiffBy(result, "concurrency", compare.Options{})
		if err != nil {
			return err
		}
		return output.WriteDiff(w, diff, output.Options{})
	}
	all["history"] = func(w io.Writer) error {
		return output.WriteHistory(w, compare.NewHistory([]*matrix.Result{result, result, result}, 5), output.Options{})
	}
	for name, write := range all {
		t.Run(name, func(t *testing.T) {
			lacks(t, render(t, write), "†", "the knee", "show a knee", "under half", "ms (mean)", "for 0", "monday, 0 requests", ", ,")
		})
	}
	contains(t, render(t, all["intervals"]), "The rate is the log's")
	contains(t, render(t, all["html"]), "against concurrency")
	if metric := compare.DecidingMetric(&result.Rows[0]); metric != matrix.MetricP50 {
		t.Errorf("%s decides a comparison of replays", metric)
	}
}

func TestTheNoteOnAWarmingCacheIsNotHiddenByALargerCells(t *testing.T) {
	result := &matrix.Result{}
	for i := range 12 {
		row := measured(identity("small", 10000, 10+i), 1000, 1)
		if row.Note = fmt.Sprint("note ", i, "."); i < 2 {
			row.Causes = []matrix.Cause{matrix.CauseServerCPU}
		}
		result.Rows = append(result.Rows, row)
	}
	for _, i := range []int{0, 2} {
		row := &result.Rows[i]
		row.RPSRuns, row.P50MSRuns, row.Note = []float64{250, 12000}, []float64{40, 1}, fmt.Sprint("a cache may be warming ", i, ".")
	}
	for _, write := range []writer{view(result, output.Options{}), report(result, "md"), report(result, "html")} {
		contains(t, render(t, write), "warming 0.", "warming 2.")
	}
}
