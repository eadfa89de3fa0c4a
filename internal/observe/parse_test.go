package observe

import (
	"testing"
	"time"

	"benchmatrix/internal/host"
)

var logLines = map[string]LogMatches{
	`[crit] 7#7: accept4() failed (24: Too many open files)`:                                      {OutOfFiles: true},
	`[crit] 7#7: *1 open() "/www/a" failed (24: Too many open files), client: 127.0.0.1`:          {OutOfFiles: true},
	`[core:error] [pid 7] (24)Too many open files: AH00132: file permissions deny server access`:  {OutOfFiles: true},
	`[alert] 7#7: socket() failed (23: Too many open files in system)`:                            {FileTableFull: true},
	`[mpm_prefork:error] [pid 7] (11)Resource temporarily unavailable: AH00159: fork: Unable to`:  {CannotFork: true},
	`[mpm_event:alert] [pid 7] (11)Resource temporarily unavailable: AH03104: apr_thread_create:`: {CannotFork: true},
	`[mpm_prefork:error] [pid 7] AH00161: server reached MaxRequestWorkers setting, consider`:     {PoolFull: true},
	`[warn] 7#7: 768 worker_connections are not enough, reusing connections`:                      {WorkerConnections: 768},

	`[mpm_prefork:error] [pid 7] (12)Cannot allocate memory: AH00159: fork: Unable to fork`:                   {},
	`[mpm_prefork:error] [pid 7] (11)Resource temporarily unavailable: AH00144: couldn't grab the mutex`:      {},
	`[error] 7#7: connect() to unix:/php.sock failed (11: Resource temporarily unavailable) while connecting`: {},
	`[error] 7#7: *1 limiting requests, client: ::1, request: "GET /failed (24: x HTTP/1.1"`:                  {},
}

func TestParseLog(t *testing.T) {
	for line, want := range logLines {
		var got LogMatches
		if parseLog(line+"\r\n", &got); got != want {
			t.Errorf("%s: %+v", line, got)
		}
	}
}

var statusPages = map[string]statusReading{
	"ServerMPM: prefork\r\nBusyWorkers: 3\r\nScoreboard: KW_C..S\r\n":                      {slots: host.Known(7), busy: host.Known(3)},
	"ServerMPM: event\nConnsTotal: 9\nScoreboard: W_\n":                                    {slots: host.Known(2), busy: host.Known(1), async: true},
	"Active connections: 1 \nserver accepts handled requests\n 90 70 500 \nReading: 0 Wri": {dropped: host.Known(20)},

	"server accepts handled requests\n 1 2 3\n": {},
	"<html>Scoreboard Key:</html>":              {},
	"":                                          {},
}

func TestParseStatus(t *testing.T) {
	for text, want := range statusPages {
		if got, err := parseStatus(text); got != want || (err != nil) != (want == statusReading{}) {
			t.Errorf("%q: %+v, %v", text, got, err)
		}
	}
}

func FuzzParsers(f *testing.F) {
	for text := range logLines {
		f.Add(text)
	}
	for text := range statusPages {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var matches LogMatches
		parseLog(text, &matches)
		if p, _ := parseStatus(text); p.busy.N < 0 || p.busy.N > p.slots.N || p.dropped.N < 0 || matches.WorkerConnections < 0 {
			t.Errorf("%+v, %+v", p, matches)
		}
	})
}

func TestASeriesStaysSmallAndCoversTheWholeTime(t *testing.T) {
	const length = 6 * time.Hour
	var s series
	for at := time.Duration(0); at < length; at += localIntervals.queue(at) {
		if s.add(Snapshot{At: at}); len(s.snapshots) > maxSnapshots {
			t.Fatalf("%d snapshots after %s", len(s.snapshots), at)
		}
	}
	last := time.Duration(0)
	for _, snapshot := range append(s.snapshots, Snapshot{At: length}) {
		if snapshot.At-last > length/20 {
			t.Errorf("nothing from %s to %s", last, snapshot.At)
		}
		last = snapshot.At
	}
}
