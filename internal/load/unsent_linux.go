package load

import "golang.org/x/sys/unix"

// unsentBytes returns how much of what was written to a socket the kernel has yet to send.
func unsentBytes(fd int) int {
	n, _ := unix.IoctlGetUint32(fd, unix.SIOCOUTQNSD) // A socket without such a queue gives 0.
	return int(n)
}
