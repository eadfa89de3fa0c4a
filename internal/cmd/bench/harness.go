//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/testbed"
)

// A client that hangs is killed: gracePeriod after its duration, or after
// requestsTimeout if it has a number of requests to send.
const (
	gracePeriod     = 40 * time.Second
	requestsTimeout = 15 * time.Minute
)

// harness runs the scenarios, with this process and its servers on one core and
// the clients on another.
type harness struct {
	options
	ctx        context.Context
	serverCore int
	clientCore int
	clients    []client
	missing    []string
}

func newHarness(ctx context.Context, o options) (*harness, error) {
	h := &harness{options: o, ctx: ctx}
	for _, program := range []string{"nginx", "taskset"} {
		if !installed(program) {
			return nil, errors.New(program + " is not installed")
		}
	}
	if err := h.findClients(); err != nil {
		return nil, err
	}
	// Children inherit the raised limit only once it has been set explicitly.
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return nil, err
	}
	files.Cur = min(files.Max, 1<<20)
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return nil, err
	}
	return h, h.pinCores()
}

func installed(program string) bool {
	_, found := testbed.Find(program)
	return found
}

func (h *harness) findClients() error {
	chosen, err := choose(clientNames(), h.options.clients)
	if err != nil {
		return fmt.Errorf("-clients: %w", err)
	}
	binary, err := filepath.Abs(h.binary)
	if err != nil {
		return err
	}
	for _, c := range clients {
		if !slices.Contains(chosen, c.name) {
			continue
		}
		if c.name == subject {
			if c.path, err = exec.LookPath(binary); err != nil {
				return fmt.Errorf("%w; run make build", err)
			}
		} else if c.path, _ = exec.LookPath(filepath.Join(filepath.Dir(binary), c.name)); c.path == "" {
			c.path, _ = testbed.Find(c.name)
		}
		if c.path == "" {
			h.missing = append(h.missing, c.name)
		} else {
			h.clients = append(h.clients, c)
		}
	}
	return nil
}

// pinCores moves every thread of this process to the first usable core,
// which the servers inherit, and keeps the last one for the clients.
func (h *harness) pinCores() error {
	var usable, ours unix.CPUSet
	if err := unix.SchedGetaffinity(0, &usable); err != nil {
		return err
	}
	if usable.Count() < 2 {
		return errors.New("the benchmark needs two cores: one for the server and one for the client")
	}
	for core, seen := 0, 0; seen < usable.Count(); core++ {
		if usable.IsSet(core) {
			if seen++; seen == 1 {
				ours.Set(core)
				h.serverCore = core
			}
			h.clientCore = core
		}
	}
	threads, err := procfs.AllThreads(os.Getpid())
	for _, thread := range threads {
		err = errors.Join(err, unix.SchedSetaffinity(thread.PID, &ours))
	}
	return err
}

// usage is what a whole process took, and what it printed.
type usage struct {
	stdout    string
	cpu, wall time.Duration
	peakBytes uint64
}

func (h *harness) execute(t *trial, timeout time.Duration, arguments ...string) usage {
	return h.executeUpTo(t, 0, timeout, arguments...)
}

// executeUpTo is execute for a command that may also exit with a status up to maxStatus.
func (h *harness) executeUpTo(t *trial, maxStatus int, timeout time.Duration, arguments ...string) usage {
	ctx, cancel := context.WithTimeout(h.ctx, timeout)
	defer cancel()
	command := exec.CommandContext(ctx, "taskset", slices.Concat([]string{"-c", strconv.Itoa(h.clientCore)}, arguments)...)
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr, command.WaitDelay = &stdout, &stderr, time.Second
	// Ending only strace would leave its client running.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	started := time.Now()
	testbed.Must(t, command.Start())
	stopWatching := watchMemory(command.Process.Pid)
	err := command.Wait()
	used := usage{stdout: stdout.String(), wall: time.Since(started), peakBytes: stopWatching()}
	if ctx.Err() != nil {
		t.Fatalf("it had not finished after %s", human.Duration(used.wall))
	}
	if status := command.ProcessState.ExitCode(); err != nil && (status < 1 || status > maxStatus) {
		t.Fatalf("%v: %s %s", err, lastLine(stderr.String()), lastLine(used.stdout))
	}
	used.cpu = command.ProcessState.UserTime() + command.ProcessState.SystemTime()
	// A child's ru_maxrss starts at its parent's peak, so it is exact only above that.
	if usage, ok := command.ProcessState.SysUsage().(*syscall.Rusage); ok {
		if peak := uint64(usage.Maxrss) * 1024; peak > peakMemory(os.Getpid()) {
			used.peakBytes = max(used.peakBytes, peak)
		}
	}
	return used
}

// watchMemory follows a process's high-water mark, which goes with the process.
func watchMemory(pid int) (stop func() uint64) {
	answer := make(chan uint64)
	go func() {
		var peak uint64
		for ticks := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-ticks:
				peak = max(peak, peakMemory(pid))
			case answer <- peak:
				return
			}
		}
	}()
	return func() uint64 { return <-answer }
}

// peakMemory returns 0 for a process that has ended.
func peakMemory(pid int) uint64 {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0
	}
	status, _ := process.NewStatus()
	return status.VmHWM
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return human.OneLine(text[strings.LastIndexByte(text, '\n')+1:])
}

func measuredOn() string {
	machine := host.Machine()
	return fmt.Sprintf("Measured on %s (%s), Linux %s, %s.",
		cmp.Or(machine.CPU, machine.Arch), human.Plural(machine.Cores, "core"), machine.Kernel, runtime.Version())
}

// method says how and on what the figures were measured.
func (h *harness) method() string {
	nginx, _ := testbed.Find("nginx")
	banner, _ := exec.Command(nginx, "-v").CombinedOutput()
	text := fmt.Sprintf("%s One worker of %s and the client\n"+
		"each have a core, and talk over loopback. The clients take turns, %d s at a time, each against a\n"+
		"fresh server. A figure is the median of %s, with the lowest and highest in brackets; the matrix\n"+
		"and the unchanged server get %s.\n\nCPU is the whole process's user and system time, per good request. With new connections\n"+
		"h2load gets a number of requests in place of a time, which it would overrun.\n\n",
		measuredOn(), strings.TrimPrefix(lastLine(string(banner)), "nginx version: "), h.seconds,
		human.Plural(h.rounds, "round"), human.Plural(h.matrixRounds, "round"))
	if len(h.missing) > 0 {
		text += "Not installed, and left out: " + strings.Join(h.missing, ", ") + ".\n\n"
	}
	return text
}
