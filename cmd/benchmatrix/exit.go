package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// The exit statuses. A signal gives 128 plus its number.
const (
	exitOK        = 0
	exitNotWell   = 1
	exitBadInput  = 2
	exitCannotRun = 3
	exitSignal    = 128
)

// exitError carries a status out of a command. Without a cause it prints nothing.
type exitError struct {
	status int
	cause  error
}

func (e exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func (e exitError) Unwrap() error { return e.cause }

// errNotWell ends a command whose table has said what is wrong.
var errNotWell = exitError{status: exitNotWell}

func badInput(err error) error  { return withStatus(exitBadInput, err) }
func cannotRun(err error) error { return withStatus(exitCannotRun, err) }

func withStatus(status int, err error) error {
	if err == nil {
		return nil
	}
	return exitError{status, err}
}

// exitOf returns the status and the message for a command's error. One without a status is
// a mistake on the command line.
func exitOf(err error, command *cobra.Command) (status int, message string) {
	if err == nil {
		return exitOK, ""
	}
	if stop, ok := errors.AsType[interrupted](err); ok {
		return exitSignal + int(stop), err.Error()
	}
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.status, err.Error()
	}
	return exitBadInput, fmt.Sprintf("%s\nSee \"%s --help\".", strings.TrimSpace(err.Error()), command.CommandPath())
}

// interrupted is the cause of a context that a signal has ended.
type interrupted syscall.Signal

func (interrupted) Error() string { return "interrupted" }

// untilSignal ends the context on the first signal. Another one, a second or more later,
// ends the process.
func untilSignal(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	// Under nohup it stays ignored.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	// The run goes on if the reader of its output goes away.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	go func() {
		select {
		case received := <-signals:
			cancel(interrupted(received.(syscall.Signal)))
			// timeout(1) signals the process and then its group, so one signal arrives
			// twice.
			time.Sleep(time.Second)
		case <-ctx.Done():
		}
		signal.Stop(signals)
	}()
	return ctx, func() { cancel(nil); signal.Stop(brokenPipes) }
}

// arguments checks the number of arguments against the names in the command's usage line.
func arguments(minArgs, maxArgs int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) < minArgs:
			return fmt.Errorf("an argument is missing: %s", command.UseLine())
		case len(args) > maxArgs:
			return fmt.Errorf("%q is one argument too many: %s", args[maxArgs], command.UseLine())
		}
		return nil
	}
}
