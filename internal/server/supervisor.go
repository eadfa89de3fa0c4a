package server

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/reexec"
	"benchmatrix/internal/tail"
)

const supervisorName = "supervisor"

const (
	// gracePeriod is the time between SIGTERM and SIGKILL.
	gracePeriod = 3 * time.Second
	// commandTimeout keeps a hook that hangs from holding the lock for ever.
	commandTimeout = 10 * time.Minute
	reportFD       = 3
)

// role says what a command may leave behind.
type role int

const (
	// foreground is a server in the foreground. All its descendants end with it.
	foreground role = iota
	// hook may start a daemon. What stays in its process group ends with the run.
	hook
	// service is a start command. Only the stop command ends what it started.
	service
)

// spec tells a supervisor what to run.
type spec struct {
	Role          role
	Command, Stop []string
	Env           []string
	WorkDir       string
	// TempDir is a folder to make with the Files, and to remove at the end.
	TempDir string
	Files   map[string]string
}

// report is a supervisor's message to the run. It sends one when the command has started,
// one when that has exited, and one when the stop command has.
type report struct {
	PID int
	// Outcome is such as "exited with status 1". Failed is false for status 0.
	Outcome string
	Failed  bool
	Output  string
	// Lifetime is how long the command ran.
	Lifetime time.Duration
}

func init() {
	reexec.Main(supervisorName, func() error {
		syscall.CloseOnExec(reportFD)
		supervise(os.Stdin, os.NewFile(reportFD, "reports"))
		return nil
	})
}

// supervisor is a process between the run and one of the user's commands. It starts
// the command, and cleans up after it when its own input ends. That happens however
// the run ends, by kill -9 too.
type supervisor struct {
	spec
	reports *gob.Encoder
	sigchld chan os.Signal
	started time.Time
	// statuses has an entry for each command that was started, nil until it ends.
	statuses map[int]*syscall.WaitStatus
	// childless says that await last found no child, and so there is no descendant to look for.
	childless bool
}

// supervise is the main function of a supervisor.
func supervise(parent io.Reader, reports io.Writer) {
	s := supervisor{reports: gob.NewEncoder(reports), sigchld: make(chan os.Signal, 1), statuses: map[int]*syscall.WaitStatus{}}
	if gob.NewDecoder(parent).Decode(&s.spec) != nil {
		return
	}
	ctx, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, parent)
	}()
	signal.Notify(s.sigchld, syscall.SIGCHLD)
	adoptOrphans()
	if s.TempDir != "" {
		err := os.Mkdir(s.TempDir, 0o700)
		if err == nil {
			defer os.RemoveAll(s.TempDir) //nolint:errcheck // The run may be gone.
			err = render(s.TempDir, s.Files)
		}
		if s.Files = nil; err != nil {
			s.send(notStarted(fmt.Errorf("its files could not be written: %w", err)))
			return
		}
	}

	pid, output, err := s.start(s.Command)
	if err != nil {
		s.send(notStarted(err))
		return
	}
	s.started = time.Now()
	s.send(report{PID: pid})
	if !s.await(ctx, func() bool { return s.statuses[pid] != nil }) {
		s.terminate(pid)
	}
	s.send(s.exitReport(pid, output))
	switch s.Role {
	case foreground:
		s.terminate(pid)
		// TempDir has to stay until the run has read the error log, which may be in it.
		<-ctx.Done()
	case hook:
		s.await(ctx, func() bool { return groupIsEmpty(pid) })
		s.terminate(pid)
	case service:
		s.await(ctx, func() bool { return false })
		s.stopService()
	}
}

func (s *supervisor) send(r report) { _ = s.reports.Encode(r) } // The run may be gone.

func notStarted(err error) report {
	return report{Outcome: "could not be run: " + err.Error(), Failed: true}
}

func timedOut(output string) report {
	return report{Outcome: "did not end within " + human.Duration(commandTimeout), Failed: true, Output: output}
}

// collect reads a command's output, and returns a function that gives its end. The
// output stays in memory, as it may hold secrets.
func collect(output io.ReadCloser) func() string {
	var buffer tail.Buffer
	eof := make(chan struct{})
	go func() {
		defer close(eof)
		defer output.Close()
		_, _ = io.Copy(&buffer, output)
	}()
	return func() string {
		// A child of the command may keep the pipe open.
		select {
		case <-eof:
		case <-time.After(100 * time.Millisecond):
		}
		return buffer.String()
	}
}

