package observe

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"benchmatrix/internal/host"
)

// errorLog remembers where a log ended before the load.
type errorLog struct {
	system system
	path   string
	start  int64
}

// openLog notes the size of the server's error log. It returns nil if there is none to read.
func (s *observed) openLog() *errorLog {
	path := s.ErrorLog
	if path == "" {
		if s.tree == nil {
			return nil
		}
		// Apache, nginx and php-fpm all make their error log their standard error.
		path = fmt.Sprintf("/proc/%d/fd/2", s.mainPID)
	}
	if size := s.system.Size(path); size.Known {
		return &errorLog{s.system, path, size.N}
	}
	if s.ErrorLog != "" {
		s.noteUnread("%s's error_log cannot be read. Check its path, and that it is a file that this user may read.", s.subject)
	}
	return nil
}

// matches searches the lines that were added. It reads only their first and last part,
// as a server in trouble repeats one line by the megabyte.
func (l *errorLog) matches() LogMatches {
	const chunk = 128 << 10
	if l == nil {
		return LogMatches{}
	}
	size, start := l.system.Size(l.path), l.start
	if size.Below(start) {
		start = 0 // It was rotated.
	}
	matches := LogMatches{Read: size.Known}
	if size.N > start {
		parseLog(l.system.ReadAt(l.path, start, min(chunk, size.N-start)), &matches)
	}
	if size.N > start+chunk {
		parseLog(l.system.ReadAt(l.path, size.N-chunk, chunk), &matches)
	}
	return matches
}

// maxChildrenMessage is php-fpm's, which leaves out "pm." for a pool that starts children on demand.
var maxChildrenMessage = regexp.MustCompile(`WARNING: .*\[pool ([^\]]+)\] server reached (?:pm\.)?max_children setting \((\d+)\)`)

func parseLog(text string, matches *LogMatches) {
	for line := range strings.Lines(text) {
		// The text after these marks came from a client or another server, and could fake a message.
		for _, mark := range []string{", client: ", ", referer: ", "FastCGI sent in stderr", " said into std"} {
			line, _, _ = strings.Cut(line, mark)
		}
		has := func(part string) bool { return strings.Contains(line, part) }
		// Apache writes "(24)Too many", and nginx "(24: Too many". The words depend on the locale.
		errno := func(code string) bool { return has(" ("+code+")") || has("failed ("+code+": ") }
		switch php := maxChildrenMessage.FindStringSubmatch(line); {
		// This comes first, as its number looks like that of an error.
		case php != nil:
			matches.Pool, matches.MaxChildren = php[1], host.ParseValue(php[2]).N
		case errno("11") && has(" connect() to unix:"):
			_, path, _ := strings.Cut(line, " connect() to unix:")
			matches.FullSocket, _, _ = strings.Cut(path, " failed (11: ")
		case errno("24"):
			matches.OutOfFiles = true
		case errno("23"):
			matches.FileTableFull = true
		case errno("11") && (has(" fork") || has("thread_create") || has("create child process")):
			matches.CannotFork = true
		case has("reached MaxRequestWorkers"):
			matches.PoolFull = true
		}
		if before, _, found := strings.Cut(line, " worker_connections are not enough"); found {
			if n, err := strconv.ParseUint(before[strings.LastIndexByte(before, ' ')+1:], 10, 31); err == nil {
				matches.WorkerConnections = int64(n)
			}
		}
	}
}
