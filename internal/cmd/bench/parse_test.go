//go:build linux

package main

import (
	"strings"
	"testing"
	"time"
)

var outputs = []struct {
	parse func(string) (report, error)
	text  string
	want  report
}{
	{parseWrk, `    Latency     1.20ms  300.00us   9.00ms   99.00%
     50%  812.00us
     99%    1.02s 
  500 requests in 1.00s, 1.00MB read
  Socket errors: connect 1, read 2, write 3, timeout 4
  Non-2xx or 3xx responses: 20
Requests/sec:  499.50
`, report{rps: 499.5, good: 480, bad: 30, p50: 812 * time.Microsecond, p99: 1020 * time.Millisecond}},
	{parseAb, `Complete requests:      500
Failed requests:        3
   (Connect: 0, Receive: 0, Length: 3, Exceptions: 0)
Non-2xx responses:      7
  50%     20
  99%     71
50,20.250
Requests per second:    12.5 [#/sec] (mean)
`, report{rps: 12.5, good: 490, bad: 10, p50: 20250 * time.Microsecond, p99: 71 * time.Millisecond}},
	{parseH2load, `requests: 500 total, 600 started, 500 done, 490 succeeded, 10 failed, 4 errored, 0 timeout
status codes: 485 2xx, 5 3xx, 6 4xx, 0 5xx
finished in 1.00s, 490.00 req/s, 1MB/s
1798713094000000	200	300
1798713094000001	200	100
1798713094000002	200	200
`, report{good: 485, bad: 15, rps: 490, p50: 200 * time.Microsecond}},
	{parseH1load, `#     time conns tot_conn  tot_req      tot_bytes    err  cps  rps  bps   ttfb 1xx 2xx 3xx 4xx 5xx
         1     4        4      490         757580      1 4.00  490 518M 102.9u   0 480   0  10   0
         2     4        4      498         771500      2 0.00 8.00 111k    -     0   8   0   0   0
`, report{good: 488, bad: 12}},
	{
		parseBombardier, `{"result":{"req2xx":490,"req5xx":4,"others":6,"latency":{"percentiles":{"50":20100,"99":25000}}}}`,
		report{good: 490, bad: 10, p50: 20100 * time.Microsecond, p99: 25 * time.Millisecond},
	},
	{
		parseBenchmatrix, "status,sent,ok,p50_ms,p99_ms\nok,10,10,1,2\nok,20,19,20.25,21\n",
		report{good: 29, bad: 1, p50: 20250 * time.Microsecond, p99: 21 * time.Millisecond},
	},
}

func TestParsersCountEveryKindOfError(t *testing.T) {
	for _, c := range outputs {
		got, err := c.parse(c.text)
		if err != nil || got != c.want || got.check() == nil {
			t.Errorf("got %+v, %v; want %+v, refused, from\n%s", got, err, c.want, c.text)
		}
		if _, err := c.parse("usage: tool [options]\n"); err == nil {
			t.Errorf("the parser of this output also takes a usage text:\n%s", c.text)
		}
	}
}

func TestSkippedCellIsNoFastRun(t *testing.T) {
	_, err := parseBenchmatrix("status,sent,ok,note\nskipped,,,too few files\n")
	if err == nil || !strings.Contains(err.Error(), "too few files") {
		t.Errorf("got %v", err)
	}
}

func TestParseStrace(t *testing.T) {
	calls, err := parseStrace("    calls syscall\n--------- ----\n      700 read\n      512 write\n--------- ----\n     1212 total\n")
	if calls != 1212 || err != nil {
		t.Errorf("got %d, %v", calls, err)
	}
}

func FuzzParsers(f *testing.F) {
	for _, c := range outputs {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, c := range clients {
			if got, err := c.parse(text); err == nil && got.check() == nil && !strings.ContainsAny(text, "123456789") {
				t.Errorf("%s: %d good requests out of nothing", c.name, got.good)
			}
		}
	})
}
