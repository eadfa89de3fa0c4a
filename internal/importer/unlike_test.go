package importer

import (
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// keep is grep -E.
func keep(text, pattern string) string {
	return strings.Join(regexp.MustCompile(`.*(`+pattern+`).*\n`).FindAllString(text, -1), "")
}

func wantRefusal(t *testing.T, text, want string) {
	t.Helper()
	if _, err := Import([]File{{"saved.txt", []byte(text)}}, Options{}); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("want an error with %q, got %v for:\n%.1000s", want, err, text)
	}
}

func TestFilteredErrorsAreNotGoodReplies(t *testing.T) {
	pages := saved(t, "ab-mixed")
	for _, pattern := range []string{
		"Complete req|Failed|Requests per",
		"Concurrency|Time taken|Complete req|Failed|Total trans|Requests per|Time per|Transfer rate",
		"Concurrency|Time taken|Complete req|Failed|transferred|Requests per",
	} {
		wantRefusal(t, keep(pages, pattern), "Non-2xx responses")
	}
	wantRefusal(t, "ab -n 2000 -c 100 http://127.0.0.1:18931/small | grep -v Non-2xx\n"+saved(t, "ab"), "Non-2xx responses")
	wantRefusal(t, keep(saved(t, "wrk-dropped"), "Running|Latency|Req|requests|Transfer"), "Socket errors")
	wantRefusal(t, keep(saved(t, "hey-dropped"), "Average|Requests/sec|responses"), `"Total"`)

	// The second run shows that the filter keeps the line.
	result := importText(t, keep(saved(t, "ab")+pages, "Path|Complete req|Failed|Non-2xx|Requests per"), Options{})
	wantRow(t, result.Rows[0], "status=ok ok=2000")
	wantRow(t, result.Rows[1], "status=failed bad_status=25")
}

func TestOtherToolsAreNamed(t *testing.T) {
	for name, text := range map[string]string{
		"oha": saved(t, "hey", `600000 bytes`, "585.94 KiB"),
		"go-wrk": "Running 1s test @ http://127.0.0.1/\n  4 goroutine(s) running concurrently\n900 requests in 1.00s, 1.00MB read\n" +
			"Requests/sec:\t900.00\nAvg Req Time:\t4ms\nNumber of Errors:\t70\n",
		"bombardier": "  Reqs/sec 900.00 10.00 950.00\n  Latency 4.00ms 1.00ms 9.00ms\n  HTTP codes:\n    1xx - 0, 2xx - 900, 3xx - 0\n",
		"h2load":     "requests: 10 total, 10 started, 10 done, 10 succeeded, 0 failed, 0 errored, 0 timeout\n",
		"siege":      "Transactions: 900 hits\nTransaction rate: 900.00 trans/sec\n",
	} {
		wantRefusal(t, text, "output of "+name)
		for _, own := range []string{"ab", "wrk", "hey"} {
			result := importText(t, saved(t, own)+text+saved(t, "wrk-dropped"), Options{})
			if result.Runs != 2 || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], name) {
				t.Errorf("%s after %s: %d runs, with %q", name, own, result.Runs, result.Warnings)
			}
		}
	}
}

func TestUnlikeRunsAreNotRepeats(t *testing.T) {
	abWith := func(flags string) string { return "ab -n 2000 -c 100 " + flags + small + saved(t, "ab") }
	wrkWith := func(flags string) string { return "wrk -t1 -c4 -d1 " + flags + small + saved(t, "wrk") }
	heyWith := func(flags string) string { return "hey -n 400 -c 4 " + flags + small + saved(t, "hey") }
	wrk2 := saved(t, "wrk", `Req/Sec.*`, "Req/Sec -nan")
	for _, c := range []struct{ text, second string }{
		{saved(t, "ab") + saved(t, "ab", `nginx/1.22.1`, "Apache"), "server Apache"},
		{saved(t, "ab") + saved(t, "ab", `1500 bytes`, "1501 bytes"), "length 1501"},
		{saved(t, "ab") + saved(t, "ab", `^HTML`, "Total body sent: 400000\nHTML"), "upload 200"},
		{abWith("") + abWith("-m DELETE"), "method #2"},
		{abWith("-p a") + abWith("-p b"), "body #2"},
		{abWith("-C id=hunter1") + abWith("-C id=hunter2"), "headers #2"},
		{abWith("-s $a") + abWith("-s $a -i"), "command #2"},
		{"ab -n 2000 -c 100 -i" + small + abWith("") + saved(t, "ab"), "command #2"},
		{saved(t, "wrk") + saved(t, "wrk", `1 threads`, "2 threads"), "threads 2"},
		{saved(t, "wrk") + saved(t, "wrk", `38.78MB`, "2.00GB"), "length 91890"},
		{wrk2 + strings.Replace(wrk2, "21254.71", "9000.00", 1), "rate 9000"},
		{wrkWith("-s a.lua") + wrkWith("-s b.lua"), "script #2"},
		{wrkWith("") + wrkWith("--timeout 9"), "timeout #2"},
		{heyWith("") + heyWith("-d hunter2"), "body #2"},
	} {
		result := importText(t, c.text, Options{})
		if len(result.Rows) != 2 || result.Rows[1].Target != "/small ("+c.second+")" || len(result.Warnings) != 1 || strings.Contains(fmt.Sprint(result), "hunter") {
			t.Errorf("want a second cell with %q, a warning and no secret, got %+v", c.second, result)
		}
	}
	for _, text := range []string{
		abWith("-H a:1 -H b:2") + abWith("-q -H b:2 -H a:1") + saved(t, "ab"),
		saved(t, "wrk") + saved(t, "wrk", `38.78MB`, "38.90MB"),
	} {
		if result := importText(t, text, Options{}); len(result.Rows) != 1 {
			t.Errorf("true repeats were split: %q", result.Warnings)
		}
	}
}

func TestGuessedRepeatsAreNamed(t *testing.T) {
	text := saved(t, "hey") + saved(t, "hey")
	if got := importText(t, text, Options{}).Warnings; len(got) != 1 || !strings.Contains(got[0], "taken as repeats") {
		t.Errorf("got %q", got)
	}
	wantRow(t, importText(t, "hey -n 400 -c 4"+small+saved(t, "hey"), Options{Concurrency: 9}).Rows[0], "concurrency=4")
}

func TestWarningsAreBounded(t *testing.T) {
	got := importText(t, saved(t, "ab")+strings.Repeat("Failed requests: 1\n", 150), Options{}).Warnings
	if len(got) != maxWarnings+1 || !slices.Contains(got, "And 50 more warnings.") {
		t.Errorf("got %d warnings, the last %q", len(got), got[len(got)-1])
	}
}

func TestWhatCannotFitIsRefused(t *testing.T) {
	var cells strings.Builder
	for i := range 4000 {
		fmt.Fprintf(&cells, "ab -n %d%sapr_socket_recv: no\nTotal of 1 requests completed\n", i+1, small)
	}
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(60 << 20))
	wantRefusal(t, cells.String(), "too little for 4,000 cells")
	wantRefusal(t, strings.Repeat("\x80", 6<<20), "not UTF-8")
}
