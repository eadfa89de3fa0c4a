//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gocarina/gocsv"
)

// report is a client's own account of a run.
type report struct {
	good, bad int64
	// rps is zero for the clients whose rate no scenario needs.
	rps float64
	// The percentiles are zero where the client gives none.
	p50, p99 time.Duration
}

// check refuses a run with errors: they cost less than replies do.
func (r report) check() error {
	if r.bad > 0 || r.good <= 0 {
		return fmt.Errorf("%d good requests and %d errors", r.good, r.bad)
	}
	return nil
}

// scanner picks values out of a client's text, and keeps the errors.
type scanner struct {
	text string
	err  error
}

func (s *scanner) find(pattern string) []string {
	if match := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(s.text); match != nil {
		return match[1:]
	}
	return nil
}

// optional sums up the pattern's groups. Some lines are printed only if not 0.
func (s *scanner) optional(pattern string) (sum int64) {
	for _, group := range s.find(pattern) {
		sum += s.integer(group)
	}
	return sum
}

func (s *scanner) required(pattern string) int64 {
	if s.find(pattern) == nil {
		s.err = errors.Join(s.err, fmt.Errorf("no line like %q in the output", pattern))
	}
	return s.optional(pattern)
}

func (s *scanner) integer(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	s.err = errors.Join(s.err, err)
	return n
}

func (s *scanner) decimal(pattern string) (n float64) {
	if groups := s.find(pattern); groups != nil {
		var err error
		n, err = strconv.ParseFloat(groups[0], 64)
		s.err = errors.Join(s.err, err)
	}
	return n
}

func (s *scanner) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	s.err = errors.Join(s.err, err)
	return d
}

func (s *scanner) percentile(rank, unit string) time.Duration {
	if groups := s.find(`^ +` + rank + `% +(\S+)`); groups != nil {
		return s.duration(groups[0] + unit)
	}
	return 0
}

func parseWrk(stdout string) (report, error) {
	s := scanner{text: stdout}
	refused := s.optional(`Non-2xx or 3xx responses: (\d+)`)
	r := report{
		good: s.required(`(\d+) requests in `) - refused,
		bad:  s.optional(`Socket errors: connect (\d+), read (\d+), write (\d+), timeout (\d+)`) + refused,
		p50:  s.percentile("50", ""), p99: s.percentile("99", ""), rps: s.decimal(`^Requests/sec: +(\S+)`),
	}
	return r, s.err
}

func parseAb(stdout string) (report, error) {
	s := scanner{text: stdout}
	bad := s.required(`^Failed requests: +(\d+)`) + s.optional(`^Non-2xx responses: +(\d+)`) + s.optional(`^Write errors: +(\d+)`)
	r := report{
		good: s.required(`^Complete requests: +(\d+)`) - bad, bad: bad,
		p50: s.percentile("50", "ms"), p99: s.percentile("99", "ms"), rps: s.decimal(`^Requests per second: +(\S+)`),
	}
	// The table has whole milliseconds, and the CSV of -e more.
	if exact := s.find(`^50,(\S+)`); exact != nil {
		r.p50 = s.duration(exact[0] + "ms")
	}
	return r, s.err
}

func parseH2load(stdout string) (report, error) {
	s := scanner{text: stdout}
	// Its failures include its errors and timeouts, and 4xx and 5xx replies.
	redirects := s.required(`^status codes: .* (\d+) 3xx`)
	r := report{
		good: s.required(`^requests: .* (\d+) succeeded`) - redirects,
		bad:  s.required(`^requests: .* (\d+) failed`) + redirects,
		rps:  s.decimal(`^finished in \S+ (\S+) req/s`),
	}
	var times []time.Duration
	for _, logged := range regexp.MustCompile(`(?m)^\d{16}\t200\t(\d+)$`).FindAllStringSubmatch(stdout, -1) {
		times = append(times, s.duration(logged[1]+"us"))
	}
	if times != nil {
		r.p50 = percentile(times, 50)
	}
	return r, s.err
}

// parseH1load reads a line for each second, which has the errors so far and that second's replies by status.
func parseH1load(stdout string) (r report, _ error) {
	s := scanner{text: stdout}
	s.required(`^# .* err .* 1xx 2xx 3xx 4xx 5xx`)
	var failed int64
	for line := range strings.Lines(stdout) {
		if fields := strings.Fields(line); len(fields) == 15 {
			failed, r.good = s.integer(fields[5]), r.good+s.integer(fields[11])
			r.bad += s.integer(fields[12]) + s.integer(fields[13]) + s.integer(fields[14])
		}
	}
	r.bad += failed
	return r, s.err
}

func parseBombardier(stdout string) (report, error) {
	var output struct {
		Result struct {
			Req1xx, Req2xx, Req3xx, Req4xx, Req5xx, Others int64
			Latency                                        struct{ Percentiles map[string]int64 }
		}
	}
	err := json.Unmarshal([]byte(stdout), &output)
	r := output.Result
	return report{
		good: r.Req2xx, bad: r.Req1xx + r.Req3xx + r.Req4xx + r.Req5xx + r.Others,
		p50: time.Duration(r.Latency.Percentiles["50"]) * time.Microsecond,
		p99: time.Duration(r.Latency.Percentiles["99"]) * time.Microsecond,
	}, err
}

// parseBenchmatrix sums up all rows. The percentiles are the last row's.
func parseBenchmatrix(stdout string) (report, error) {
	rows, err := readCSV(stdout)
	s, r := scanner{err: err}, report{}
	for _, row := range rows {
		if row["status"] != "ok" {
			return r, fmt.Errorf("a cell is %q: %s", row["status"], row["note"])
		}
		good := s.integer(row["ok"])
		r.good += good
		r.bad += s.integer(row["sent"]) - good
		r.p50, r.p99 = s.duration(row["p50_ms"]+"ms"), s.duration(row["p99_ms"]+"ms")
		r.rps, _ = strconv.ParseFloat(row["rps"], 64) // A row without one has no rate to compare.
	}
	return r, s.err
}

func readCSV(text string) ([]map[string]string, error) {
	rows, err := gocsv.CSVToMaps(strings.NewReader(text))
	if err == nil && len(rows) == 0 {
		return nil, errors.New("no rows in the output")
	}
	return rows, err
}

// parseStrace reads the total from the output of strace -c -U calls,name.
func parseStrace(summary string) (int64, error) {
	s := scanner{text: summary}
	calls := s.required(`^ *(\d+) total$`)
	return calls, s.err
}
