package importer

import (
	"regexp"
	"strings"
	"sync"
)

// foreignTools are load generators that import does not read, each with a line
// that only it prints. Several copy the output of hey or wrk, with other meanings.
var foreignTools = []struct {
	name, keyword string
	pattern       func() *regexp.Regexp
}{
	{"oha", "size/sec:", pattern(`size/sec: N`)},
	{"oha", "total data:", pattern(`total data: N ([KMGT]i)?B$`)},
	{"oha", "% in", pattern(`\d\.\d\d% in N (sec|ms|us)`)},
	{"ghz", "] ", pattern(`\[(OK|Unavailable|Canceled)\] N responses`)},
	{"go-wrk", "goroutine(s)", pattern(`N goroutine\(s\) running`)},
	{"go-wrk", "avg req time", pattern(`avg req time:`)},
	{"bombardier", "reqs/sec", pattern(`reqs/sec N N N`)},
	{"bombardier", "1xx - ", pattern(`1xx - N, 2xx - N`)},
	{"autocannon", "req/bytes counts", pattern(`req/bytes counts sampled`)},
	{"rewrk", "connections @", pattern(`benchmarking N connections @`)},
	{"h2load or weighttp", " succeeded, ", pattern(`requests: N total, N started, N done`)},
	{"siege", "transaction", pattern(`transaction[ _]rate"?: ?N`)},
	{"vegeta", "[total, rate", pattern(`requests \[total, rate`)},
	{"k6", "http_req_duration", pattern(`http_req_duration\.{2,}`)},
	{"httperf", "reply status:", pattern(`reply status: 1xx=`)},
}

// pattern compiles an expression in which N captures a number. It does so on
// first use, so that other commands start no slower.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)` + strings.ReplaceAll(expression, "N", `(\d(?:[\d.,]*\d)?)`))
	})
}

// markForeign claims the current run for the tool that printed the line, if that is a foreign one.
func (s *scanner) markForeign(number int, lower string) {
	for _, t := range foreignTools {
		if !strings.Contains(lower, t.keyword) || !t.pattern().MatchString(lower) {
			continue
		}
		p := s.current
		if p == nil || p.tool == ab || p.has(heyStatus) || p.has(heyErrors) || p.has(wrkConnections) && p.has(ratePerSec) ||
			p.foreign != "" && p.foreign != t.name {
			s.start("", number)
		}
		s.current.foreign = t.name
		return
	}
}
