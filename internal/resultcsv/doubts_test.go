package resultcsv_test

import (
	"runtime/debug"
	"strings"
	"testing"

	"benchmatrix/internal/resultcsv"
	"benchmatrix/matrix"
)

func TestDoubtsAreNamed(t *testing.T) {
	whole := written(t, read(t, clean))
	for _, c := range []struct {
		text    string
		status  matrix.Status
		warning string
	}{
		{"target,concurrency,rps\na,1,5\n", "", ""},
		{"target,rps,date,host,p75_ms,comment\na,5,1,h,2,x\n", "", ""},
		{"target,rps,timeouts\na,5,0\n", "", ""},
		{"target,status,rps,timeouts,note\na,ok,5,1,1 timeout.\n", matrix.StatusOK, ""},
		{whole, matrix.StatusOK, ""},
		{"target,rps,bad_status\na,5,9\nb,5,0\nc,5,1\n", matrix.StatusFailed, "line 2: the row has errors and no status, so it counts as failed. The same holds for 1 more row."},
		{"target,sent,ok\na,5,4\n", matrix.StatusFailed, "counts as failed"},
		{"target,status,conn_errors\na,ok,9\n", matrix.StatusOK, "though the row has errors"},
		{"target,status,sent,ok\na,ok,5,6\n", matrix.StatusOK, "sent is less"},
		{"target,rps,rps_runs\na,900,100 110\n", "", "outside its rps_runs"},
		{"target,repeats,elapsed_s,rps\na,3,1,5\n", "", "status and errors were removed"},
		{"target,status,rps\na,ok,5\nb,,5\n", matrix.StatusOK, "line 3: status is empty"},
		{"target,concurrency,rps\na,1,5\n,2,5\n", "", "line 3: target is empty"},
		{"target,concurency,keep-alive,p99,axis_gzip,rps\na,1,no,2,on,5\n", "", `"concurency" (concurrency?), "keep-alive" (keepalive?), "p99" (p99_ms?), "axis_gzip" (axis.gzip?)`},
		{"target,rps,stauts\na,5,failed\n", "", "(status?)"},
		{"target,rps,Errors\na,5,3\n", "", `"Errors"`},
		{"target,connections,rps\na,5,3\n", "", "name the column concurrency"},
		{"a,5\ntarget,rps\nz,6\n", "", "line 1: this looks like a row"},
		{strings.Replace(whole, "keepalive", "x", 1), matrix.StatusOK, "take their defaults: keepalive."},
		{strings.NewReplacer("cause", "x", "lower_bound", "y").Replace(whole), matrix.StatusOK, "counts as exact"},
	} {
		table := read(t, c.text)
		got := strings.Join(table.Warnings, "\n")
		if table.Rows[0].Status != c.status || len(table.Warnings) != min(1, len(c.warning)) || !strings.Contains(got, c.warning) {
			t.Errorf("%q: status %q with %q, want %q with %q", c.text, table.Rows[0].Status, got, c.status, c.warning)
		}
	}
}

func TestWhatCannotFitIsRefused(t *testing.T) {
	const head = "concurrency,rps"
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(60 << 20))
	for text, want := range map[string]string{
		head + strings.Repeat(",", 20_000) + "\n1,5\n":       "line 1: there are over 16,384 columns",
		head + "\n1,5" + strings.Repeat(",\"\n\"", 20_000):   "over 16,384 columns",
		head + "\n1,5\n" + strings.Repeat("\n", 11<<20):      "too large for the",
		head + "_runs\n1," + strings.Repeat("1.5 ", 300_000): "too large for the",
		head + "\n" + strings.Repeat("1,5\n", 99_000):        "too large for the",
	} {
		if _, err := resultcsv.Read(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}
