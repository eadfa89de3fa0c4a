package load

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// socket is a non-blocking descriptor. Its calls never wait, so they skip the
// scheduler's bookkeeping, and they allocate nothing.
type socket int32

// socketAddress is an endpoint's address as connect takes it.
type socketAddress struct {
	family int
	raw    []byte
}

func newSocketAddress(e *endpoint) (socketAddress, error) {
	start := func(family uint16) []byte { return binary.NativeEndian.AppendUint16(nil, family) }
	ip := e.address.Addr()
	switch {
	case len(e.unixPath) >= len(unix.RawSockaddrUnix{}.Path):
		return socketAddress{}, fmt.Errorf("the path %s is too long for a Unix socket", e.unixPath)
	case e.unixPath != "":
		return socketAddress{unix.AF_UNIX, append(start(unix.AF_UNIX), e.unixPath+"\x00"...)}, nil
	case ip.Is4():
		raw := append(binary.BigEndian.AppendUint16(start(unix.AF_INET), e.address.Port()), ip.AsSlice()...)
		return socketAddress{unix.AF_INET, append(raw, make([]byte, 8)...)}, nil
	}
	zone, err := strconv.Atoi(ip.Zone())
	if err != nil && ip.Zone() != "" {
		device, err := net.InterfaceByName(ip.Zone())
		if err != nil {
			return socketAddress{}, fmt.Errorf("the zone of %s: %w", ip, err)
		}
		zone = device.Index
	}
	raw := binary.BigEndian.AppendUint16(start(unix.AF_INET6), e.address.Port())
	raw = append(append(raw, 0, 0, 0, 0), ip.AsSlice()...)
	return socketAddress{unix.AF_INET6, binary.NativeEndian.AppendUint32(raw, uint32(zone))}, nil
}

func newSocket(family int) (socket, syscall.Errno) {
	fd, _, errno := syscall.RawSyscall(unix.SYS_SOCKET, uintptr(family), unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	return socket(fd), errno
}

func (s socket) connect(to socketAddress) syscall.Errno {
	_, _, errno := syscall.RawSyscall(unix.SYS_CONNECT, uintptr(s), uintptr(unsafe.Pointer(&to.raw[0])), uintptr(len(to.raw)))
	return errno
}

func (s socket) bind(to socketAddress) syscall.Errno {
	_, _, errno := syscall.RawSyscall(unix.SYS_BIND, uintptr(s), uintptr(unsafe.Pointer(&to.raw[0])), uintptr(len(to.raw)))
	return errno
}

// set changes an option that only makes things cheaper or more exact, so a
// kernel that lacks it is no error.
func (s socket) set(level, option int, value int32) {
	_, _, _ = syscall.RawSyscall6(unix.SYS_SETSOCKOPT, uintptr(s), uintptr(level), uintptr(option), uintptr(unsafe.Pointer(&value)), 4, 0)
}

func (s socket) write(data []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(s), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), unix.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}

// info returns the kernel's account of a TCP connection, and how many of its bytes the kernel filled in.
func (s socket) info() (info unix.TCPInfo, size uint32) {
	size = uint32(unsafe.Sizeof(info))
	_, _, errno := syscall.RawSyscall6(unix.SYS_GETSOCKOPT, uintptr(s), unix.IPPROTO_TCP, unix.TCP_INFO, uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&size)), 0)
	if errno != 0 {
		size = 0
	}
	return info, size
}

// sawGap reports whether a segment has ever arrived out of order, or the kernel does not tell.
func (s socket) sawGap() bool {
	info, size := s.info()
	return uintptr(size) <= unsafe.Offsetof(info.Rcv_ooopack) || info.Rcv_ooopack > 0
}

func (s socket) close() { _, _, _ = syscall.RawSyscall(unix.SYS_CLOSE, uintptr(s), 0, 0) }

