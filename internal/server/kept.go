package server

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"benchmatrix/internal/human"
)

// kept is the run's side of a keeper.
type kept struct {
	pid   int
	input io.Closer
	// ending is valid once ended is closed, and stopping once gone is.
	ending, stopping report
	ended, gone      chan struct{}
}

// selfCommand runs this program again, in the part that the variable selects.
func selfCommand(title, variable string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := exec.Command(self)
	// This link still works when an upgrade has replaced the file during a long run.
	if _, err := os.Stat("/proc/self/exe"); err == nil {
		command.Path = "/proc/self/exe"
	}
	command.Args[0] += " (" + title + ")"
	command.Env = append(os.Environ(), variable+"=1")
	// Ctrl-C must reach only the parent, or a cell would blame a dead server.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return command, nil
}

// startKept redacts output while it is whole, as a secret may span lines.
func startKept(c charge, redact func(string) string) (*kept, error) {
	command, err := selfCommand("keeper", keeperVariable)
	if err != nil {
		return nil, err
	}
	reports, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	command.ExtraFiles = []*os.File{theirs}
	input, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	_ = theirs.Close()
	if err != nil {
		_ = reports.Close()
		return nil, err
	}
	_ = gob.NewEncoder(input).Encode(c) // A keeper that has died shows in its reports.

	k := &kept{input: input, ended: make(chan struct{}), gone: make(chan struct{})}
	decoder := gob.NewDecoder(reports)
	next := func(fallback report) (r report) {
		if decoder.Decode(&r) != nil {
			return fallback
		}
		r.Output = redact(r.Output)
		return r
	}
	lost := report{Ending: "lost the process that kept it", Failed: true}
	k.ending = next(lost)
	k.pid = k.ending.PID
	go func() {
		defer close(k.gone)
		if k.pid != 0 {
			if k.ending = next(lost); k.ending == lost {
				_ = syscall.Kill(-k.pid, syscall.SIGKILL) // Nobody else will.
			}
		}
		close(k.ended)
		k.stopping = next(report{})
		_ = command.Wait() // Its reports have said all.
		_ = reports.Close()
	}()
	return k, nil
}

// runs does not wait for the keeper's report, which trails the command's end:
// meanwhile the children of a dead server may still answer.
func (k *kept) runs() bool {
	if k.pid != 0 && errors.Is(syscall.Kill(k.pid, 0), syscall.ESRCH) {
		<-k.ended
	}
	return !isClosed(k.ended)
}

// release has the keeper clean up, and waits for that.
func (k *kept) release() {
	_ = k.input.Close()
	<-k.gone
}

// finish waits for a command that should end by itself and succeed.
func (k *kept) finish(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, CommandTimeout)
	defer cancel()
	select {
	case <-k.ended:
		return k.ending.err()
	case <-bounded.Done():
		k.release()
	}
	if ctx.Err() != nil {
		return fmt.Errorf("was cut off: %w", context.Cause(ctx))
	}
	return report{Ending: "did not end within " + human.Duration(CommandTimeout), Failed: true, Output: k.ending.Output}.err()
}

func (r report) err() error {
	if !r.Failed {
		return nil
	}
	return errors.New(r.Ending + quoted("The end of its output", r.Output))
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
