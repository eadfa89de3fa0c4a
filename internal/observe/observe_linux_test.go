package observe

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"benchmatrix/internal/testbed"
)

func placeOf(server *testbed.Server) Location {
	return Location{Destination: netip.MustParseAddrPort(server.Address), Local: true}
}

// throughShell returns an observer that reaches this machine as "here", by the remote script without ssh.
func throughShell(t testing.TB, sh string) *Observer {
	s := startShell(t.Context(), exec.Command(sh, "-c", bootstrap))
	testbed.Must(t, s.failure())
	o := &Observer{shells: map[string]*shell{"here": s}}
	t.Cleanup(o.Close)
	return o
}

func connect(t testing.TB, address string, n int) {
	t.Helper()
	for range n {
		conn, err := net.Dial("tcp", address)
		testbed.Must(t, err)
		t.Cleanup(func() { conn.Close() })
	}
}

func TestBothReadersSeeTheSameServer(t *testing.T) {
	apache := testbed.StartApache(t, testbed.ApacheOptions{Workers: 3, Backlog: 77, Wrap: []string{testbed.Need(t, "prlimit"), "--nofile=321"}})
	place := placeOf(apache)
	var observer Observer
	near := observer.Inspect(t.Context(), place)
	if settings := near.Describe(); near.Software != "apache2" || near.Usage.Workers.N != 3 || near.Usage.Memory.N < 1e6 ||
		settings["backlog"] != "77" || settings["open_files"] != "321" || settings["cores"] == "" || near.Unread != nil {
		t.Errorf("saw %+v", near)
	}
	place.SSH = "here"
	for _, sh := range []string{"sh", "bash"} {
		far := throughShell(t, testbed.Need(t, sh)).Inspect(t.Context(), place)
		if diff := cmp.Diff(near.Describe(), far.Describe()) + cmp.Diff(near.Listener, far.Listener); diff != "" ||
			far.Usage.Workers != near.Usage.Workers || far.Usage.MaxWorkerFiles.N < 3 || far.Unread != nil {
			t.Errorf("through %s: %+v\n%s", sh, far, diff)
		}
	}
}

func TestAWatchFollowsUsage(t *testing.T) {
	nginx := testbed.StartNginx(t, testbed.NginxOptions{})
	watch := new(Observer).Watch(t.Context(), placeOf(nginx.Server))
	connect(t, nginx.Address, 50)
	testbed.Eventually(t, "the connections", func() bool { return watch.Latest().MaxWorkerFiles.N > 50 })
	seen := watch.Stop()
	if diff := cmp.Diff(watch.Stop(), seen); diff != "" || seen.PeakWorkerFiles.N <= 50 || !seen.Log.Read {
		t.Errorf("saw %+v\n%s", seen, diff)
	}
}

func TestChildrenThatExitedCountAsCPU(t *testing.T) {
	dir := t.TempDir()
	script := `echo $$ >pid; read -r _; sh -c 'ulimit -t 1; while :; do :; done'; echo >done; read -r _`
	parent := exec.Command("sh", "-c", script)
	parent.Dir = dir
	input, err := parent.StdinPipe()
	testbed.Must(t, err)
	testbed.Start(t, parent)
	written := func(name string) func() bool {
		return func() bool { text, _ := os.ReadFile(filepath.Join(dir, name)); return len(text) > 0 }
	}
	testbed.Eventually(t, "the pid file", written("pid"))
	watch := new(Observer).Watch(t.Context(), Location{Local: true, PIDFile: filepath.Join(dir, "pid")})
	fmt.Fprintln(input)
	testbed.Eventually(t, "the child's end", written("done"))
	seen := watch.Stop()
	if seconds := seen.CPUUsage.Server * seen.Elapsed.Seconds(); seconds < 0.7 || seconds > 1.3 {
		t.Errorf("a child that ran for a second counts as %.2f s: %+v", seconds, seen.CPUUsage)
	}
}

func TestADeadServerHasNoUsageAndNoCPU(t *testing.T) {
	nginx := testbed.StartNginx(t, testbed.NginxOptions{})
	watch := new(Observer).Watch(t.Context(), placeOf(nginx.Server))
	nginx.Stop()
	seen := watch.Stop()
	if _, known := seen.CPU(); known || watch.Latest().Workers.Known || len(seen.After.Listener.Inodes) > 0 {
		t.Errorf("saw %+v", seen)
	}
}

func TestOnlyTheLogsNewLinesCount(t *testing.T) {
	const emfile, fork = "[crit] accept4() failed (24: Too many open files)\n", "[mpm_prefork:error] (11)Resource temporarily unavailable: AH00159: fork: Unable\n"
	filler := strings.Repeat(".\n", 200_000)
	observer := throughShell(t, "sh")
	for _, ssh := range []string{"", "here"} {
		for name, after := range map[string]string{"appended": emfile + emfile + fork, "much appended": emfile + emfile + filler + fork, "rotated": fork} {
			path := filepath.Join(t.TempDir(), "-a 'log' $HOME")
			testbed.Must(t, os.WriteFile(path, []byte(emfile+emfile), 0o600))
			watch := observer.Watch(t.Context(), Location{Local: true, ErrorLog: path, SSH: ssh})
			testbed.Must(t, os.WriteFile(path, []byte(after), 0o600))
			if matches := watch.Stop().Log; matches != (LogMatches{Read: true, CannotFork: true}) {
				t.Errorf("%s, ssh %q: %+v", name, ssh, matches)
			}
		}
	}
}

