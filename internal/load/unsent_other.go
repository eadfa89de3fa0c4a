//go:build !linux && !darwin

package load

import "golang.org/x/sys/unix"

// unsentBytes returns how much of what was written to a socket the kernel has yet to send, or to have acknowledged.
func unsentBytes(fd int) int {
	const fionwrite = 0x40046677            // FreeBSD's FIONWRITE
	n, _ := unix.IoctlGetInt(fd, fionwrite) // A socket without such a queue gives 0.
	return n
}
