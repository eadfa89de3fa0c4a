package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
)

// saveOutput runs another load generator, and returns all that it prints.
func saveOutput(w workspace, program string, args ...string) string {
	w.t.Helper()
	command := exec.Command(testbed.Need(w.t, program), args...)
	command.Dir = w.dir
	text, err := command.CombinedOutput()
	if err != nil {
		w.t.Fatalf("%s: %v\n%s", command, err, text)
	}
	return string(text)
}

func TestImportOfTheRealTools(t *testing.T) {
	t.Parallel()
	nginx := testbed.StartNginx(t, testbed.NginxOptions{Files: map[string]int64{"/small": 1500}})
	w := newWorkspace(t, nil)
	ab := func(path string) string { return saveOutput(w, "ab", "-n", "40", "-c", "4", nginx.URL+path) }
	w.write("notes.md", ab("/small")+ab("/missing")+saveOutput(w, "hey", "-n", "30", "-c", "3", nginx.URL+"/small")+ab("/small"))
	served := nginx.AccessLog(t, 150)
	w.write("wrk.txt", saveOutput(w, "wrk", "-t1", "-c1", "-d1", strings.Replace(nginx.URL, "//", "//me:hunter2@", 1)+"/small"))

	imported := w.run("import", "notes.md", "wrk.txt", "--concurrency", "3", "--label", "old", "--format", "csv").wantStatus(0)
	rows := imported.wantStderr("5 runs as 4 cells").rows()
	good := findRow(t, rows, "matrix=ab", "target=/small").want("status=ok", "repeats=2", "ok=80", "bytes=120000")
	pages := findRow(t, rows, "target=/missing").want("status=failed", "cause=error_responses", "bad_status=40", "rps=0", "p50_ms=")
	hey := findRow(t, rows, "matrix=hey").want("status=ok", "concurrency=3", "bytes=45000")
	findRow(t, rows, "matrix=wrk").want("status=ok", "target=/small", "duration_s=1", "bytes=")
	if sent := good.count("sent") + pages.count("sent") + hey.count("sent"); sent != len(served) {
		t.Errorf("the rows have %d requests, and nginx logged %d", sent, len(served))
	}

	const latest = "results/notes/latest"
	if report := w.run("report", latest, "--format", "csv").wantStatus(0); report.stdout != imported.stdout || w.read(latest+"/results.csv") != imported.stdout {
		t.Errorf("report or results.csv differs from what import printed:\n%s", report)
	}
	stored, err := filepath.Glob(w.path(latest + "/*"))
	must(t, err)
	for _, path := range stored {
		if strings.Contains(w.read(path), "hunter2") {
			t.Errorf("%s holds the password", path)
		}
	}
	w.run("import", "wrk.txt", "--out", latest).wantStatus(2).wantStderr("never overwritten")

	piped := w
	piped.wrap = []string{"/bin/sh", "-c", `{ echo 'Requests per second: 1.00'; cat wrk.txt; } | "$@"`, "sh"}
	piped.run("import", "-", "--matrix", "m", "--target", "/small=small").wantStatus(0).wantStderr("stdin:1: ")
	findRow(t, w.results("results/stdin/latest"), "matrix=m", "target=small")
	wantText(t, "results.md", w.read("results/stdin/latest/results.md"), "left out")
}

func TestImportRefusesBadInput(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"empty.txt": "", "prose.txt": "It was fast.\n"})
	for args, want := range map[string]string{
		"empty.txt": "is empty", "prose.txt": "no output of ab", "absent.txt": "absent.txt", "prose.txt prose.txt": "twice",
		"prose.txt --target x": "PATH=NAME", "prose.txt --concurrency 0": "--concurrency", "prose.txt --format pdf": "pdf",
	} {
		w.run(strings.Fields("import " + args)...).wantStatus(2).wantStderr(want)
	}
	if w.exists("results") {
		t.Error("a refused import left a folder")
	}
}

func TestInitFromABSendsWhatABSends(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{
		"plain": {},
		"post":  {"-k", "-p", "body", "-T", "a/b", "-H", `X-Note: ${a} "b"`, "-H", "Host: site.test", "-C", "id=hunter2", "-A", "me:hunter2"},
		"tls":   {"-ki"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const requests = 12
			w := newWorkspace(t, files{"body": "a=1\r\n"}).withEnv("BENCHMATRIX_AUTH=me:hunter2", "BENCHMATRIX_COOKIE=id=hunter2")
			nginx := testbed.StartNginx(t, testbed.NginxOptions{
				TLS: true, NoH2: true,
				HTTP: `log_format whole '$status $scheme $request|$http_host|$http_accept|$http_connection|$http_cookie|` +
					`$http_authorization|$content_type|$content_length|$http_x_note';`,
				Server: `access_log ` + w.path("log") + ` whole; return 200 "fine";`,
			})
			url := nginx.URL
			if name == "tls" {
				url = nginx.TLSURL
			}
			args := slices.Concat([]string{"-n", strconv.Itoa(requests), "-c1"}, flags, []string{url + "/page?q=a%20b"})
			w.write("ab.txt", saveOutput(w, "ab", args...))
			w.run("import", "ab.txt", "--out", "old").wantStatus(0)
			w.run(append([]string{"init", "--", "ab"}, args...)...).wantStatus(0)
			w.run("fmt", "--check", "bench.hcl").wantStatus(0)
			w.run("run", "bench.hcl", "--out", "new").wantStatus(0)

			eventually(t, "nginx's log", func() bool { return strings.Count(w.read("log"), "\n") >= 2*requests })
			log := regexp.MustCompile(`(?i)keep-alive`).ReplaceAllString(w.read("log"), "keep-alive")
			if first, _, _ := strings.Cut(log, "\n"); log != strings.Repeat(first+"\n", 2*requests) {
				t.Errorf("ab and benchmatrix sent different requests:\n%s", log)
			}
			if strings.Contains(w.read("bench.hcl"), "hunter2") {
				t.Error("bench.hcl holds a credential")
			}
			// Which of the two was faster is up to chance.
			diff := w.run("diff", "old", "new", "--format", "csv")
			if diff.status > 1 {
				t.Fatalf("the cells do not match: %s", diff)
			}
			findRow(t, diff.rows(), "matrix=ab", "metric=rps").want("target=/page?q=a%20b")
		})
	}
}
