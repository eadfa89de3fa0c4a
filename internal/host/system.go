package host

import (
	"maps"
	"net/netip"
	"strconv"
)

// System is a Linux machine that can be asked about its processes: this one, or
// one at the end of a shell. Questions come in batches, as each may be a round
// trip. What cannot be read is left out of the answer.
type System interface {
	Files(names []string) map[string]string
	// Numbered lists, for each directory, the entries that are numbers.
	Numbered(dirs []string) map[string][]int
	// Descriptors counts the open files of processes. listed is how many it had to go through for that.
	Descriptors(pids []int) (counts map[int]int64, listed int64)
	// Holders returns those of the processes that have one of the sockets open.
	Holders(pids []int, inodes []uint32) []int
	// Listener is nil if the kernel does not tell.
	Listener(Endpoint) *Listener
	// Size is known only for a regular file that can be read. Span returns a part of one.
	Size(name string) Value
	Span(name string, offset, length int64) string
	PageSize() int64
	// Self is this process's id there, or 0.
	Self() int
}

// Endpoint is where a server listens: at an address, or at a socket file.
type Endpoint struct {
	Address netip.AddrPort
	Path    string
}

// ReadMachine reads a system's kernel limits and counters, and the listener at the endpoint.
func ReadMachine(system System, endpoint Endpoint) Limits {
	limits := parseFrom(system, func(file source) Limits { return parseLinux(file, system.PageSize()) })
	limits.OS, limits.Listener = "linux", system.Listener(endpoint)
	return limits
}

// parseFrom fetches in batches the files that parse asks for, until it asks for no more.
func parseFrom[T any](system System, parse func(source) T) T {
	files := map[string]string{}
	for {
		var missing []string
		result := parse(func(name string) string {
			if _, asked := files[name]; !asked {
				files[name], missing = "", append(missing, name)
			}
			return files[name]
		})
		if len(missing) == 0 {
			return result
		}
		maps.Copy(files, system.Files(missing))
	}
}

func procPath(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }

func numbers(words []string) []int {
	var list []int
	for _, word := range words {
		if n, err := strconv.Atoi(word); err == nil && n >= 0 {
			list = append(list, n)
		}
	}
	return list
}
