package observe

import (
	"bufio"
	"fmt"
	"math"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

// burner is a shell that uses CPU time when it is told to.
type burner struct {
	pid   int
	place Location
	// run has the shell run a command, and waits for its end.
	run func(command string)
}

const (
	someWork    = `i=0; while [ $i -lt 3000 ]; do i=$((i+1)); done`
	endlessWork = `echo; while :; do :; done`
)

func startBurner(t *testing.T) burner {
	shell := exec.Command("sh")
	input, err := shell.StdinPipe()
	testbed.Must(t, err)
	output, writer, err := os.Pipe()
	testbed.Must(t, err)
	shell.Stdout = writer
	testbed.Must(t, shell.Start())
	t.Cleanup(func() { _, _, _, _ = shell.Process.Kill(), shell.Wait(), output.Close(), writer.Close() })
	lines := bufio.NewScanner(output)
	b := burner{pid: shell.Process.Pid, place: Location{Local: true, PIDFile: filepath.Join(t.TempDir(), "pid")}}
	testbed.Must(t, os.WriteFile(b.place.PIDFile, []byte(strconv.Itoa(b.pid)), 0o600))
	b.run = func(command string) {
		fmt.Fprintln(input, command+"; echo")
		lines.Scan()
	}
	b.run(":")
	return b
}

// used returns the shell's CPU time in seconds, once it sleeps.
func (b burner) used() float64 {
	time.Sleep(2 * time.Millisecond)
	text, _ := os.ReadFile(procPath(b.pid, "schedstat"))
	var ran time.Duration
	_, _ = fmt.Sscan(string(text), &ran)
	return ran.Seconds()
}

func isNear(got, want float64) bool { return want > 0 && math.Abs(got-want) <= want/10 }

func TestAVeryShortWatchHasCPUTime(t *testing.T) {
	b := startBurner(t)
	before := b.used()
	watch := new(Observer).Watch(t.Context(), b.place)
	b.run(someWork)
	want := b.used() - before
	seen := watch.Stop()
	if !isNear(seen.CPUTime.Value, want) || !seen.RestCPUTime.Known || seen.RestCPUTime.Value != 0 || seen.Server.PID != b.pid {
		t.Errorf("process %d used %v s, and the watch saw %+v", b.pid, want, seen)
	}
}

func TestPausesCountAsRest(t *testing.T) {
	b := startBurner(t)
	start := time.Now()
	watch := new(Observer).Watch(t.Context(), b.place)
	var loaded, rested float64
	var paused time.Duration
	for mark := b.used(); time.Since(start)-paused < 600*time.Millisecond; {
		watch.Resume()
		watch.Resume()
		b.run(someWork)
		time.Sleep(10 * time.Millisecond)
		between := b.used()
		watch.Pause()
		pausedAt := time.Now()
		b.run(someWork)
		watch.Pause()
		b.run(someWork)
		end := b.used()
		loaded, rested, mark = loaded+between-mark, rested+end-between, end
		paused += time.Since(pausedAt)
	}
	unpaused := time.Since(start) - paused
	seen := watch.Stop()
	cores := loaded / seen.Elapsed.Seconds()
	if !isNear(seen.CPUTime.Value, loaded) || !isNear(seen.RestCPUTime.Value, rested) || seen.Elapsed > unpaused ||
		!isNear(seen.CPUUsage.Server, cores) || !isNear(seen.CPUUsage.BusiestThread, cores) {
		t.Errorf("%v s in %v under load and %v s at rest were seen as %v s in %v and %v s, with %+v",
			loaded, unpaused, rested, seen.CPUTime, seen.Elapsed, seen.RestCPUTime, seen.CPUUsage)
	}
	if len(seen.Snapshots) < 4 {
		t.Errorf("snapshots did not go on after the pauses: %+v", seen.Snapshots)
	}
}

func TestAChildThatExitsDuringAPauseCountsAsRest(t *testing.T) {
	b := startBurner(t)
	watch := new(Observer).Watch(t.Context(), b.place)
	watch.Pause()
	b.run(`(ulimit -t 1; while :; do :; done)`)
	if seen := watch.Stop(); seen.RestCPUTime.Value < 0.7 || seen.CPUTime.Value > 0.1 {
		t.Errorf("saw %v s under load and %v s at rest", seen.CPUTime, seen.RestCPUTime)
	}
}

func TestAnOverflowDuringAPauseIsSetApart(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	defer listener.Close()
	raw, err := listener.(*net.TCPListener).SyscallConn()
	testbed.Must(t, err)
	testbed.Must(t, raw.Control(func(fd uintptr) { testbed.Must(t, syscall.Listen(int(fd), 1)) }))
	place := Location{Destination: listener.Addr().(*net.TCPAddr).AddrPort(), Local: true}
	var observer Observer
	resting, loaded := observer.Watch(t.Context(), place), observer.Watch(t.Context(), place)
	resting.Pause()
	for range 5 {
		if conn, err := net.DialTimeout("tcp", listener.Addr().String(), 50*time.Millisecond); err == nil {
			defer conn.Close()
		}
	}
	if seen := loaded.Stop(); seen.PausedCounters.ListenOverflows.N != 0 {
		t.Errorf("a watch without pauses set %+v apart", seen.PausedCounters)
	}
	if seen := resting.Stop(); seen.PausedCounters.ListenOverflows.N < 3 || len(seen.Snapshots) != 2 {
		t.Errorf("the paused watch set %+v apart, and saw %+v", seen.PausedCounters, seen.Snapshots)
	}
}

func TestAwaitIdle(t *testing.T) {
	b := startBurner(t)
	watch := new(Observer).Watch(t.Context(), b.place)
	timed := func(w *Watch, maxWait time.Duration) time.Duration {
		start := time.Now()
		w.AwaitIdle(t.Context(), maxWait)
		return time.Since(start)
	}
	if took := timed(watch, time.Minute); took < idleTime || took >= time.Minute {
		t.Errorf("waited %v for an idle server", took)
	}
	b.run(endlessWork)
	// On a busy machine even this server may go without a core for a while.
	testbed.Eventually(t, "a wait up to the limit", func() bool { return timed(watch, 3*idleTime) >= 3*idleTime })
	if seen := watch.Stop(); seen.RestCPUTime.Value <= seen.CPUTime.Value {
		t.Errorf("the wait was no pause: %v s under load and %v s at rest", seen.CPUTime, seen.RestCPUTime)
	}
	unread := new(Observer).Watch(t.Context(), Location{})
	defer unread.Stop()
	if took := timed(unread, time.Minute); took >= time.Minute {
		t.Errorf("waited %v for a server that cannot be read", took)
	}
}

func TestPausesThroughAShell(t *testing.T) {
	b, other, observer := startBurner(t), startBurner(t), throughShell(t, "sh")
	b.place.SSH, other.place.SSH = "here", "here"
	for _, beside := range []burner{other, b} {
		before := b.used()
		watch, second := observer.Watch(t.Context(), b.place), observer.Watch(t.Context(), beside.place)
		watch.Pause()
		for range 30 {
			b.run(someWork)
		}
		want := b.used() - before
		seen := watch.Stop()
		second.Stop()
		if isOwn := beside.pid != b.pid; seen.CPUTime.Known != isOwn || isOwn && math.Abs(seen.CPUTime.Value-want) > 0.02 ||
			seen.RestCPUTime.Known || seen.After.Counters.MemoryPressures.Known {
			t.Errorf("with a server of its own %v, %v s were seen as %+v", isOwn, want, seen)
		}
	}
}
