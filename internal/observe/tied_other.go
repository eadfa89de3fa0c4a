//go:build !linux && !freebsd

package observe

import "syscall"

// tiedProcess is out of reach of the terminal's signals. It ends with this process because its input does.
func tiedProcess() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