func TestWhatCannotBeReadIsSaid(t *testing.T) {
	dir := t.TempDir()
	pipe, stale := filepath.Join(dir, "pipe"), filepath.Join(dir, "stale")
	testbed.Must(t, syscall.Mkfifo(pipe, 0o600))
	testbed.Must(t, os.WriteFile(stale, []byte("99999999\r\n"), 0o600))
	pages := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/hangs":
			<-r.Context().Done()
		case "/moved":
			http.Redirect(w, r, "/", http.StatusFound)
		}
	}))
	defer pages.Close()
	secret := strings.Replace(pages.URL, "//", "//user:hunter2@", 1)
	for want, place := range map[string]Location{
		"on another host":          {},
		"not of the form":          {SSH: "-oProxyCommand=false"},
		"of the form [user@]host":  {SSH: "a;b"},
		"pid_file cannot be read":  {Local: true, PIDFile: pipe},
		"names no running process": {Local: true, PIDFile: stale},
		"error_log cannot be read": {Local: true, ErrorLog: pipe},
		"does not answer in time":  {StatusURL: secret + "/hangs"},
		"status 302":               {StatusURL: secret + "/moved"},
		"gives no status page":     {StatusURL: secret},
	} {
		var observer Observer
		said := strings.Join(observer.Watch(t.Context(), place).Stop().Unread, " ")
		if !strings.Contains(said, want) || strings.Contains(said, "hunter2") {
			t.Errorf("said %q, want %q", said, want)
		}
		observer.Close()
	}
}

func TestALostShellIsSaidAndIsNoMissingListener(t *testing.T) {
	nginx := testbed.StartNginx(t, testbed.NginxOptions{})
	observer, place := throughShell(t, "sh"), placeOf(nginx.Server)
	place.SSH = "here"
	watch := observer.Watch(t.Context(), place)
	observer.shells["here"].kill()
	seen := watch.Stop()
	if seen.After.Listener != nil || seen.CPUUsage.Known || len(seen.Unread) != 1 || !strings.Contains(seen.Unread[0], "ssh to here failed") {
		t.Errorf("saw %+v", seen)
	}
}

func TestAShellThatHangsIsEnded(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	command := exec.Command("sleep", "600")
	if err := startShell(ctx, command).failure(); err == nil || command.ProcessState == nil {
		t.Errorf("error %v, state %v", err, command.ProcessState)
	}
}

func cpuTime(b *testing.B, who int) time.Duration {
	var usage syscall.Rusage
	testbed.Must(b, syscall.Getrusage(who, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkWatch reports the cost of watching a server that has 10,000 connections. Run it with -benchtime 1x.
func BenchmarkWatch(b *testing.B) {
	const connections, length = 10_000, 20 * time.Second
	testbed.NeedFiles(b, connections+1000)
	nginx := testbed.StartNginx(b, testbed.NginxOptions{})
	// Apache's queue holds what its workers do not. The kernel's table has nginx's connections besides.
	apache := testbed.StartApache(b, testbed.ApacheOptions{Workers: 200, Directives: "Timeout 600"})
	connect(b, apache.Address, 500)
	for _, c := range []struct {
		name, ssh string
		server    *testbed.Server
	}{{"nginx", "", nginx.Server}, {"prefork", "", apache}, {"nginx-shell", "here", nginx.Server}, {"prefork-shell", "here", apache}} {
		b.Run(c.name, func(b *testing.B) {
			connect(b, nginx.Address, connections)
			observer, place := throughShell(b, "sh"), placeOf(c.server)
			place.SSH = c.ssh
			observer.Inspect(b.Context(), place)
			sh := observer.shells["here"]
			spent := func() time.Duration { return cpuTime(b, syscall.RUSAGE_SELF) + shellTime(b, sh) }
			begun := spent()
			watch := observer.Watch(b.Context(), place)
			started := spent()
			time.Sleep(length)
			sampled := spent()
			watch.Stop()
			b.ReportMetric(float64(started-begun+spent()-sampled)/1e6, "start+stop-cpu-ms")
			b.ReportMetric(100*float64(sampled-started)/float64(length), "%core")
		})
	}
}

// shellTime is the CPU time of the remote shell and its children.
func shellTime(b *testing.B, sh *shell) time.Duration {
	// The reader of /proc/self is a child of the shell.
	self := remote{sh, b.Context()}.Files([]string{"/proc/self/stat"})["/proc/self/stat"]
	stat, err := os.ReadFile("/proc/" + strings.Fields(self)[3] + "/stat")
	testbed.Must(b, err)
	var own, system, children, childrenSystem int64
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:17], " "), &own, &system, &children, &childrenSystem)
	testbed.Must(b, err)
	return time.Duration(own+system+children+childrenSystem) * 10 * time.Millisecond
}
