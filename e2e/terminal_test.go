package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"benchmatrix/internal/testbed"

	"github.com/creack/pty"
)

// oneFailingCell has a row that a terminal would colour.
const oneFailingCell = `
	target "good" {}
	target "bad" { expect_status = [204] }
	matrix "m" {
	  requests    = 10
	  concurrency = 1
	  cooldown    = "0s"
	}`

// onTerminal returns all that a command wrote to a terminal of 100 columns.
func onTerminal(w workspace, status int, args ...string) string {
	w.t.Helper()
	screen, terminal, err := pty.Open()
	must(w.t, err)
	defer screen.Close()
	must(w.t, pty.Setsize(terminal, &pty.Winsize{Rows: 24, Cols: 100}))
	w.stdout, w.stderr = terminal, terminal
	run := w.start(args...)
	must(w.t, terminal.Close())
	text, _ := io.ReadAll(screen) // Linux ends it with EIO.
	run.wait().wantStatus(status)
	return string(text)
}

func TestTerminalGetsABarAndColour(t *testing.T) {
	t.Parallel()
	w := benchWorkspace(t, startRecorder(t, nil).URL, oneFailingCell).withEnv("TERM=xterm")
	bar, colour := regexp.MustCompile(`\[=*> *\] 1/2 .*left.*good`), regexp.MustCompile(`\x1b\[[0-9;]*m`)
	for setting, want := range map[string]struct{ bar, colour bool }{
		"NO_COLOR=": {true, true}, "NO_COLOR=1": {true, false}, "TERM=dumb": {false, false},
	} {
		text := onTerminal(w.withEnv(setting), 1, "run", "bench.hcl")
		if bar.MatchString(text) != want.bar || colour.MatchString(text) != want.colour {
			t.Errorf("with %s, want %+v in %q", setting, want, text)
		}
	}
	if text := onTerminal(w, 0, "plan", "bench.hcl", "--format", "csv"); colour.MatchString(strings.Split(text, "\n")[1]) {
		t.Errorf("CSV has colour: %q", text)
	}
}

func TestPipesGetPlainText(t *testing.T) {
	t.Parallel()
	w := benchWorkspace(t, startRecorder(t, nil).URL, oneFailingCell).withEnv("TERM=xterm")
	run := w.run("run", "bench.hcl").wantStatus(1).wantStderr("[1/2] good", "[2/2] bad")
	if strings.ContainsAny(run.stdout+run.stderr, "\x1b\r") {
		t.Errorf("escape codes in %q", run)
	}
	for line := range strings.Lines(run.stdout) {
		if utf8.RuneCountInString(line) > 101 {
			t.Errorf("wider than 100 columns: %s", line)
		}
	}
	if run = w.run("run", "bench.hcl", "--format", "csv", "--out", "out").wantStatus(1); run.stdout != w.read("out/results.csv") {
		t.Errorf("stdout is not results.csv: %s", run)
	}
	var cells []struct{ OK int }
	must(t, json.Unmarshal([]byte(w.run("run", "bench.hcl", "--format", "json").wantStatus(1).stdout), &cells))
	if len(cells) != 2 || cells[0].OK != 10 {
		t.Errorf("the JSON holds %+v", cells)
	}
}

func TestAFailedWriteIsAnError(t *testing.T) {
	t.Parallel()
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		testbed.Missing(t, err.Error())
	}
	defer full.Close()
	w := benchWorkspace(t, startRecorder(t, nil).URL, threeCells)
	w.stdout = full
	for _, line := range []string{"run bench.hcl --out out", "plan bench.hcl", "plan bench.hcl --format json", "--help", "--version", "completion bash"} {
		w.run(strings.Fields(line)...).wantStatus(3).wantStderr("cannot write")
	}
	wantStatuses(t, w.results("out"), "ok ok ok")
}

func TestALostReaderOfProgressCostsNothing(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	must(t, err)
	defer writer.Close()
	must(t, reader.Close())
	w := benchWorkspace(t, startRecorder(t, nil).URL, threeCells)
	w.stderr = writer
	wantStatuses(t, w.measure(0), "ok ok ok")
}

func TestTerminalShowsTheRunningCellsErrorsAndP99(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, func(w http.ResponseWriter, _ *http.Request, n int) {
		if time.Sleep(20 * time.Millisecond); n == 5 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	text := onTerminal(benchWorkspace(t, server.URL, `
		target "a" {}
		matrix "m" {
		  duration      = "1500ms"
		  concurrency   = 20
		  max_error_pct = 5
		}`).withEnv("TERM=xterm"), 0, "run", "bench.hcl")
	for _, want := range []string{`so far: 1 error, p99 ([2-9]\d|\d{3}) ms`, `ok .* rps  p99 .* ms +a, .* 1 error\r\n`} {
		if !regexp.MustCompile(want).MatchString(text) {
			t.Errorf("no %s in %q", want, text)
		}
	}
}

func TestALogHasALineForEachProbe(t *testing.T) {
	t.Parallel()
	w := benchWorkspace(t, startRecorder(t, nil).URL, `
		target "a" {}
		matrix "m" {
		  requests = 40
		  cooldown = "0s"
		  search "concurrency" {
		    from = 2
		    to   = 8
		    goal = result.connections < 5
		  }
		}`)
	run := w.run("run", "bench.hcl", "--out", "out").wantStatus(0).wantStderr("at concurrency 2 the goal holds", "at concurrency 8 the goal fails")
	if lines, probes := strings.Count(run.stderr, ": at concurrency "), strings.Count(w.read("out/journal.jsonl"), `"probe":`); lines != probes {
		t.Errorf("%d lines for %d probes: %s", lines, probes, run)
	}
}
