// Package e2e tests the real command line against real servers.
package e2e

import (
	"bytes"
	"encoding/csv"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

var must, eventually = testbed.Must, testbed.Eventually

// workspace is a working directory, and the way to start benchmatrix in it.
type workspace struct {
	t   *testing.T
	dir string
	// env is the whole environment. Nothing is inherited but PATH.
	env []string
	// wrap is a command that executes benchmatrix.
	wrap []string
	// stdout and stderr, if set, get the output in place of the outcome.
	stdout, stderr io.Writer
}

// files maps relative paths to their text.
type files map[string]string

func newWorkspace(t *testing.T, given files) workspace {
	t.Helper()
	w := workspace{t: t, dir: testbed.Dir(t), env: []string{"PATH=" + os.Getenv("PATH")}}
	for name, text := range given {
		w.write(name, text)
	}
	return w
}

// withEnv returns a copy that also sets these NAME=VALUE pairs.
func (w workspace) withEnv(pairs ...string) workspace {
	w.env = slices.Concat(w.env, pairs)
	return w
}

// withLimit returns a copy that runs under "ulimit ARGUMENTS", such as "-n 1024".
func (w workspace) withLimit(arguments string) workspace {
	w.wrap = slices.Concat(w.wrap, []string{"/bin/sh", "-c", "ulimit " + arguments + ` && exec "$@"`, "sh"})
	return w
}

func (w workspace) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(w.dir, name)
}

func (w workspace) write(name, text string) {
	w.t.Helper()
	must(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	must(w.t, os.WriteFile(w.path(name), []byte(text), 0o644))
}

func (w workspace) read(name string) string {
	w.t.Helper()
	text, err := os.ReadFile(w.path(name))
	must(w.t, err)
	return string(text)
}

func (w workspace) exists(name string) bool {
	_, err := os.Lstat(w.path(name))
	return err == nil
}

// results reads the results.csv of a run folder.
func (w workspace) results(folder string) []row {
	w.t.Helper()
	return parseCSV(w.t, w.read(filepath.Join(folder, "results.csv")))
}

// run runs benchmatrix to its end.
func (w workspace) run(args ...string) outcome {
	w.t.Helper()
	return w.start(args...).wait()
}

// process is benchmatrix in the background. It ends with the test at the latest.
type process struct {
	t              *testing.T
	args           []string
	command        *exec.Cmd
	exited         <-chan struct{}
	stdout, stderr sharedBuffer
}

func (w workspace) start(args ...string) *process {
	w.t.Helper()
	line := slices.Concat(w.wrap, []string{testbed.Binary(w.t)}, args)
	p := &process{t: w.t, args: args, command: exec.Command(line[0], line[1:]...)}
	// A nil environment would be inherited.
	p.command.Dir, p.command.Env = w.dir, append([]string{}, w.env...)
	p.command.Stdout, p.command.Stderr = &p.stdout, &p.stderr
	if w.stdout != nil {
		p.command.Stdout = w.stdout
	}
	if w.stderr != nil {
		p.command.Stderr = w.stderr
	}
	// A child that outlives it must not hold up the test by holding its pipes.
	p.command.WaitDelay = 5 * time.Second
	_, p.exited = testbed.Start(w.t, p.command)
	return p
}

func (p *process) pid() int { return p.command.Process.Pid }

// signal reaches this process alone, and not its children.
func (p *process) signal(signal syscall.Signal) *process {
	p.t.Helper()
	must(p.t, p.command.Process.Signal(signal))
	return p
}

// until waits for a condition, which must come true while the process runs.
func (p *process) until(what string, holds func() bool) *process {
	p.t.Helper()
	eventually(p.t, what, func() bool {
		select {
		case <-p.exited:
			if !holds() {
				p.t.Fatalf("ended while waiting for %s: %s", what, p.wait())
			}
			return true
		default:
			return holds()
		}
	})
	return p
}

func (p *process) untilStderr(text string) *process {
	p.t.Helper()
	return p.until(strconv.Quote(text), func() bool { return strings.Contains(p.stderr.String(), text) })
}

func (p *process) wait() outcome {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(testbed.Timeout):
		p.t.Fatalf("benchmatrix %q still runs after %s:\n%s", p.args, testbed.Timeout, p.stderr.String())
	}
	return outcome{p.t, p.args, p.command.ProcessState.ExitCode(), p.stdout.String(), p.stderr.String()}
}

