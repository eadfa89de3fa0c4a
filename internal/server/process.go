package server

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"benchmatrix/internal/reexec"
	"benchmatrix/internal/tail"
)

// process is the run's handle on a command under a supervisor.
type process struct {
	// pid is the command's, or 0 if it did not start.
	pid, supervisor int
	// input is the supervisor's. Closing it makes the supervisor clean up.
	input io.Closer
	// exit is valid once exited is closed, and stopExit, of the stop command, once cleanedUp is.
	exit, stopExit    report
	exited, cleanedUp chan struct{}
}

// startProcess starts a supervisor, which starts the command.
func startProcess(s spec, redact func(string) string) (*process, error) {
	command, err := reexec.Command(supervisorName)
	if err != nil {
		return nil, err
	}
	reports, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	command.ExtraFiles = []*os.File{writer}
	input, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	_ = writer.Close()
	if err != nil {
		_ = reports.Close()
		return nil, err
	}
	_ = gob.NewEncoder(input).Encode(s) // If the supervisor has died, its reports end.

	p := &process{supervisor: command.Process.Pid, input: input, exited: make(chan struct{}), cleanedUp: make(chan struct{})}
	decoder := gob.NewDecoder(reports)
	next := func(fallback report) (r report) {
		if decoder.Decode(&r) != nil {
			return fallback
		}
		// This comes before the output is cut into lines, as a secret may span several.
		r.Output = redact(r.Output)
		return r
	}
	lost := report{Outcome: "lost its supervisor process", Failed: true}
	p.exit = next(lost)
	p.pid = p.exit.PID
	go func() {
		defer close(p.cleanedUp)
		if p.pid != 0 {
			if p.exit = next(lost); p.exit == lost {
				_ = syscall.Kill(-p.pid, syscall.SIGKILL) // No supervisor is left to do it.
			}
		}
		close(p.exited)
		p.stopExit = next(report{})
		_ = command.Wait() // The status adds nothing to the reports.
		_ = reports.Close()
	}()
	return p, nil
}

// alive reports whether the command still runs. It asks the kernel, as the supervisor's
// report comes a moment late, in which the children of a dead server may still answer.
func (p *process) alive() bool {
	if p.pid != 0 && errors.Is(syscall.Kill(p.pid, 0), syscall.ESRCH) {
		<-p.exited
	}
	return !isClosed(p.exited)
}

// close makes the supervisor clean up, and waits for that.
func (p *process) close() {
	_ = p.input.Close()
	<-p.cleanedUp
}

// wait waits for a command that should exit by itself and succeed. The error calls it by the name.
func (p *process) wait(ctx context.Context, name string) error {
	bounded, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	select {
	case <-p.exited:
		return p.exit.err(name)
	case <-bounded.Done():
		p.close()
	}
	if ctx.Err() != nil {
		return fmt.Errorf("%s was cut off: %w", name, context.Cause(ctx))
	}
	p.exit = timedOut(p.exit.Output)
	return p.exit.err(name)
}

// err returns the error of the named command, or nil if it succeeded.
func (r report) err(name string) error {
	if !r.Failed {
		return nil
	}
	return fmt.Errorf("%s %s%s", name, r.Outcome, quoteOutput(r.Output))
}

func quoteOutput(output string) string { return tail.Quote("The end of its output", output) }

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
