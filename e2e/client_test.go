package e2e

import (
	"net/http"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

func TestAPausedClientIsNotTheServersFault(t *testing.T) {
	server := startRecorder(t, func(http.ResponseWriter, *http.Request, int) { time.Sleep(20 * time.Millisecond) })
	w := benchWorkspace(t, server.URL, `
target "a" { url = "/a" }
matrix "m" {
  duration    = "3s"
  concurrency = 10
  rate        = 100
  timeout     = "1s"
}`)
	p := w.start("run", "bench.hcl", "--format", "csv").until("there is load", func() bool { return len(server.log()) > 20 })
	p.signal(syscall.SIGSTOP)
	time.Sleep(1500 * time.Millisecond)
	p.signal(syscall.SIGCONT).wait().wantStatus(0).rows()[0].
		want("status=ok", "lower_bound=true", "timeouts=0").wantRoot("client_paused", "did not run for")
}

func TestAStarvedClientIsALowerBound(t *testing.T) {
	nginx := quietNginx(t, testbed.NginxOptions{})
	// The last words are those of taskset.
	core := onCore(t, true)
	core = core[len(core)-3:]
	testbed.Start(t, exec.Command(core[0], slices.Concat(core[1:], []string{"sh", "-c", "while :; do :; done"})...))
	w := newWorkspace(t, nil)
	w.wrap = slices.Concat(core, []string{"nice", "-n", "15"})
	rows, _ := w.diagnose(oneCell{url: nginx.URL + "/page", load: lasting("1500ms", 10, true)})
	rows[0].want("status=ok", "lower_bound=true").wantNote("waited for a core")
	wantText(t, "the cause", rows[0].text("cause"), "client_cpu")
}
