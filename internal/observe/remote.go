package observe

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"benchmatrix/internal/host"
)

// remote is a host.System at the end of a shell, for as long as ctx lasts.
type remote struct {
	*shell
	ctx context.Context
}

// askEach asks in batches, as a shell takes quadratic time to gather arguments.
func (r remote) askEach(verb string, arguments []string) []string {
	const batch = 256
	var lines []string
	for some := range slices.Chunk(arguments, batch) {
		lines = append(lines, r.ask(r.ctx, verb, some...)...)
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

func (r remote) PageSize() int64 { return r.pageSize }

func (r remote) Files(names []string) map[string]string {
	lines := map[string][]string{}
	// grep puts the file's name before each line, and they come in the order asked.
	next := 0
	for _, line := range r.askEach("files", names) {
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

func (r remote) Numbered(dirs []string) map[string][]int {
	lists := map[string][]int{}
	for _, line := range r.askEach("numbered", dirs) {
		dir, words, _ := strings.Cut(line, " ")
		for word := range strings.FieldsSeq(words) {
			if n, err := strconv.Atoi(word); err == nil {
				lists[dir] = append(lists[dir], n)
			}
		}
	}
	return lists
}

func (r remote) Descriptors(pids []int) (counts map[int]int64, listed int64) {
	counts = map[int]int64{}
	for _, line := range r.askEach("descriptors", formatEach("%d", pids)) {
		var pid int
		var count int64
		if _, err := fmt.Sscan(line, &pid, &count); err == nil {
			counts[pid], listed = count, listed+count
		}
	}
	return counts, listed
}

func (r remote) Holders(pids []int, inodes []uint32) []int {
	var holders []int
	pid := 0
	for _, line := range r.askEach("sockets", formatEach("/proc/%d/fd", pids)) {
		var inode uint32
		if _, link, isSocket := strings.Cut(line, " -> socket:"); !isSocket {
			_, _ = fmt.Sscanf(line, "/proc/%d/fd:", &pid) // Any other line is a file with an odd name.
		} else if _, err := fmt.Sscanf(link, "[%d]", &inode); err == nil && slices.Contains(inodes, inode) {
			holders = append(holders, pid)
		}
	}
	slices.Sort(holders)
	return slices.Compact(holders)
}

func (r remote) Listener(endpoint host.Endpoint) *host.Listener {
	if endpoint.Address.Port() == 0 {
		return nil
	}
	lines := r.ask(r.ctx, "listeners", strconv.Itoa(int(endpoint.Address.Port())))
	// No answer is not the same as no listener.
	if r.failure() != nil || r.ctx.Err() != nil {
		return nil
	}
	return host.ParseListeners(strings.Join(lines, "\n"), endpoint.Address)
}

func (r remote) Size(name string) host.Value {
	size, err := strconv.ParseUint(strings.TrimSpace(strings.Join(r.ask(r.ctx, "size", name), "")), 10, 63)
	if err != nil {
		return host.Value{}
	}
	return host.Known(int64(size))
}

func (r remote) Span(name string, offset, length int64) string {
	lines := r.ask(r.ctx, "span", name, strconv.FormatInt(offset+1, 10), strconv.FormatInt(length, 10))
	for i, line := range lines {
		lines[i] = strings.TrimPrefix(line, "|")
	}
	return strings.Join(lines, "\n")
}
