//go:build linux || freebsd

package observe

import "syscall"

// tiedProcess is out of reach of the terminal's signals, and ends with this process however that ends.
func tiedProcess() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
