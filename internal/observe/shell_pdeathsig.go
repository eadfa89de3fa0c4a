//go:build linux || freebsd

package observe

import "syscall"

// sshProcAttr keeps the terminal's signals from ssh, and kills it when this process ends.
func sshProcAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
