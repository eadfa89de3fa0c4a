package observe

import (
	"strings"

	"benchmatrix/internal/host"
)

// ticksPerSecond is USER_HZ, the unit of CPU time in /proc.
const ticksPerSecond = 100

// process holds the fields of /proc/PID/stat.
type process struct {
	name   string
	parent int
	zombie bool
	// ticks is its own CPU time, and childTicks that of the children that it has waited for.
	ticks, childTicks int64
	threads, pages    int64
	// startTime tells it from a later process with the same id.
	startTime int64
}

func parseProcess(stat string) (process, bool) {
	// Columns are counted from the state, as the name before it may hold anything.
	const state, parent, user, system, childUser, childSystem, threads, startTime, pages = 0, 1, 11, 12, 13, 14, 17, 19, 21
	from, to := strings.IndexByte(stat, '('), strings.LastIndexByte(stat, ')')
	if from < 0 || to < from {
		return process{}, false
	}
	words := strings.SplitN(strings.TrimSpace(stat[to+1:]), " ", pages+2)
	if len(words) <= pages {
		return process{}, false
	}
	n := func(column int) int64 { return host.ParseValue(words[column]).N }
	return process{
		name: stat[from+1 : to], parent: int(n(parent)), zombie: words[state] == "Z",
		ticks: n(user) + n(system), childTicks: n(childUser) + n(childSystem),
		threads: n(threads), pages: n(pages), startTime: n(startTime),
	}, true
}

func readProcesses(sys system, pids []int) map[int]process {
	names := make([]string, len(pids))
	for i, pid := range pids {
		names[i] = procPath(pid, "stat")
	}
	files, table := sys.Files(names), make(map[int]process, len(pids))
	for i, pid := range pids {
		if p, ok := parseProcess(files[names[i]]); ok {
			table[pid] = p
		}
	}
	return table
}

// parseSoftLimit reads a row of /proc/PID/limits.
func parseSoftLimit(limits, name string) host.Value {
	row := host.Line(limits, name)
	if strings.HasPrefix(row, "unlimited") {
		return host.Known(host.Unlimited)
	}
	return host.Field(row, 0)
}

// parseUser returns the real user in /proc/PID/status, which is the one that tasks are counted for.
func parseUser(status string) host.Value { return host.Field(host.Line(status, "Uid:"), 0) }

// parseSocketLink returns the inode in the link of a descriptor, if that is a socket.
func parseSocketLink(link string) (inode uint32, ok bool) {
	number, isSocket := strings.CutPrefix(link, "socket:[")
	value := host.ParseValue(strings.TrimSuffix(number, "]"))
	return uint32(value.N), isSocket && value.Known
}

// isStandardStream reports whether a descriptor is one of the three that may lead to a log daemon.
func isStandardStream(fd string) bool { return fd == "0" || fd == "1" || fd == "2" }
