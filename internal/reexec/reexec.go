// Package reexec starts the running program again as a helper process, so that a Go
// program that imports exec needs no benchmatrix binary beside it.
package reexec

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// variable holds the name of the helper that a process is to be.
const variable = "BENCHMATRIX_HELPER"

// Main runs main and exits if Command started this process under the name.
// Otherwise it returns. Call it from an init function.
func Main(name string, main func() error) {
	if os.Getenv(variable) != name {
		return
	}
	// A helper waits for its input to end. A blocking read would hold a thread for that.
	if syscall.SetNonblock(syscall.Stdin, true) == nil {
		defer runtime.KeepAlive(os.Stdin) // Its finalizer would close the descriptor.
		os.Stdin = os.NewFile(uintptr(syscall.Stdin), "stdin")
	}
	if err := main(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Command returns a command that runs this program as the named helper. ps shows the name.
// The helper uses one core, and so few threads: they count against the task limits of a server that
// has the same user or control group.
func Command(name string) (*exec.Cmd, error) {
	command, err := ParallelCommand(name)
	if err == nil {
		command.Env = append(command.Env, "GOMAXPROCS=1")
	}
	return command, err
}

// ParallelCommand is Command for a helper that needs all the cores.
func ParallelCommand(name string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := exec.Command(self)
	// This link still works when an upgrade has replaced the file during a long run.
	if _, err := os.Stat("/proc/self/exe"); err == nil {
		command.Path = "/proc/self/exe"
	}
	command.Args[0] += " (" + name + ")"
	command.Env = append(os.Environ(), variable+"="+name)
	// Ctrl-C must reach only the parent, or a cell would blame a dead server.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return command, nil
}
