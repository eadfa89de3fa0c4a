package importer

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"benchmatrix/matrix"
)

// saved returns real output from testdata, edited by pairs of a pattern and its replacement.
func saved(t testing.TB, name string, edits ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name+".txt"))
	if err != nil {
		t.Fatal(err)
	}
	text := string(data)
	for pair := range slices.Chunk(edits, 2) {
		pattern := regexp.MustCompile("(?m)" + pair[0])
		if !pattern.MatchString(text) {
			t.Fatalf("%s has no %q", name, pair[0])
		}
		text = pattern.ReplaceAllString(text, pair[1])
	}
	return text
}

func importText(t *testing.T, text string, options Options) *Result {
	t.Helper()
	result, err := Import([]File{{"saved.txt", []byte(text)}}, options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func columnsOf(row matrix.Row) map[string]string {
	texts := map[string]string{}
	for _, column := range matrix.Columns(nil) {
		texts[column.Name] = column.Text(&row)
	}
	return texts
}

// wantRow checks COLUMN=VALUE and COLUMN~PART, in which _ is a space.
func wantRow(t *testing.T, row matrix.Row, wants string) {
	t.Helper()
	texts := columnsOf(row)
	for want := range strings.FieldsSeq(wants) {
		i := strings.IndexAny(want, "=~")
		got, known := texts[want[:i]]
		got, value := strings.ReplaceAll(got, " ", "_"), want[i+1:]
		if !known || want[i] == '=' && got != value || !strings.Contains(got, value) {
			t.Errorf("want %s, got %q", want, got)
		}
	}
}

const (
	small = " http://127.0.0.1:18931/small\n"
	drop  = " http://127.0.0.1:18931/drop\n"
)

func TestOneCell(t *testing.T) {
	failures := func(kinds string) string {
		return saved(t, "ab", `^Failed.*`, "Failed requests: 30\n"+kinds)
	}
	corrected := "  Latency Distribution (HdrHistogram - Recorded Latency)\n 50.000% 1.50ms\n 99.900% 3.00ms\n 1.750 0.950000 900 20.00\n" +
		"  Latency Distribution (HdrHistogram - Uncorrected Latency)\n"
	for name, c := range map[string]struct{ text, want string }{
		"ab": {saved(t, "ab"), `matrix=ab target=/small requests=2000 duration_s= concurrency=100 keepalive=false protocol=http/1.0
			status=ok repeats=1 sent=2000 ok=2000 bad_status=0 bad_body= timeouts= connections= bytes=3000000 elapsed_s=0.305 rps=6565.15
			mean_ms=15 sd_ms=3.5 min_ms=9 p50_ms=15 p90_ms=19 p95_ms=21 p99_ms=24 p999_ms= max_ms=25 connect_ms=4 wait_ms=8 note=`},
		"ab with error pages": {saved(t, "ab-mixed"), "keepalive=true status=failed cause=error_responses sent=100 ok=75 bad_status=25 rps=9821.9 bytes= connect_ms="},
		"ab with only error pages, counted twice": {saved(t, "ab", `^(Failed.*)`, "$1\nNon-2xx responses: 4000"),
			"status=failed sent=2000 ok=0 bad_status=2000 rps=0 p50_ms= mean_ms="},
		"ab with no reply":                       {saved(t, "ab-dead"), "status=failed ok=0 conn_errors=10 rps=0"},
		"ab with every other connection dropped": {saved(t, "ab-dropped"), "status=failed sent=100 ok=50 conn_errors=50 p50_ms= mean_ms="},
		"ab with the first connection dropped":   {saved(t, "ab-dropped-first"), "status=failed sent=100 ok=75 conn_errors=25"},
		"ab with replies cut off":                {saved(t, "ab-cut"), "status=failed ok= conn_errors= note~cut_off"},
		"ab -l":                                  {saved(t, "ab", `1500 bytes`, "Variable"), "ok= conn_errors= note~with_-l"},
		"ab with a page that varies":             {saved(t, "ab", `^Failed.*`, "Failed requests: 900\n(Connect: 0, Receive: 0, Length: 900, Exceptions: 0)", `3000000`, "2999100"), "status=ok ok=2000"},
		"ab through a grep for errors":           {"ab -n 2000 -c 100 http://127.0.0.1:18931/small | grep -E 'Failed|Non-2xx|second'\n" + keep(saved(t, "ab"), "Failed|second"), "status=ok ok=2000"},
		"ab under a variable":                    {"ab -n 2000 -c $c" + small + saved(t, "ab"), "concurrency=100 note~was_not_used"},
		"ab under another host's command":        {"ab -n 2000 -c 100 -k http://other.test/small\n" + saved(t, "ab"), "keepalive=false note~does_not_fit"},
		"ab with a header":                       {"ab -n 2000 -c 100 -H 'A: b'" + small + saved(t, "ab"), "target=/small note~headers"},
		"ab pasted twice":                        {saved(t, "ab") + saved(t, "ab"), "note~copies"},
		"ab -w":                                  {saved(t, "ab-html"), "target=/mixed concurrency=5 ok=80 bad_status=20 rps=4672.62 sd_ms= p50_ms="},
		"ab with other lengths":                  {failures("(Connect: 0, Receive: 0, Length: 30, Exceptions: 0)"), "status=ok ok=2000 note~30_Length"},
		"ab -r with resets":                      {failures("(Connect: 0, Receive: 10, Length: 10, Exceptions: 10)"), "status=failed sent=2000 ok=1990 conn_errors=10"},
		"ab 1.3 failures":                        {failures("(Connect: 30, Length: 0, Exceptions: 0)\nBroken pipe errors: 0"), "status=failed sent=2030 conn_errors=30"},
		"ab failures of no kind":                 {failures(""), "status=failed ok= sent= note~30_failed"},
		"ab -S -d": {saved(t, "ab", `(?s)min  mean.*`, "min   avg   max\nConnect: 0 4 11\nProcessing: 2 10 19\nTotal: 9 15 25\n"),
			"min_ms=9 mean_ms=15 max_ms=25 sd_ms= p50_ms= wait_ms="},
		"ab -t by its progress":    {saved(t, "ab-timed"), "requests= duration_s=1 sent=16646"},
		"ab -t by its command":     {"$ ab -kc2 \\\n>  -t 1" + small + saved(t, "ab-timed", `^(Completed|Finished).*`, ""), "requests= duration_s=1"},
		"ab -t unproven":           {saved(t, "ab-timed", `^(Completed|Finished).*`, ""), "requests=16646 duration_s= note~-t_1"},
		"ab interrupted":           {"ab -n 9000 -c 100" + small + saved(t, "ab", `^Finished.*`, ""), "requests=9000 sent=2000 status=failed note~stopped"},
		"ab under another command": {"ab -n 9000 -c 100" + small + saved(t, "ab"), "requests=2000 status=ok note~does_not_fit"},
		"ab without its head":      {"ab -n 2000 -c 100" + small + saved(t, "ab", `(?s).*^Failed`, "Failed"), "target=/small requests=2000 concurrency=100 rps=6565.15"},
		"ab aborted":               {"ab -n 5" + small + saved(t, "ab-refused"), "requests=5 status=failed repeats= sent= rps= note~Connection_refused"},
		"ab with wrapped lines":    {saved(t, "ab-mixed", `(Path|responses|second): +`, "$1:\n"), "target=/mixed bad_status=25 rps=9821.9"},
		"ab with tidied numbers":   {saved(t, "ab", `2000$`, "2,000", `6565\.15`, "6565,15"), "sent=2000 rps=6565.15"},
		"ab twice": {saved(t, "ab") + saved(t, "ab", `6565\.15`, "1000.00", `0\.305`, "2.000", `99% +24`, "99% 25", `^Total:.*`, "Total: 5 21 3.5 15 30"),
			`repeats=2 sent=4000 bytes=6000000 elapsed_s=2.305 rps=1735.63 rps_runs=6565.15_1000 p50_ms=15 p99_ms= p99_ms_runs=24_25
			mean_ms=18 sd_ms=4.60977 min_ms=5 max_ms=30`},
		"ab aborted once in a loop": {"for i in 1 2; do ab -n 2000 -c 100 http://127.0.0.1:18931/small; done\n" +
			saved(t, "ab") + saved(t, "ab-refused"), "status=failed repeats=1 sent=2000 note~Repeat_2"},

		"wrk": {saved(t, "wrk"), `matrix=wrk target=/small requests= duration_s=1 concurrency=4 keepalive=true protocol=http/1.1 status=ok
			sent=23370 bytes= rps=21254.7 mean_ms= sd_ms= min_ms= p50_ms= p90_ms= p95_ms= p99_ms= max_ms=4.02 note~made-up note~keep-alive_is_assumed`},
		"wrk with no slow reply":      {saved(t, "wrk", `4\.02ms`, "370.00us", `457\.00us`, "300.00us", `2\.22ms`, "350.00us"), "mean_ms=0.26587 sd_ms=0.38044 p50_ms=0.162 p90_ms=0.3 p99_ms=0.35 max_ms=0.37"},
		"wrk with one stall":          {saved(t, "wrk-stall"), "status=ok ok=384 mean_ms= p90_ms= p99_ms= p99_ms_runs= max_ms=300.94"},
		"wrk with timeouts":           {saved(t, "wrk-dropped", `read 6752, write 0, timeout 0`, "read 0, write 0, timeout 9"), "status=failed timeouts=9 ok= sent= max_ms="},
		"wrk with spare connections":  {saved(t, "wrk", `1 threads`, "3 threads"), "concurrency=4 note~only_3_connections"},
		"wrk2 before its calibration": {saved(t, "wrk", `Req/Sec.*`, "Req/Sec -nan -nan 0.00 0.00%"), "matrix=wrk2 p99_ms=2.22"},
		"wrk with errors":             {saved(t, "wrk-dropped"), "status=failed sent=22542 ok=15790 conn_errors=6752 p50_ms="},
		"wrk with error pages":        {saved(t, "wrk", `^Requests/sec`, "  Non-2xx or 3xx responses: 11685\nRequests/sec"), "status=failed ok=11685 rps=10627.4"},
		"wrk for 90 s":                {saved(t, "wrk", `1s test`, "2m test", `23370 requests in 1.10s`, "1913000 requests in 1.50m"), "duration_s=90 status=ok"},
		"wrk interrupted":             {saved(t, "wrk", `1s test`, "30s test"), "duration_s=30 status=failed"},
		"wrk that closes":             {`wrk -t1 -c4 -d1s -H "Connection: close"` + small + saved(t, "wrk"), "keepalive=false"},
		"wrk refused":                 {"wrk -c1k -d2m" + small + "unable to connect to 127.0.0.1:18931 Connection refused\n", "concurrency=1000 duration_s=120 status=failed"},
		"wrk2": {"./wrk -t1 -c4 -d1 -R20k -U" + small + saved(t, "wrk", `^  Latency Distribution\n`, corrected),
			"matrix=wrk2 rate=20000 p50_ms=1.5 p90_ms= p95_ms=1.75 p999_ms=3"},

		"hey": {saved(t, "hey"), `matrix=hey target=unknown requests=400 concurrency= status=ok sent=400 bytes=600000 rps=22126.6
			mean_ms=0.1 sd_ms= p50_ms=0.1 p99_ms=0.9 max_ms=5.2 wait_ms=0.1 connect_ms=`},
		"hey with errors": {"% hey -n 20 -c 3 -disable-keepalive" + drop + saved(t, "hey-dropped"),
			"target=/drop requests=20 concurrency=3 keepalive=false status=failed sent=18 ok=8 conn_errors=10 timeouts=0 rps=2364.2 p99_ms="},
		"hey with timeouts":      {saved(t, "hey-dropped", `EOF`, "context deadline exceeded"), "timeouts=10 conn_errors=0"},
		"hey with error pages":   {saved(t, "hey", `400 responses`, "300 responses\n  [503]\t100 responses"), "status=failed ok=300 rps=16595 note~503_(100)"},
		"hey past a million":     {saved(t, "hey", `400 responses`, "1000000 responses", `0\.0181`, "100.0000"), "status=ok sent= rps=22126.6 mean_ms= wait_ms="},
		"hey under two commands": {"hey -n 400 -c 4" + small + "hey -n 400 -c 8" + small + saved(t, "hey"), "concurrency="},
	} {
		t.Run(name, func(t *testing.T) {
			result := importText(t, c.text, Options{})
			if len(result.Rows) != 1 || len(result.Warnings) > 0 {
				t.Fatalf("want one row and no warning, got %+v", result)
			}
			wantRow(t, result.Rows[0], c.want)
		})
	}
}

func allSaved(t testing.TB) string {
	var all strings.Builder
	for name := range strings.FieldsSeq("ab wrk hey-dropped ab-mixed hey ab wrk-dropped ab-timed") {
		all.WriteString(saved(t, name) + "\nSummary: Total: 95% of it was 20 ms faster, see [1] below.\n")
	}
	return "hey -n 400 -c 4" + small + saved(t, "hey") + all.String()
}

func TestAsPeopleKeepIt(t *testing.T) {
	plain := allSaved(t)
	eachLine := func(pattern string) string {
		return regexp.MustCompile(`(?m)^.*$`).ReplaceAllString(plain, pattern)
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(eachLine("$0\r"))
	if err != nil {
		t.Fatal(err)
	}
	want := importText(t, plain, Options{})
	if want.Runs != 9 || len(want.Rows) != 8 || len(want.Warnings) > 0 {
		t.Fatalf("want 9 runs in 8 cells, got %+v", want)
	}
	for name, text := range map[string]string{
		"quoted": eachLine("> > $0"), "commented": eachLine("# $0"), "in a block comment": eachLine(" * $0"), "indented": eachLine("\t$0  "),
		"fenced": "```console\n" + plain + "```\n", "double-spaced": eachLine("$0\n"), "as HTML": eachLine("$0<br />"),
		"with timestamps": eachLine("2026-01-02T03:04:05.678Z $0"), "from a log": eachLine("[12:00:01] load_1  | $0"),
		"numbered": eachLine("   17\t$0"), "coloured": eachLine("\x1b[1;32m$0\x1b[0m"), "UTF-16": utf16,
		"with hard spaces": strings.ReplaceAll(plain, " ", "\u00a0"), "in bold": eachLine("**$0**"),
	} {
		if got := importText(t, text, Options{}); fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s:\n got %v\nwant %v", name, got, want)
		}
	}
}

func TestACutGivesNoWrongFigure(t *testing.T) {
	for name := range strings.FieldsSeq("ab-mixed wrk wrk-dropped hey-dropped") {
		text := saved(t, name)
		if name == "ab-mixed" {
			// Only times of several digits can be cut short.
			text = saved(t, name, `(?s)^Connection Times.*`, "") + saved(t, "ab", `(?s).*^Connection Times`, "Connection Times")
		}
		whole := columnsOf(importText(t, text, Options{}).Rows[0])
		for _, cut := range regexp.MustCompile(`\d\d|\n`).FindAllStringIndex(text, -1) {
			end := cut[0] + 1
			result, err := Import([]File{{name, []byte(text[:end])}}, Options{})
			if err != nil {
				continue
			}
			for column, got := range columnsOf(result.Rows[0]) {
				// Before ab's rate, these come from its counts and its rounded time.
				derived := !strings.Contains(text[:end], "[#/sec]") && slices.Contains([]string{"rps", "rps_runs", "mb_per_s"}, column)
				if got != "" && got != whole[column] && column != "note" && !derived {
					t.Fatalf("%s cut after %q: %s is %s, not %s", name, text[max(0, end-30):end], column, got, whole[column])
				}
			}
		}
	}
}

func TestUnreadableRunsAreNamed(t *testing.T) {
	for want, text := range map[string]string{
		"Connection refused":       saved(t, "ab-refused"),
		"after 12 requests":        "Total of 12 requests completed\n",
		"Requests per second":      saved(t, "ab", `(?s)^Total transferred.*`, ""),
		"Failed requests":          saved(t, "ab", `^Failed.*`, ""),
		"is not a number":          saved(t, "ab", `2000$`, "99999999999999999999"),
		"Requests/sec":             saved(t, "wrk", `(?s)^Requests/sec.*`, ""),
		"Status code distribution": saved(t, "hey", `(?s)^Status code.*`, ""),
		"8 of about 18":            saved(t, "hey-dropped", `(?s)^Error dist.*`, ""),
	} {
		result := importText(t, "\n\n"+strings.TrimSpace(text)+"\n"+saved(t, "ab"), Options{})
		if len(result.Warnings) != 1 || result.Runs != 1 || !strings.Contains(result.Warnings[0], want) ||
			!regexp.MustCompile(`^saved.txt:[34]: `).MatchString(result.Warnings[0]) {
			t.Errorf("want one warning with the line and %q, got %q", want, result.Warnings)
		}
		if _, err := Import([]File{{"alone.txt", []byte(text)}}, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want an error with %q, got %v", want, err)
		}
	}
}

func TestOptions(t *testing.T) {
	text := saved(t, "ab") + saved(t, "hey")
	result := importText(t, text, Options{Matrix: "old", Concurrency: 7, Targets: map[string]string{"/small": "small", "/x?a=b": "other"}})
	wantRow(t, result.Rows[0], "matrix=old target=small concurrency=100")
	wantRow(t, result.Rows[1], "matrix=old target=other concurrency=7")
	if result = importText(t, saved(t, "ab"), Options{Concurrency: 7, Targets: map[string]string{"/typo": "x"}}); len(result.Warnings) != 2 {
		t.Errorf("want a warning for each option that has no effect, got %q", result.Warnings)
	}
}

func TestTwoServersAreNotAveraged(t *testing.T) {
	text := saved(t, "wrk") + saved(t, "wrk", `127.0.0.1:18931`, "me:hunter2@127.0.0.1:80")
	result := importText(t, text, Options{})
	if len(result.Rows) != 2 || len(result.Warnings) != 1 || strings.Contains(fmt.Sprint(result), "hunter2") {
		t.Fatalf("want two rows, a warning and no password, got %+v", result)
	}
	wantRow(t, result.Rows[1], "target=http://127.0.0.1/small")
	wantRow(t, importText(t, text, Options{Targets: map[string]string{"/small": "x"}}).Rows[0], "target=x repeats=2")
}

func FuzzImport(f *testing.F) {
	f.Add("ab -n 5" + small + saved(f, "ab-refused"))
	f.Add("ab -kc2 -t1" + small + saved(f, "ab-timed"))
	f.Add(saved(f, "ab-mixed") + saved(f, "ab-mixed"))
	f.Add("wrk -c2 -d1 -R5" + drop + saved(f, "wrk-dropped"))
	f.Add("hey -n 20 -c 3 -q 2" + drop + saved(f, "hey-dropped"))
	f.Fuzz(func(t *testing.T, text string) {
		result, err := Import([]File{{"fuzz", []byte(text)}}, Options{})
		if err != nil {
			return
		}
		for _, row := range result.Rows {
			if row.Target == "" || row.Status == matrix.StatusOK && (row.BadStatus.Value > 0 || row.RPS.Value == 0) {
				t.Errorf("impossible row %+v", row)
			}
			for _, column := range matrix.Columns(nil) {
				value, _ := column.Number(&row)
				if err := column.Set(&matrix.Row{}, column.Text(&row)); err != nil || value < 0 || math.IsNaN(value) || math.IsInf(value, 0) {
					t.Errorf("%s is %v, which cannot be stored: %v", column.Name, value, err)
				}
			}
		}
	})
}
