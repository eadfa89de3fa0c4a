// Package reexec starts the running program again as a helper process, so that a Go
// program that imports exec needs no benchmatrix binary beside it.
package reexec

import (
	"fmt"
	"os"
	"os/exec"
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
	if err := main(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// Command returns a command that runs this program as the named helper. ps shows the name.
func Command(name string) (*exec.Cmd, error) {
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
