package host

import (
	"encoding/binary"
	"net/netip"
	"path/filepath"
	"slices"

	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// ReadSockets returns this machine's listeners and the selected connections, or nil if the kernel does not tell.
func ReadSockets(selected Selection) *Sockets {
	conn, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, &netlink.Config{MessageBufferSize: batchBytes})
	if err != nil {
		return nil
	}
	defer conn.Close()
	var sockets Sockets
	unixStates := uint32(listeningStates)
	if selected.Unix {
		unixStates |= establishedStates
	}
	// IPv4 and Unix sockets come last, as they are the likeliest to be looked for in a process before they close.
	for _, family := range []byte{unix.AF_INET6, unix.AF_INET} {
		err = socketQuery{family: family, states: listeningStates}.each(conn, sockets.addListener)
		if err == nil && selected.TCP {
			err = socketQuery{family: family, states: openStates, except: selected.Except}.each(conn, func(s socket) { sockets.tcp = append(sockets.tcp, s) })
		}
	}
	if err != nil {
		return nil
	}
	sockets.unix, _ = readUnixSockets(conn, unixStates) // A kernel may lack the module for these.
	return &sockets
}

// exceptFilter returns the bytecode of linux/inet_diag.h that rejects a socket with the address at either end.
func exceptFilter(address netip.AddrPort) []byte {
	const jump, sourceIs, destinationIs, opSize = 1, 7, 8, 4
	ip, family := canonical(address.Addr()), byte(unix.AF_INET6)
	if ip.Is4() {
		family = unix.AF_INET
	}
	condition := slices.Concat(binary.NativeEndian.AppendUint32([]byte{family, byte(ip.BitLen()), 0, 0}, uint32(address.Port())), ip.AsSlice())
	op := func(code byte, yes, no int) []byte {
		return binary.NativeEndian.AppendUint16([]byte{code, byte(yes)}, uint16(no))
	}
	// A match leads to a jump past the end, which rejects.
	size := opSize + len(condition)
	return slices.Concat(
		op(sourceIs, size, size+opSize), condition, op(jump, opSize, size+3*opSize),
		op(destinationIs, size, size+opSize), condition, op(jump, opSize, 2*opSize))
}

// readUnixSockets returns the stream sockets in some states. The numbers are from linux/unix_diag.h.
func readUnixSockets(conn *netlink.Conn, states uint32) ([]unixSocket, error) {
	const (
		requestSize, replySize                 = 24, 16
		name, file, peer, waiting, queue, user = 0, 1, 2, 3, 4, 7
		showBasics, showEnds                   = 0x01 | 0x02 | 0x10, 0x04 | 0x08 | 0x40
		stateListening                         = 10
	)
	request, show := make([]byte, requestSize), uint32(showBasics)
	if states != listeningStates {
		show |= showEnds
	}
	request[0] = unix.AF_UNIX
	binary.NativeEndian.PutUint32(request[4:], states)
	binary.NativeEndian.PutUint32(request[12:], show)
	var sockets []unixSocket
	err := dump(conn, request, func(data []byte) error {
		if len(data) < replySize || data[1] != unix.SOCK_STREAM {
			return nil
		}
		u := unixSocket{listening: data[2] == stateListening, inode: binary.NativeEndian.Uint32(data[4:])}
		attributes, err := netlink.UnmarshalAttributes(data[replySize:])
		for _, attribute := range attributes {
			word := func(i int) uint32 { return binary.NativeEndian.Uint32(attribute.Data[4*i:]) }
			switch words := len(attribute.Data) / 4; {
			case attribute.Type == name:
				u.name.path = unixPath(attribute.Data)
			case attribute.Type == file && words > 0:
				u.name.file = word(0)
			case attribute.Type == peer && words > 0:
				u.peer = word(0)
			case attribute.Type == queue && words > 1:
				u.in, u.out = word(0), word(1)
			case attribute.Type == user && words > 0:
				u.user = Known(int64(word(0)))
			case attribute.Type == waiting:
				for i := range words {
					u.waiting = append(u.waiting, word(i))
				}
			}
		}
		sockets = append(sockets, u)
		return err
	})
	return sockets, err
}

// unixPath writes an abstract name with an @, as ss does.
func unixPath(name []byte) string {
	if len(name) > 0 && name[0] == 0 {
		return "@" + unix.ByteSliceToString(name[1:])
	}
	return unix.ByteSliceToString(name)
}

// ReadUnixListener is ReadListener for a socket file. It matches by the file's inode, as the
// kernel may know the socket by a relative name, or the file may have been replaced.
func ReadUnixListener(path string) *Listener {
	var stat unix.Stat_t
	path, err := filepath.EvalSymlinks(path)
	if err != nil || unix.Stat(path, &stat) != nil {
		return &Listener{}
	}
	conn, err := netlink.Dial(unix.NETLINK_SOCK_DIAG, nil)
	if err != nil {
		return nil
	}
	defer conn.Close()
	listeners, _ := readUnixSockets(conn, listeningStates)
	for _, u := range listeners {
		if u.name.file == uint32(stat.Ino) && filepath.Base(u.name.path) == filepath.Base(path) {
			return u.listener()
		}
	}
	// It may listen in another network namespace, as in a container.
	return nil
}