// start runs a command in a process group of its own.
func (s *supervisor) start(command []string) (pid int, output func() string, err error) {
	path, err := findProgram(command[0], s.WorkDir, s.Env)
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
	// Linux may share the cores by sessions. In the run's, a large pool would crowd out the servers
	// before it, as it does not in service. Other commands keep the terminal, which sudo needs.
	attributes := &syscall.SysProcAttr{Setsid: s.Role == foreground, Setpgid: s.Role != foreground}
	setDeathSignal(attributes)
	// nginx finds itself by its first argument when it is told to reload.
	arguments := slices.Concat([]string{path}, command[1:])
	pid, err = syscall.ForkExec(path, arguments, &syscall.ProcAttr{
		Dir: s.WorkDir, Env: s.Env, Files: []uintptr{null.Fd(), writer.Fd(), writer.Fd()}, Sys: attributes,
	})
	s.statuses[pid] = nil
	return pid, collect(reader), err
}

// await reaps children until done holds, and returns false if ctx ends first.
func (s *supervisor) await(ctx context.Context, done func() bool) bool {
	// It also polls, as only Linux sends SIGCHLD for an orphaned grandchild.
	for pause := time.Millisecond; ; pause = min(2*pause, time.Second) {
		for {
			var status syscall.WaitStatus
			pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
			if s.childless = errors.Is(err, syscall.ECHILD); pid <= 0 {
				break
			}
			if _, started := s.statuses[pid]; started {
				s.statuses[pid] = &status
			}
		}
		if done() {
			return true
		}
		select {
		case <-s.sigchld:
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
	}
}

func (s *supervisor) awaitFor(timeout time.Duration, done func() bool) bool {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return s.await(ctx, done)
}

// terminate stops a process group with SIGTERM, and after the grace period with SIGKILL.
// For a server in the foreground, it also stops the descendants that left the group.
func (s *supervisor) terminate(group int) {
	others := func() []int {
		if s.Role != foreground || s.childless {
			return nil
		}
		return descendants(os.Getpid())
	}
	gone := func() bool { return groupIsEmpty(group) && len(others()) == 0 }
	signalAll := func(signal syscall.Signal) {
		// The list comes first, so that it lacks what the server starts in order to shut down.
		pids := others()
		_ = syscall.Kill(-group, signal) // Signals fail for what has ended.
		for _, pid := range pids {
			// Some programs take a second SIGTERM as an order to skip their cleanup.
			if own, _ := syscall.Getpgid(pid); own != group {
				_ = syscall.Kill(pid, signal)
			}
		}
	}
	if s.awaitFor(0, gone) {
		return
	}
	if signalAll(syscall.SIGTERM); !s.awaitFor(gracePeriod, gone) {
		// A process may fork between the listing and the signal.
		s.awaitFor(gracePeriod, func() bool { signalAll(syscall.SIGKILL); return gone() })
	}
}

func groupIsEmpty(group int) bool { return syscall.Kill(-group, 0) != nil }

func (s *supervisor) stopService() {
	if len(s.Stop) == 0 {
		return
	}
	pid, output, err := s.start(s.Stop)
	if err != nil {
		s.send(notStarted(err))
		return
	}
	if s.awaitFor(commandTimeout, func() bool { return s.statuses[pid] != nil }) {
		s.send(s.exitReport(pid, output))
		return
	}
	s.terminate(pid)
	s.send(timedOut(output()))
}

func (s *supervisor) exitReport(pid int, output func() string) report {
	r := report{Failed: true, Lifetime: time.Since(s.started), Output: output()}
	switch status := s.statuses[pid]; {
	case status == nil:
		r.Outcome = "could not be ended"
	case status.Signaled():
		r.Outcome = fmt.Sprintf("was ended by signal %d (%s)", status.Signal(), status.Signal())
	default:
		r.Outcome, r.Failed = fmt.Sprintf("exited with status %d", status.ExitStatus()), status.ExitStatus() != 0
	}
	return r
}