// outcome is how a command ended. The status is -1 if a signal killed it.
type outcome struct {
	t              *testing.T
	args           []string
	status         int
	stdout, stderr string
}

func (o outcome) String() string {
	return "benchmatrix " + strings.Join(o.args, " ") + ": exit " + strconv.Itoa(o.status) +
		"\n--- stdout\n" + o.stdout + "--- stderr\n" + o.stderr
}

// wantStatus ends the test on any other exit status.
func (o outcome) wantStatus(status int) outcome {
	o.t.Helper()
	if o.status != status {
		o.t.Fatalf("want exit %d from %s", status, o)
	}
	return o
}

func (o outcome) wantStdout(parts ...string) outcome {
	o.t.Helper()
	wantText(o.t, "stdout", o.stdout, parts...)
	return o
}

func (o outcome) wantStderr(parts ...string) outcome {
	o.t.Helper()
	wantText(o.t, "stderr", o.stderr, parts...)
	return o
}

// rows reads the output of --format csv.
func (o outcome) rows() []row {
	o.t.Helper()
	return parseCSV(o.t, o.stdout)
}

// row is one line of a CSV table. Asking for a column that it lacks ends the test.
type row struct {
	t      *testing.T
	values map[string]string
}

func parseCSV(t *testing.T, text string) []row {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil || len(records) == 0 {
		t.Fatalf("not a CSV table (%v):\n%s", err, text)
	}
	var rows []row
	for _, record := range records[1:] {
		values := map[string]string{}
		for i, name := range records[0] {
			values[name] = record[i]
		}
		rows = append(rows, row{t, values})
	}
	return rows
}

func (r row) text(column string) string {
	r.t.Helper()
	value, found := r.values[column]
	if !found {
		r.t.Fatalf("no column %q in %v", column, r.values)
	}
	return value
}

func (r row) number(column string) float64 {
	r.t.Helper()
	value, err := strconv.ParseFloat(r.text(column), 64)
	if err != nil {
		r.t.Fatalf("%s is not a number in %v", column, r.values)
	}
	return value
}

func (r row) count(column string) int {
	r.t.Helper()
	return int(r.number(column))
}

// want checks COLUMN=VALUE pairs.
func (r row) want(pairs ...string) row {
	r.t.Helper()
	for _, pair := range pairs {
		if !r.matches(pair) {
			r.t.Errorf("want %s in %v", pair, r.values)
		}
	}
	return r
}

func (r row) wantNote(parts ...string) row {
	r.t.Helper()
	wantText(r.t, "the note", r.text("note"), parts...)
	return r
}

func (r row) matches(pairs ...string) bool {
	r.t.Helper()
	for _, pair := range pairs {
		column, want, _ := strings.Cut(pair, "=")
		got := r.text(column)
		if column == "cause" {
			got = r.causes(want)
		}
		if got != want {
			return false
		}
	}
	return true
}

// causes returns the cause column. Other tests may starve or pause any test's client,
// so those causes are left out unless they are wanted.
func (r row) causes(wanted string) string {
	r.t.Helper()
	return strings.Join(slices.DeleteFunc(strings.Fields(r.text("cause")), func(cause string) bool {
		starved := cause == "client_cpu" && strings.Contains(r.text("note"), "waited for a core")
		return (starved || cause == "client_paused") && !strings.Contains(wanted, cause)
	}), " ")
}

// findRow returns the one row that has these COLUMN=VALUE pairs.
func findRow(t *testing.T, rows []row, pairs ...string) row {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !r.matches(pairs...) })
	if len(found) != 1 {
		t.Fatalf("%d of %d rows have %v, want one", len(found), len(rows), pairs)
	}
	return found[0]
}

func wantText(t *testing.T, name, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q:\n%s", name, part, text)
		}
	}
}

// repositoryFile returns the absolute path of a file such as "examples/full.hcl".
func repositoryFile(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("..", name))
	must(t, err)
	return path
}

// sharedBuffer can be read while a process writes to it.
type sharedBuffer struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (b *sharedBuffer) Write(data []byte) (int, error) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.Write(data)
}

func (b *sharedBuffer) String() string {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.buffer.String()
}
