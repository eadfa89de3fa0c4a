package observe

import (
	"fmt"
	"strconv"
	"strings"

	"benchmatrix/internal/host"
)

// errorLog remembers where a log ended before the load.
type errorLog struct {
	system host.System
	path   string
	start  int64
}

// openLog returns nil if there is no log to read.
func (s *subject) openLog() *errorLog {
	path := s.ErrorLog
	if path == "" {
		if s.family == nil {
			return nil
		}
		// Apache and nginx both make their error log their standard error.
		path = fmt.Sprintf("/proc/%d/fd/2", s.mainPID)
	}
	if size := s.system.Size(path); size.Known {
		return &errorLog{s.system, path, size.N}
	}
	if s.ErrorLog != "" {
		s.lacks("The server's error_log cannot be read. Check its path, and that it is a file that this user may read.")
	}
	return nil
}

// signs reads the two ends of what was added: a server in trouble writes the same line by the megabyte.
func (l *errorLog) signs() host.LogSigns {
	const span = 128 << 10
	if l == nil {
		return host.LogSigns{}
	}
	size, start := l.system.Size(l.path), l.start
	if size.Below(start) {
		start = 0 // It was rotated.
	}
	signs := host.LogSigns{Read: size.Known}
	if size.N > start {
		parseLog(l.system.Span(l.path, start, min(span, size.N-start)), &signs)
	}
	if size.N > start+span {
		parseLog(l.system.Span(l.path, size.N-span, span), &signs)
	}
	return signs
}

func parseLog(text string, signs *host.LogSigns) {
	for line := range strings.Lines(text) {
		// What follows these came from a client or from another server.
		for _, mark := range []string{", client: ", ", referer: ", "FastCGI sent in stderr"} {
			line, _, _ = strings.Cut(line, mark)
		}
		has := func(part string) bool { return strings.Contains(line, part) }
		// Apache writes "(24)Too many", and nginx "(24: Too many". The words follow the locale.
		errno := func(code string) bool { return has(" ("+code+")") || has("failed ("+code+": ") }
		switch {
		case errno("24"):
			signs.OutOfFiles = true
		case errno("23"):
			signs.FileTableFull = true
		case errno("11") && (has(" fork") || has("thread_create") || has("create child process")):
			signs.CannotFork = true
		case has("reached MaxRequestWorkers"):
			signs.PoolFull = true
		}
		if before, _, found := strings.Cut(line, " worker_connections are not enough"); found {
			if n, err := strconv.ParseUint(before[strings.LastIndexByte(before, ' ')+1:], 10, 31); err == nil {
				signs.WorkerConnections = int64(n)
			}
		}
	}
}
