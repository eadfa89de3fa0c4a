package observe

import (
	"maps"
	"net/netip"
	"strconv"
	"time"

	"benchmatrix/internal/host"
)

// system is a Linux machine whose processes can be read: this one, or one behind
// ssh. The methods take batches, as each call may be a round trip. They leave out
// what cannot be read.
type system interface {
	// Files returns the text of each file, by its name.
	Files(names []string) map[string]string
	// NumericEntries lists, for each directory, the entries whose names are numbers.
	NumericEntries(dirs []string) map[string][]int
	// Descriptors counts the open files of processes. listed is how many entries it read for that.
	Descriptors(pids []int) (counts map[int]int64, listed int64)
	// SocketHolders returns those of the processes that have one of the sockets open.
	SocketHolders(pids []int, inodes []uint32) []int
	// Listener returns the listener at a TCP address or a socket file, or nil if the kernel does not tell.
	Listener(address netip.AddrPort, unixPath string) *host.Listener
	// OpenSockets returns the inodes of the sockets that the processes have open, except as their standard streams.
	OpenSockets(pids []int) map[uint32]bool
	// Sockets returns all listeners and the selected connections, or nil if the kernel does not tell.
	Sockets(selected host.Selection) *host.Sockets
	// Glob returns the names that match a pattern.
	Glob(pattern string) []string
	// Size returns the size of a regular file that can be read.
	Size(name string) host.Value
	// ReadAt returns a part of such a file.
	ReadAt(name string, offset, length int64) string
	// CPUClock returns the CPU time of a process and all its threads, or 0 if it is gone.
	// Only this machine has such clocks.
	CPUClock(pid int) time.Duration
	PageSize() int64
	// Self returns this process's id on that machine, or 0.
	Self() int
}

// readLimits reads the kernel's limits and counters, and the server's listener.
func readLimits(sys system, place Location) host.Limits {
	limits := parseBatched(sys, func(file host.Source) host.Limits { return host.ParseLinux(file, sys.PageSize()) })
	if limits.OS = "linux"; place.UDP {
		limits.Listener = parseBatched(sys, func(file host.Source) *host.Listener { return host.ParseUDPListener(file, place.Destination) })
	} else {
		limits.Listener = sys.Listener(place.Destination, place.UnixPath)
	}
	return limits
}

// parseBatched runs parse, fetches the files that it asked for in one batch, and
// repeats that until it asks for no new file.
func parseBatched[T any](sys system, parse func(host.Source) T) T {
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
		maps.Copy(files, sys.Files(missing))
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
