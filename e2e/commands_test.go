package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"benchmatrix/internal/testbed"
)

func TestHelpVersionAndCompletion(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, nil)
	commands := []string{"init", "plan", "run", "fmt", "fixtures", "serve"}
	w.run("--help").wantStatus(0).wantStdout(commands...).wantStdout("Exit status")
	for _, command := range commands {
		w.run(command, "--help").wantStatus(0).wantStdout("Examples:", "benchmatrix "+command)
	}
	if version := w.run("--version").wantStatus(0); !regexp.MustCompile(`^benchmatrix \S+\n$`).MatchString(version.stdout) {
		t.Error(version)
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		w.run("completion", shell).wantStatus(0).wantStdout("__complete")
	}
	w.run("completion", "tcsh").wantStatus(2).wantStderr("tcsh")
	w.run("__complete", "run", "bench.hcl", "--format", "").wantStatus(0).wantStdout("markdown\n")
	w.run("__complete", "plan", "bench.hcl", "--only", "").wantStatus(0).wantStdout("concurrency=\n")
	w.run("plna").wantStatus(2).wantStderr("plna", "plan")
}

func TestMistakesExitBeforeAnyLoad(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	w := benchWorkspace(t, server.URL, threeCells)
	w.write("typo.hcl", w.read("bench.hcl")+"\nmatrix \"late\" {\n  requests = 1\n  concurency = 1\n}\n")
	w.write("ca.hcl", w.read("bench.hcl")+"\ntarget \"z\" {\n  url = \"https://127.0.0.1:1/\"\n  tls { ca_file = \"bench.hcl\" }\n}\n")
	for arguments, says := range map[string]string{
		"":                                 "FILE",
		"absent.hcl":                       "absent.hcl",
		"typo.hcl":                         "concurrency",
		"ca.hcl":                           "ca_file",
		"bench.hcl more.hcl":               "more.hcl",
		"bench.hcl --fromat csv":           "--fromat",
		"bench.hcl --format xml":           "xml",
		"bench.hcl --var m=1":              `"m"`,
		"bench.hcl --var n=0":              "requests",
		"bench.hcl --var-file absent":      "absent",
		"bench.hcl --only target=z":        "target",
		"bench.hcl --only colour=red":      "colour",
		"bench.hcl --base-url ftp://[::1]": "http",
	} {
		for _, command := range []string{"plan", "run"} {
			if refusal := w.run(strings.Fields(command + " " + arguments)...).wantStatus(2).wantStderr(says); refusal.stdout != "" {
				t.Errorf("it wrote to stdout: %s", refusal)
			}
		}
	}
	w.run("run", "bench.hcl", "--out", "bench.hcl").wantStatus(2).wantStderr("not a folder")
	if server.connections.Load() > 0 || w.exists("results") {
		t.Error("a mistake made a connection or a folder")
	}
}

func TestPlanAcceptsEveryExample(t *testing.T) {
	t.Parallel()
	testbed.NeedFiles(t, 10_100)
	examples, err := filepath.Glob(repositoryFile(t, "examples/*.hcl"))
	must(t, err)
	w := newWorkspace(t, nil)
	for _, example := range examples {
		w.run("plan", example).wantStatus(0)
	}
	w.run(append([]string{"fmt", "--check"}, examples...)...).wantStatus(0)
	w.run("plan", repositoryFile(t, "examples/full.hcl")).wantStatus(0).wantStdout("90 cells", "996,357 requests")
}

func TestPlanTouchesNothing(t *testing.T) {
	t.Parallel()
	server := startRecorder(t, nil)
	w := benchWorkspace(t, server.URL, threeCells)
	for _, url := range []string{server.URL, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)} {
		wantStatuses(t, w.run("plan", "bench.hcl", "--base-url", url, "--format", "csv").wantStatus(0).rows(), "pending pending pending")
	}
	if entries, _ := os.ReadDir(w.dir); len(entries) != 1 {
		t.Errorf("plan left %v", entries)
	}
	// Connections are accepted in order, so any of plan's are counted before those of the run.
	w.measure(0, "--base-url", strings.Replace(server.URL, "127.0.0.1", "localhost", 1))
	if n := server.connections.Load(); n != 3 {
		t.Errorf("the server had %d connections, want the run's 3", n)
	}
}

