package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// hookScript notes each hook. A file fail-NAME makes it fail, and hold-NAME holds it back.
const hookScript = `#!/bin/sh
echo "$*" >>events
if [ -e "fail-$1" ]; then echo "no luck in $1"; exit 9; fi
while [ -e "hold-$1" ]; do sleep 0.02; done
`

const allHooks = `
  before      = ["sh", "hook", "before"]
  after       = ["sh", "hook", "after"]
  before_cell = ["sh", "hook", "before_cell", cell.concurrency]
  after_cell  = ["sh", "hook", "after_cell", cell.concurrency]
`

var allEvents = []string{"before", "before_cell 1", "after_cell 1", "before_cell 2", "after_cell 2", "after"}

func hookedWorkspace(t *testing.T, marker string) (workspace, *recorder) {
	t.Helper()
	t.Parallel()
	server := startRecorder(t, nil)
	w := benchWorkspace(t, server.URL, `
target "page" { url = "/${cell.concurrency}" }
matrix "m" {
  requests    = 4
  concurrency = [1, 2]
  cooldown    = "0s"`+allHooks+"}")
	w.write("hook", hookScript)
	w.write(marker, "")
	return w, server
}

func (w workspace) startUntilHook(name string) *process {
	return w.start("run", "bench.hcl", "--out", "out").until("the hook "+name, func() bool {
		return slices.ContainsFunc(w.lines("events"), func(event string) bool { return strings.Fields(event)[0] == name })
	})
}

func TestTheOrderOfHooksServersAndLoad(t *testing.T) {
	m := managingNginx(t, "cell.concurrency", `
  start = concat(["sh", "-c", "echo start >>access.log; PATH=$PATH:/usr/sbin exec \"$@\"", "sh"], local.daemon)
  stop  = ["sh", "-c", "echo stop >>access.log; until kill $(cat ${server.dir}/nginx.pid); do sleep 0.02; done"]`,
		"requests = 2\nconcurrency = [1, 2]"+allHooks)
	// nginx logs a request just after its reply.
	m.write("hook", `[ $1 != after_cell ] || until [ $(grep -c GET access.log) -ge $((2 * $2)) ]; do sleep 0.02; done; echo "$*" >>access.log`)
	m.run("plan", "bench.hcl").wantStatus(0)
	m.wantLines("access.log")
	m.measure(0)
	events := m.lines("access.log")
	for i, event := range events {
		if strings.Contains(event, "GET /page") {
			events[i] = "load"
		}
	}
	want := "before, start, before_cell 1, load, load, after_cell 1, stop, start, before_cell 2, load, load, after_cell 2, stop, after"
	if got := strings.Join(events, ", "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAFailedHookEndsTheRunAndResumeRunsTheHooksAgain(t *testing.T) {
	t.Parallel()
	for hook, c := range map[string]struct {
		statuses        string
		events, resumed []string
	}{
		"before":      {"", []string{"before"}, allEvents},
		"before_cell": {"", []string{"before", "before_cell 1", "after"}, allEvents},
		"after_cell":  {"ok pending", []string{"before", "before_cell 1", "after_cell 1", "after"}, []string{"before", "before_cell 2", "after_cell 2", "after"}},
		"after":       {"ok ok", allEvents, nil},
	} {
		t.Run(hook, func(t *testing.T) {
			w, server := hookedWorkspace(t, "fail-"+hook)
			w.run("run", "bench.hcl", "--out", "out").wantStatus(3).wantStderr("the "+hook+" hook exited with status 9", "no luck in "+hook)
			w.wantLines("events", c.events...)
			if c.statuses != "" {
				wantStatuses(t, w.results("out"), c.statuses)
			}

			must(t, syscall.Unlink(w.path("fail-"+hook)))
			w.write("events", "")
			switch {
			case c.statuses == "":
				// A run that measured nothing leaves no folder in the way of the next.
				wantStatuses(t, w.measure(0), "ok ok")
			case c.resumed == nil:
				w.run("run", "bench.hcl", "--out", "out", "--resume").wantStatus(2).wantStderr("has finished")
			default:
				wantStatuses(t, w.measure(0, "--resume"), "ok ok")
			}
			w.wantLines("events", c.resumed...)
			server.wantCounts(t, map[string]int{"/1": 4, "/2": 4})
		})
	}
}

func TestAnInterruptInsideAHook(t *testing.T) {
	t.Parallel()
	for hook, c := range map[string]struct {
		statuses, warning string
		events            []string
	}{
		"before":      {"pending pending", "", []string{"before"}},
		"before_cell": {"pending pending", "", []string{"before", "before_cell 1", "after"}},
		"after_cell":  {"ok pending", "after_cell hook was cut off", []string{"before", "before_cell 1", "after_cell 1", "after"}},
		"after":       {"ok ok", "after hook was cut off", allEvents},
	} {
		t.Run(hook, func(t *testing.T) {
			w, _ := hookedWorkspace(t, "hold-"+hook)
			w.startUntilHook(hook).signal(syscall.SIGINT).wait().wantStatus(130).wantStderr(c.warning)
			w.wantLines("events", c.events...)
			wantStatuses(t, w.results("out"), c.statuses)
			if n := processesIn(t, w.dir); n > 0 {
				t.Errorf("%d processes outlived the run", n)
			}
		})
	}
}

func TestAnInterruptInTheLoadStillRunsTheAfterHooks(t *testing.T) {
	w, server := hookedWorkspace(t, "unused")
	server.stall("/2")
	run := w.start("run", "bench.hcl", "--out", "out").until("the second cell", func() bool { return server.count("/2") > 0 })
	run.signal(syscall.SIGTERM).wait().wantStatus(143)
	w.wantLines("events", allEvents...)
}

func TestAHookEndsWithARunThatIsKilled(t *testing.T) {
	w, _ := hookedWorkspace(t, "hold-before_cell")
	w.startUntilHook("before_cell").signal(syscall.SIGKILL).wait()
	eventually(t, "the hook to end", func() bool { return processesIn(t, w.dir) == 0 })
}

func TestAHooksArgumentsStayText(t *testing.T) {
	t.Parallel()
	arguments := []string{"a b", "$(touch x); `touch x`", "*", "", "-n", `"it's" \ é`, "~", "> x"}
	w := newWorkspace(t, files{"sub/print": "#!/bin/sh\nprintf '<%s>\\n' \"$@\" >arguments; echo chatter\n", "sub/bench.hcl": `
target "page" { size = 1 }
matrix "m" {
  requests    = 1
  concurrency = 1
  before      = ["./print", ` + strings.ReplaceAll(strings.Trim(fmt.Sprintf("%q", arguments), "[]"), `" "`, `", "`) + `]
}`})
	must(t, syscall.Chmod(w.path("sub/print"), 0o755))
	w.env = nil
	w.run("run", "sub/bench.hcl", "--format", "csv").wantStatus(0).rows()[0].want("status=ok")
	for i, argument := range arguments {
		arguments[i] = "<" + argument + ">"
	}
	w.wantLines("sub/arguments", arguments...)
}
