package server

import (
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"benchmatrix/internal/human"
)

// A keeper is a process between the run and one of the user's commands. It
// starts the command, and cleans up after it when its own input ends, which
// happens however the run ends, by kill -9 too.
const keeperVariable = "BENCHMATRIX_KEEPER"

const (
	// grace is the time between SIGTERM and SIGKILL.
	grace = 3 * time.Second
	// CommandTimeout keeps a hook that hangs from holding the lock for ever.
	CommandTimeout = 10 * time.Minute
	reportFD       = 3
)

// role says what a command may leave behind.
type role int

const (
	// foreground leaves nothing: all its descendants end with it.
	foreground role = iota
	// hook may start a daemon. What stays in its process group ends with the run.
	hook
	// service is left to its stop command.
	service
)

// charge is what a keeper is given to do.
type charge struct {
	Role          role
	Command, Stop []string
	Env           []string
	WorkDir       string
	// Scratch is a folder to remove at the end.
	Scratch string
}

// report is a keeper's news: the command has started, it has ended, and the stop command has.
type report struct {
	PID int
	// Ending is such as "exited with status 1". Failed is false for status 0.
	Ending string
	Failed bool
	Output string
	// Lifetime is how long the command ran.
	Lifetime time.Duration
}

func init() {
	if os.Getenv(keeperVariable) != "1" {
		return
	}
	syscall.CloseOnExec(reportFD)
	keep(os.Stdin, os.NewFile(reportFD, "reports"))
	os.Exit(0)
}

type keeper struct {
	charge
	reports *gob.Encoder
	sigchld chan os.Signal
	started time.Time
	// statuses has an entry for each command that was started, nil until it ends.
	statuses map[int]*syscall.WaitStatus
}

func keep(parent io.Reader, reports io.Writer) {
	k := keeper{reports: gob.NewEncoder(reports), sigchld: make(chan os.Signal, 1), statuses: map[int]*syscall.WaitStatus{}}
	if gob.NewDecoder(parent).Decode(&k.charge) != nil {
		return
	}
	if k.Scratch != "" {
		defer os.RemoveAll(k.Scratch) //nolint:errcheck // Nobody may be left to tell.
	}
	held, release := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		defer release()
		_, _ = io.Copy(io.Discard, parent)
	}()
	signal.Notify(k.sigchld, syscall.SIGCHLD)
	adoptOrphans()

	pid, output, err := k.start(k.Command)
	if err != nil {
		k.tell(notStarted(err))
		return
	}
	k.started = time.Now()
	k.tell(report{PID: pid})
	if !k.await(held, func() bool { return k.statuses[pid] != nil }) {
		k.end(pid)
	}
	k.tell(k.ending(pid, output))
	switch k.Role {
	case foreground:
		k.end(pid)
		// The run has yet to read why it ended, from a log that may be in Scratch.
		<-held.Done()
	case hook:
		k.await(held, func() bool { return groupIsEmpty(pid) })
		k.end(pid)
	case service:
		k.await(held, func() bool { return false })
		k.stopService()
	}
}

func (k *keeper) tell(r report) { _ = k.reports.Encode(r) } // The run may be gone.

func notStarted(err error) report {
	return report{Ending: "could not be run: " + err.Error(), Failed: true}
}

// start runs a command in a process group of its own.
func (k *keeper) start(command []string) (pid int, output *tail, err error) {
	path, err := findProgram(command[0], k.WorkDir, k.Env)
	if err != nil {
		return 0, nil, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, nil, err
	}
	defer null.Close()
	reader, writer, err := os.Pipe()
	if err != nil {
		return 0, nil, err
	}
	defer writer.Close()
	attributes := &syscall.SysProcAttr{Setpgid: true}
	endWithParent(attributes)
	// nginx finds itself by its first argument when it is told to reload.
	arguments := slices.Concat([]string{path}, command[1:])
	pid, err = syscall.ForkExec(path, arguments, &syscall.ProcAttr{
		Dir: k.WorkDir, Env: k.Env, Files: []uintptr{null.Fd(), writer.Fd(), writer.Fd()}, Sys: attributes,
	})
	k.statuses[pid] = nil
	return pid, newTail(reader), err
}

// await reaps children until done holds, and returns false if ctx ends first.
func (k *keeper) await(ctx context.Context, done func() bool) bool {
	// Only on Linux does the end of a grandchild come as a signal.
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		for {
			var status syscall.WaitStatus
			pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
			if pid <= 0 {
				break
			}
			if _, started := k.statuses[pid]; started {
				k.statuses[pid] = &status
			}
		}
		if done() {
			return true
		}
		select {
		case <-k.sigchld:
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
	}
}

func (k *keeper) awaitFor(limit time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return k.await(ctx, done)
}

// end stops a process group politely, and then by force.
func (k *keeper) end(group int) {
	strays := func() []int {
		if k.Role != foreground {
			return nil
		}
		return children()
	}
	gone := func() bool { return groupIsEmpty(group) && len(strays()) == 0 }
	send := func(signal syscall.Signal) {
		for _, pid := range append(strays(), -group) {
			_ = syscall.Kill(pid, signal) // It fails for what has ended.
		}
	}
	if k.awaitFor(0, gone) {
		return
	}
	if send(syscall.SIGTERM); !k.awaitFor(grace, gone) {
		// Each death may hand over further orphans.
		k.awaitFor(grace, func() bool { send(syscall.SIGKILL); return gone() })
	}
}

func groupIsEmpty(group int) bool { return syscall.Kill(-group, 0) != nil }

func (k *keeper) stopService() {
	if len(k.Stop) == 0 {
		return
	}
	pid, output, err := k.start(k.Stop)
	if err != nil {
		k.tell(notStarted(err))
		return
	}
	if k.awaitFor(CommandTimeout, func() bool { return k.statuses[pid] != nil }) {
		k.tell(k.ending(pid, output))
		return
	}
	k.end(pid)
	k.tell(report{Ending: "did not end within " + human.Duration(CommandTimeout), Failed: true, Output: output.text()})
}

func (k *keeper) ending(pid int, output *tail) report {
	r := report{Failed: true, Lifetime: time.Since(k.started), Output: output.text()}
	switch status := k.statuses[pid]; {
	case status == nil:
		r.Ending = "could not be ended"
	case status.Signaled():
		r.Ending = fmt.Sprintf("was ended by signal %d (%s)", status.Signal(), status.Signal())
	default:
		r.Ending, r.Failed = fmt.Sprintf("exited with status %d", status.ExitStatus()), status.ExitStatus() != 0
	}
	return r
}
