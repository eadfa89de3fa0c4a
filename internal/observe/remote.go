package observe

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"benchmatrix/internal/host"
)

// remote is the system behind a shell, for as long as ctx lasts.
type remote struct {
	*shell
	ctx context.Context
}

// requestBatches splits a long request, as sh takes quadratic time to gather arguments.
func (r remote) requestBatches(op string, arguments []string) []string {
	const batch = 256
	var lines []string
	for some := range slices.Chunk(arguments, batch) {
		lines = append(lines, r.request(r.ctx, op, some...)...)
	}
	return lines
}

func formatEach(format string, pids []int) []string {
	words := make([]string, len(pids))
	for i, pid := range pids {
		words[i] = fmt.Sprintf(format, pid)
	}
	return words
}

func (r remote) Self() int { return 0 }

func (r remote) CPUClock(int) time.Duration { return 0 }

func (r remote) PageSize() int64 { return r.pageSize }

func (r remote) Files(names []string) map[string]string {
	lines := map[string][]string{}
	// grep puts the file's name before each line, and they come in the order asked.
	next := 0
	for _, line := range r.requestBatches("files", names) {
		if i := slices.IndexFunc(names[next:], func(name string) bool { return strings.HasPrefix(line, name+":") }); i >= 0 {
			next += i
			lines[names[next]] = append(lines[names[next]], line[len(names[next])+1:])
		}
	}
	files := map[string]string{}
	for name, text := range lines {
		files[name] = strings.Join(text, "\n") + "\n"
	}
	return files
}

func (r remote) NumericEntries(dirs []string) map[string][]int {
	lists := map[string][]int{}
	for _, line := range r.requestBatches("numbered", dirs) {
		dir, words, _ := strings.Cut(line, " ")
		lists[dir] = numbers(strings.Fields(words))
	}
	return lists
}

func (r remote) Descriptors(pids []int) (counts map[int]int64, listed int64) {
	counts = map[int]int64{}
	for _, line := range r.requestBatches("descriptors", formatEach("%d", pids)) {
		var pid int
		var count int64
		if _, err := fmt.Sscan(line, &pid, &count); err == nil {
			counts[pid], listed = count, listed+count
		}
	}
	return counts, listed
}

// eachSocket visits the descriptors of the processes that are sockets.
func (r remote) eachSocket(pids []int, visit func(pid int, fd string, inode uint32)) {
	pid := 0
	for _, line := range r.requestBatches("sockets", formatEach("/proc/%d/fd", pids)) {
		entry, link, _ := strings.Cut(line, " -> ")
		if inode, isSocket := parseSocketLink(link); isSocket {
			visit(pid, entry[strings.LastIndexByte(entry, ' ')+1:], inode)
		} else {
			_, _ = fmt.Sscanf(line, "/proc/%d/fd:", &pid) // Any other line is a file with an odd name.
		}
	}
}

func (r remote) SocketHolders(pids []int, inodes []uint32) []int {
	var holders []int
	r.eachSocket(pids, func(pid int, _ string, inode uint32) {
		if slices.Contains(inodes, inode) {
			holders = append(holders, pid)
		}
	})
	slices.Sort(holders)
	return slices.Compact(holders)
}

func (r remote) OpenSockets(pids []int) map[uint32]bool {
	inodes := map[uint32]bool{}
	r.eachSocket(pids, func(_ int, fd string, inode uint32) {
		if !isStandardStream(fd) {
			inodes[inode] = true
		}
	})
	return inodes
}

// Sockets returns nil without ss, which always prints a heading.
func (r remote) Sockets(selected host.Selection) *host.Sockets {
	unixFlags, tcpFilter := "-xnl", "none"
	if selected.Unix {
		unixFlags = "-xnae"
	}
	if except := selected.Except; selected.TCP && except.IsValid() {
		tcpFilter = fmt.Sprintf("not src %[1]s and not dst %[1]s", netip.AddrPortFrom(except.Addr().WithZone(""), except.Port()))
	} else if selected.TCP {
		tcpFilter = "not sport = :0"
	}
	lines := r.request(r.ctx, "tables", unixFlags, tcpFilter)
	if len(lines) == 0 {
		return nil
	}
	return host.ParseSockets(strings.Join(lines, "\n"))
}

func (r remote) Glob(pattern string) []string { return r.request(r.ctx, "glob", pattern) }

func (r remote) Listener(address netip.AddrPort, _ string) *host.Listener {
	if address.Port() == 0 {
		return nil
	}
	lines := r.request(r.ctx, "listeners", strconv.Itoa(int(address.Port())))
	// Without a reply the listener is unknown, not absent.
	if r.failure() != nil || r.ctx.Err() != nil {
		return nil
	}
	return host.ParseListeners(strings.Join(lines, "\n"), address)
}

func (r remote) Size(name string) host.Value {
	return host.Field(strings.Join(r.request(r.ctx, "size", name), ""), 0)
}

func (r remote) ReadAt(name string, offset, length int64) string {
	lines := r.request(r.ctx, "read_at", name, strconv.FormatInt(offset+1, 10), strconv.FormatInt(length, 10))
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, "|")
	}
	return strings.Join(lines, "\n")
}
