package observe

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/host"

	"golang.org/x/sys/unix"
)

// localSystem returns this machine.
func localSystem() system { return local{} }

type local struct{}

func (local) Self() int { return os.Getpid() }

func (local) PageSize() int64 { return int64(os.Getpagesize()) }

func (local) CPUClock(pid int) time.Duration {
	// This is the id that clock_getcpuclockid returns.
	const schedulerClock = 2
	var now unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|schedulerClock), &now) // It leaves 0 if the process is gone.
	return time.Duration(now.Nano())
}

// Files makes the system calls itself, as package os takes twice as many for each file.
func (local) Files(names []string) map[string]string {
	const maxBytes = 4 << 20
	files, buffer := make(map[string]string, len(names)), make([]byte, 4096)
	for _, name := range names {
		fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		var text strings.Builder
		for text.Len() < maxBytes {
			n, _ := unix.Read(fd, buffer)
			if n <= 0 {
				break
			}
			text.Write(buffer[:n])
			// A short read of a stat file is all of it. Reading on to EOF would make the kernel generate it again.
			if n < len(buffer) && strings.HasSuffix(name, "stat") && !strings.HasPrefix(name, "/proc/net/") {
				break
			}
		}
		_ = unix.Close(fd)
		files[name] = text.String()
	}
	return files
}

func (local) NumericEntries(dirs []string) map[string][]int {
	lists := map[string][]int{}
	for _, dir := range dirs {
		lists[dir] = numbers(readDirNames(dir, 0))
	}
	return lists
}

// readDirNames lists a directory, or its first entries if limit is above 0.
func readDirNames(path string, limit int) []string {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(limit) // A process that ends leaves a short list.
	return names
}

func (local) Descriptors(pids []int) (counts map[int]int64, listed int64) {
	counts = make(map[int]int64, len(pids))
	for _, pid := range pids {
		// From Linux 6.2 the directory's size is the count, which any user may ask for.
		var stat unix.Stat_t
		if dir := procPath(pid, "fd"); unix.Stat(dir, &stat) == nil && stat.Size > 0 {
			counts[pid] = stat.Size
		} else if n := int64(len(readDirNames(dir, 0))); n > 0 {
			counts[pid], listed = n, listed+n
		}
	}
	return counts, listed
}

// SocketHolders tries each process's first descriptors before all of them, as servers listen early.
func (local) SocketHolders(pids []int, inodes []uint32) []int {
	var links []string
	for _, inode := range inodes {
		links = append(links, fmt.Sprintf("socket:[%d]", inode))
	}
	var holders []int
	for _, limit := range []int{64, 0} {
		for _, pid := range pids {
			dir := procPath(pid, "fd/")
			if slices.ContainsFunc(readDirNames(dir, limit), func(fd string) bool {
				link, _ := os.Readlink(dir + fd)
				return slices.Contains(links, link)
			}) {
				holders = append(holders, pid)
			}
		}
		if len(holders) > 0 {
			break
		}
	}
	return holders
}

func (local) OpenSockets(pids []int) map[uint32]bool {
	inodes, link := map[uint32]bool{}, make([]byte, 32)
	for _, pid := range pids {
		dir, err := os.Open(procPath(pid, "fd"))
		if err != nil {
			continue
		}
		names, _ := dir.Readdirnames(0)
		fd := int(dir.Fd())
		// The highest descriptors are the likeliest to close soon.
		for _, name := range slices.Backward(names) {
			if n, err := unix.Readlinkat(fd, name, link); err == nil && !isStandardStream(name) {
				if inode, ok := parseSocketLink(string(link[:n])); ok {
					inodes[inode] = true
				}
			}
		}
		_ = dir.Close()
	}
	return inodes
}

func (local) Sockets(selected host.Selection) *host.Sockets { return host.ReadSockets(selected) }

func (local) Glob(pattern string) []string {
	names, _ := filepath.Glob(pattern) // A bad pattern matches nothing.
	return names
}

// Size opens nothing but a regular file: reading a server's pipe would take its output away.
func (local) Size(name string) host.Value {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() || unix.Access(name, unix.R_OK) != nil {
		return host.Value{}
	}
	return host.Known(info.Size())
}

func (local) ReadAt(name string, offset, length int64) string {
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	data := make([]byte, length)
	n, _ := file.ReadAt(data, offset)
	return string(data[:n])
}

func (local) Listener(address netip.AddrPort, unixPath string) *host.Listener {
	switch {
	case unixPath != "":
		return host.ReadUnixListener(unixPath)
	case address.Port() != 0:
		return host.ReadListener(address)
	}
	return nil
}
