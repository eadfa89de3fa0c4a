package load

import "golang.org/x/sys/unix"

// unsentBytes returns how much of what was written to a socket the kernel has yet to send, or to have acknowledged.
func unsentBytes(fd int) int {
	n, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_NWRITE) // A socket without such a queue gives 0.
	return n
}