// reset closes the socket without leaving it in TIME_WAIT.
func (s socket) reset() {
	linger := unix.Linger{Onoff: 1}
	_, _, _ = syscall.RawSyscall6(unix.SYS_SETSOCKOPT, uintptr(s), unix.SOL_SOCKET, unix.SO_LINGER, uintptr(unsafe.Pointer(&linger)), unsafe.Sizeof(linger), 0)
	s.close()
}

// receiver holds recvmsg's arguments, which point at each other.
type receiver struct {
	message unix.Msghdr
	vector  unix.Iovec
	control struct {
		header unix.Cmsghdr
		stamp  unix.Timespec
	}
	buffer [64 << 10]byte
	// refused holds MSG_TRUNC once the kernel has refused that flag.
	refused int
}

// maxDiscard is about as much as a socket holds.
const maxDiscard = 4 << 20

// discarded is where all loops send the bodies that nobody reads. It takes no memory unless
// the kernel copies in spite of MSG_TRUNC, as it does for a socket in an eBPF sockmap.
var discarded [maxDiscard]byte

// receive reads up to size bytes into the buffer, or with MSG_TRUNC discards them
// in the kernel. arrived is the wall-clock time of the last, in nanoseconds, or 0.
func (r *receiver) receive(s socket, size, flags int) (n int, arrived int64, errno syscall.Errno) {
	if r.message.Iov == nil {
		r.message.Iov, r.message.Control = &r.vector, (*byte)(unsafe.Pointer(&r.control))
		r.message.SetIovlen(1)
	}
	into := r.buffer[:]
	if flags == unix.MSG_TRUNC {
		into = discarded[:]
	}
	r.vector.Base = &into[0]
	r.vector.SetLen(min(size, len(into)))
	r.message.SetControllen(int(unsafe.Sizeof(r.control)))
	read, _, errno := syscall.RawSyscall(unix.SYS_RECVMSG, uintptr(s), uintptr(unsafe.Pointer(&r.message)), uintptr(flags&^r.refused))
	if flags&^r.refused != 0 && (errno == unix.EINVAL || errno == unix.EOPNOTSUPP) {
		r.refused = flags
		return r.receive(s, size, flags)
	}
	if errno == 0 && r.message.Controllen > 0 && r.control.header.Type == unix.SCM_TIMESTAMPNS {
		arrived = r.control.stamp.Nano()
	}
	return int(read), arrived, errno
}

// poller is an epoll instance.
type poller struct {
	fd     int
	events [minEventsPerPoll]unix.EpollEvent
	// coarse is set where epoll_pwait2 is missing, so that waits are whole milliseconds.
	coarse bool
}

func (p *poller) control(operation int, s socket, event unix.EpollEvent) syscall.Errno {
	_, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_CTL, uintptr(p.fd), uintptr(operation), uintptr(s), uintptr(unsafe.Pointer(&event)), 0, 0)
	return errno
}

func (p *poller) wait(maxWait time.Duration) ([]unix.EpollEvent, error) {
	var n int
	var err error
	if p.coarse {
		n, err = unix.EpollWait(p.fd, p.events[:], int((maxWait+time.Millisecond-1)/time.Millisecond))
	} else {
		timeout := struct{ seconds, nanoseconds int64 }{int64(maxWait / time.Second), int64(maxWait % time.Second)}
		ready, _, errno := syscall.Syscall6(unix.SYS_EPOLL_PWAIT2, uintptr(p.fd), uintptr(unsafe.Pointer(&p.events)), uintptr(len(p.events)), uintptr(unsafe.Pointer(&timeout)), 0, 0)
		if p.coarse = errno == unix.ENOSYS || errno == unix.EPERM; p.coarse {
			return nil, nil
		} else if errno != 0 {
			err = errno
		}
		n = int(ready)
	}
	switch {
	case err == nil:
		return p.events[:n], nil
	case errors.Is(err, unix.EINTR):
		return nil, nil
	}
	return nil, fmt.Errorf("waiting for sockets: %w", err)
}
