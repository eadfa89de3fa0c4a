package server_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"benchmatrix/internal/server"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

func TestDescendantsOutsideTheGroupGetOneSIGTERMAndThenSIGKILL(t *testing.T) {
	t.Parallel()
	testbed.NeedLinux(t)
	testbed.Need(t, "setsid")
	dir := t.TempDir()
	// Each level starts the next in a new session, notes every SIGTERM, and goes on.
	const script = `name=$1; shift
trap 'echo term >>$name.signals' TERM
echo $$ >$name.pid
[ $# = 0 ] || setsid sh level.sh "$@" &
for _ in $(seq 60); do sleep 1 & wait $!; done`
	testbed.Must(t, os.WriteFile(filepath.Join(dir, "level.sh"), []byte(script), 0o600))
	block := matrix.Server{Command: matrix.Command{"sh", "level.sh", "server", "child", "grandchild"}, ReadyTimeout: 2 * time.Second}
	if _, err := server.Start(t.Context(), &block, site(dir, freeAddress(t))); err == nil {
		t.Fatal("a server that does not listen was ready")
	}
	for _, name := range []string{"server", "child", "grandchild"} {
		if signals, _ := os.ReadFile(filepath.Join(dir, name+".signals")); string(signals) != "term\n" {
			t.Errorf("the %s got %q, want one SIGTERM", name, signals)
		}
		if runs(pidIn(t, filepath.Join(dir, name+".pid"))) {
			t.Errorf("the %s still runs", name)
		}
	}
}
