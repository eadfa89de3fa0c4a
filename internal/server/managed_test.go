package server_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"benchmatrix/internal/server"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

func shell(script string) matrix.Command { return matrix.Command{"sh", "-c", script} }

func hide(text string) string { return strings.ReplaceAll(text, "se\ncret", "***") }

func freeAddress(t *testing.T) string { return fmt.Sprintf("127.0.0.1:%d", testbed.FreePort(t)) }

func site(dir string, dials ...string) server.Options {
	return server.Options{WorkDir: dir, Dials: dials, Redact: hide}
}

func pidIn(t *testing.T, path string) int {
	t.Helper()
	text, err := os.ReadFile(path)
	pid, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid == 0 {
		t.Fatalf("no pid in %s: %v", path, err)
	}
	return pid
}

func runs(pid int) bool { return syscall.Kill(pid, 0) == nil }

func TestAServerThatWillNotStartSaysWhy(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		block matrix.Server
		want  []string
	}{
		"exits":      {matrix.Server{Command: shell("echo first; printf 'bad \\033[31mline\\n' >&2; exit 7")}, []string{"exited with status 7", "\n  first\n  bad  [31mline"}},
		"daemonizes": {matrix.Server{Command: shell("exit 0")}, []string{"stay in the foreground"}},
		"missing":    {matrix.Server{Command: matrix.Command{"no-such-server"}}, []string{`no program "no-such-server"`}},
		"one string": {matrix.Server{Command: matrix.Command{"nginx -c x"}}, []string{"No shell is involved"}},
		"silent":     {matrix.Server{Command: shell("echo loading $WHAT; sleep 60"), Env: map[string]string{"WHAT": "data"}, ReadyTimeout: time.Second}, []string{"not ready within 1 s", "refused", "loading data"}},
		"service":    {matrix.Server{Start: shell("echo no unit; exit 5"), Stop: shell("true")}, []string{"start command exited with status 5", "no unit"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.block.ReadyTimeout == 0 {
				c.block.ReadyTimeout = time.Minute
			}
			_, err := server.Start(t.Context(), &c.block, site(t.TempDir(), freeAddress(t)))
			for _, want := range c.want {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want %q in it", err, want)
				}
			}
		})
	}
}

func TestAnotherListenerIsRefusedBeforeAnythingStarts(t *testing.T) {
	t.Parallel()
	other, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer other.Close()
	for _, block := range []matrix.Server{{Command: shell("touch started")}, {Start: shell("touch started"), Stop: shell("false")}} {
		dir := t.TempDir()
		_, err = server.Start(t.Context(), &block, site(dir, freeAddress(t), other.Addr().String()))
		if err == nil || !strings.Contains(err.Error(), "already listens at "+other.Addr().String()) {
			t.Errorf("got %v", err)
		}
		if _, err := os.Stat(filepath.Join(dir, "started")); err == nil {
			t.Error("the command ran")
		}
	}
}

func TestAServerThatIgnoresSIGTERMIsKilledWithItsChildren(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	block := matrix.Server{Command: shell("trap '' TERM; sleep 60 & echo $! >child; echo $$ >parent; wait"), ReadyTimeout: 2 * time.Second}
	if _, err := server.Start(t.Context(), &block, site(dir, freeAddress(t))); err == nil {
		t.Fatal("a server that does not listen was ready")
	}
	for _, name := range []string{"parent", "child"} {
		if runs(pidIn(t, filepath.Join(dir, name))) {
			t.Errorf("the %s still runs", name)
		}
	}
}

func TestAHooksBackgroundProcessLastsUntilClose(t *testing.T) {
	t.Parallel()
	hooks := server.Hooks{WorkDir: t.TempDir(), Redact: hide}
	if err := hooks.Run(t.Context(), "before", shell("sleep 60 & echo $! >pid")); err != nil {
		t.Fatal(err)
	}
	pid := pidIn(t, filepath.Join(hooks.WorkDir, "pid"))
	if err := hooks.Run(t.Context(), "after", shell("echo why se; echo cret; exit 3")); err == nil || err.Error() != "the after hook exited with status 3\nThe end of its output:\n  why ***" {
		t.Errorf("got %v", err)
	}
	if !runs(pid) {
		t.Error("it ended with its hook")
	}
	hooks.Close()
	if runs(pid) {
		t.Error("it outlived the run")
	}
}

func TestAServerLeadsASessionOfItsOwn(t *testing.T) {
	t.Parallel()
	testbed.NeedLinux(t)
	dir := t.TempDir()
	block := matrix.Server{Command: shell("echo $$ >pid; cut -d' ' -f6 /proc/$$/stat >session; exit 1"), ReadyTimeout: time.Minute}
	if _, err := server.Start(t.Context(), &block, site(dir, freeAddress(t))); err == nil {
		t.Fatal("a server that exits was ready")
	}
	if pid, session := pidIn(t, filepath.Join(dir, "pid")), pidIn(t, filepath.Join(dir, "session")); pid != session {
		t.Errorf("process %d is in session %d", pid, session)
	}
}
