package host

import "golang.org/x/sys/unix"

// readUDPBuffers asks as quic-go does, on a socket that is never bound. The settings
// would not tell: a privileged process may exceed them, and a container may hide them.
func readUDPBuffers() UDPBuffers {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return UDPBuffers{}
	}
	defer unix.Close(socket)
	granted := func(option int) Value {
		// A refusal shows in the size.
		_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, option, QUICBuffer)
		if forced, exists := forcedBufferOptions[option]; exists {
			_ = unix.SetsockoptInt(socket, unix.SOL_SOCKET, forced, QUICBuffer)
		}
		size, err := unix.GetsockoptInt(socket, unix.SOL_SOCKET, option)
		return Value{N: int64(size), Known: err == nil}
	}
	return UDPBuffers{Receive: granted(unix.SO_RCVBUF), Send: granted(unix.SO_SNDBUF)}
}