func TestInitWritesAFileThatRuns(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, nil)
	w.run("init").wantStatus(0)
	w.run("plan", "bench.hcl").wantStatus(0).wantStdout("built-in")
	w.run("fmt", "--check", "bench.hcl").wantStatus(0)
	starter := w.read("bench.hcl")
	server := startRecorder(t, nil)
	w.run("init", server.URL).wantStatus(2).wantStderr("never overwrites")
	if w.read("bench.hcl") != starter {
		t.Error("init overwrote bench.hcl")
	}

	w = newWorkspace(t, nil)
	w.run("init", server.URL+"/page.html").wantStatus(0)
	w.start("run", "bench.hcl").until("the first request", func() bool { return server.count("/page.html") > 0 }).
		signal(syscall.SIGINT).wait().wantStatus(130)
}

func TestFmt(t *testing.T) {
	t.Parallel()
	const untidy, tidy = "target \"a\" {\nsize=1 # bytes\n}\n", "target \"a\" {\n  size = 1 # bytes\n}\n"
	w := newWorkspace(t, files{"a.hcl": untidy, "broken.hcl": "target {"})
	must(t, os.Chmod(w.path("a.hcl"), 0o600))
	must(t, os.Symlink("a.hcl", w.path("link.hcl")))
	w.run("fmt", "--check", "a.hcl").wantStatus(1).wantStdout("a.hcl")
	w.run("fmt", "a.hcl", "broken.hcl").wantStatus(2).wantStderr("broken.hcl")
	if w.read("a.hcl") != untidy {
		t.Fatal("a.hcl has changed")
	}
	w.run("fmt", "link.hcl").wantStatus(0)
	info, err := os.Stat(w.path("a.hcl"))
	must(t, err)
	if w.read("a.hcl") != tidy || info.Mode() != 0o600 {
		t.Errorf("a.hcl has mode %s and the text %q", info.Mode(), w.read("a.hcl"))
	}
	w.run("fmt", "--check", "a.hcl").wantStatus(0)
}

const sizedPage = `
	target "page" {
	  url  = "/docs/a page.html?v=1"
	  size = "2 KiB"
	}
	matrix "m" {
	  requests    = 5
	  concurrency = 1
	}`

func TestServeAnswersWithWhatFixturesWrites(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"bench.hcl": sizedPage, "site/docs/a page.html": "somebody's own"})
	w.run("fixtures", "bench.hcl", "www").wantStatus(0)
	w.run("fixtures", "bench.hcl", "www").wantStatus(0)
	w.run("fixtures", "bench.hcl", "site").wantStatus(2).wantStderr("a page.html")
	if w.read("site/docs/a page.html") != "somebody's own" {
		t.Error("fixtures replaced a file that is not its own")
	}

	serve := w.start("serve", "bench.hcl", "--listen", "127.0.0.1:0").untilStderr("\n")
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(serve.stderr.String())
	reply, err := http.Get("http://" + address + "/docs/a%20page.html?v=1")
	must(t, err)
	defer reply.Body.Close()
	body, err := io.ReadAll(reply.Body)
	must(t, err)
	if len(body) != 2048 || string(body) != w.read("www/docs/a page.html") {
		t.Errorf("it serves %d bytes that are not the fixture", len(body))
	}
	w.measure(0, "--base-url", "http://"+address)[0].want("bytes=10240")
	w.run("serve", "bench.hcl", "--listen", address).wantStatus(3).wantStderr("in use")
	for _, malformed := range []string{"8080", "127.0.0.1:99999", ""} {
		w.run("serve", "bench.hcl", "--listen", malformed).wantStatus(2).wantStderr("--listen")
	}
	serve.signal(syscall.SIGTERM).wait().wantStatus(0)
}
