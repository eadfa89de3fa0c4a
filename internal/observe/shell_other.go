//go:build !linux && !freebsd

package observe

import "syscall"

// sshProcAttr keeps the terminal's signals from ssh. It ends with this process, which closes its input.
func sshProcAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
