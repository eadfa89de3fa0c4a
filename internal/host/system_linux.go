package host

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// Here returns this machine.
func Here() System { return here{} }

type here struct{}

func (here) Self() int { return os.Getpid() }

func (here) PageSize() int64 { return int64(os.Getpagesize()) }

// Files uses bare system calls: package os takes twice as many for each file.
func (here) Files(names []string) map[string]string {
	const most = 4 << 20
	files, buffer := make(map[string]string, len(names)), make([]byte, 4096)
	for _, name := range names {
		fd, err := unix.Open(name, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
		if err != nil {
			continue
		}
		var text strings.Builder
		for text.Len() < most {
			n, _ := unix.Read(fd, buffer)
			if n <= 0 {
				break
			}
			text.Write(buffer[:n])
			// The kernel would make up a process's figures again, only to say that there is no more.
			if n < len(buffer) && strings.HasSuffix(name, "stat") && !strings.HasPrefix(name, "/proc/net/") {
				break
			}
		}
		_ = unix.Close(fd)
		files[name] = text.String()
	}
	return files
}

func (here) Numbered(dirs []string) map[string][]int {
	lists := map[string][]int{}
	for _, dir := range dirs {
		lists[dir] = numbers(entries(dir, 0))
	}
	return lists
}

// entries lists a directory, or its first entries if most is above 0.
func entries(path string, most int) []string {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(most) // A process that ends leaves a short list.
	return names
}

func (here) Descriptors(pids []int) (counts map[int]int64, listed int64) {
	counts = make(map[int]int64, len(pids))
	for _, pid := range pids {
		// From Linux 6.2 the directory's size is the count, which any user may ask for.
		var stat unix.Stat_t
		if dir := procPath(pid, "fd"); unix.Stat(dir, &stat) == nil && stat.Size > 0 {
			counts[pid] = stat.Size
		} else if n := int64(len(entries(dir, 0))); n > 0 {
			counts[pid], listed = n, listed+n
		}
	}
	return counts, listed
}

// Holders looks at the first descriptors of each process before it looks at all: servers listen early.
func (here) Holders(pids []int, inodes []uint32) []int {
	var links []string
	for _, inode := range inodes {
		links = append(links, fmt.Sprintf("socket:[%d]", inode))
	}
	var holders []int
	for _, most := range []int{64, 0} {
		for _, pid := range pids {
			dir := procPath(pid, "fd/")
			if slices.ContainsFunc(entries(dir, most), func(fd string) bool {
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

// Size opens nothing but a regular file: reading a server's pipe would take its output away.
func (here) Size(name string) Value {
	info, err := os.Stat(name)
	if err != nil || !info.Mode().IsRegular() || unix.Access(name, unix.R_OK) != nil {
		return Value{}
	}
	return Known(info.Size())
}

func (here) Span(name string, offset, length int64) string {
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	data := make([]byte, length)
	n, _ := file.ReadAt(data, offset)
	return string(data[:n])
}

func (here) Listener(endpoint Endpoint) *Listener {
	if endpoint.Path == "" && endpoint.Address.Port() == 0 {
		return nil
	}
	conn, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, nil)
	if err != nil {
		return nil
	}
	defer conn.Close()
	if endpoint.Path != "" {
		return readUnixListener(conn, endpoint.Path)
	}
	return readListener(conn, netip.AddrPortFrom(dialled(endpoint.Address.Addr()), endpoint.Address.Port()))
}

// readUnixListener speaks linux/unix_diag.h. The file's inode tells a live
// socket from one whose file was replaced, and sees through relative names.
func readUnixListener(conn *netlink.Conn, path string) *Listener {
	const (
		requestSize, replySize        = 24, 16
		showName, showFile, showQueue = 1, 2, 16
		name, file, queue             = 0, 1, 4
	)
	var stat unix.Stat_t
	path, err := filepath.EvalSymlinks(path)
	if err != nil || unix.Stat(path, &stat) != nil {
		return &Listener{}
	}
	request := make([]byte, requestSize)
	request[0] = unix.AF_UNIX
	binary.NativeEndian.PutUint32(request[4:], listeningStates)
	binary.NativeEndian.PutUint32(request[12:], showName|showFile|showQueue)
	header := netlink.Header{Type: unix.SOCK_DIAG_BY_FAMILY, Flags: netlink.Request | netlink.Dump}
	replies, err := conn.Execute(netlink.Message{Header: header, Data: request})
	if err != nil {
		return nil
	}
	for _, reply := range replies {
		attributes, _ := netlink.UnmarshalAttributes(reply.Data[min(replySize, len(reply.Data)):])
		values := map[uint16][]byte{}
		for _, attribute := range attributes {
			values[attribute.Type] = attribute.Data
		}
		if len(values[file]) < 4 || len(values[queue]) < 8 || binary.NativeEndian.Uint32(values[file]) != uint32(stat.Ino) ||
			filepath.Base(unix.ByteSliceToString(values[name])) != filepath.Base(path) {
			continue
		}
		return &Listener{
			Inodes:  []uint32{binary.NativeEndian.Uint32(reply.Data[4:])},
			Queued:  int64(binary.NativeEndian.Uint32(values[queue])),
			Backlog: int64(binary.NativeEndian.Uint32(values[queue][4:])),
		}
	}
	// It may listen in another network namespace, as in a container.
	return nil
}
