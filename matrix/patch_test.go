package matrix_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

func wantText(t *testing.T, want, got string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

const tunedStack = `
base_url = "http://127.0.0.1:${server.port}"
variable "key" {
  default   = "xyzzy-plugh"
  sensitive = true
}
target "a" {}
target "b" { url = "/b?size=${axis.size}" }
server "app" {
  command = ["app", server.port, "--size", axis.size]
  env     = { OPTIONS = "-Xmx${axis.size}m", SIGNED = "${axis.size}${upper(var.key)}", DB_PASSWORD = "hunter${axis.size}" }
  files   = { "my app.conf" = "key ${upper(var.key)}\n1\n2\n3\nsize ${axis.size}", extra = axis.size > 100 ? "more\n" : null }
}
server "web" {
  command = ["web"]
  files   = { "conf/web.conf" = "listen ${server.port}\nroot ${server.dir}\nsize ${axis.size}\npass ${servers.app.port}\n" }
}
matrix "m" {
  axis "size" { values = [64, 512] }
  server      = ["app", "web"]
  duration    = "1s"
  concurrency = [1, 2]
  tune { maximize = result.rps }
}`

func TestThePatchOfACandidateApplies(t *testing.T) {
	dir := t.TempDir()
	testbed.Must(t, os.WriteFile(filepath.Join(dir, "bench.hcl"), []byte(tunedStack), 0o644))
	plan, err := matrix.Load(filepath.Join(dir, "bench.hcl"), matrix.Options{})
	testbed.Must(t, err)
	winner, err := plan.Matrices[0].Candidate([]matrix.AxisValue{{Name: "size", Value: "512"}})
	testbed.Must(t, err)
	differences, patch := plan.Compare(plan.Matrices[0].Cells, winner)
	wantText(t, "{my app.conf of server app [{old 5 size 64} {new 5 size 512}] 0}", fmt.Sprint(differences[1]))
	comments, _, _ := strings.Cut(patch, "--- ")
	wantText(t, `# command of server app:
# - app server.port --size 64
# + app server.port --size 512
# env DB_PASSWORD of server app: changed, but not shown
# env OPTIONS of server app:
# - OPTIONS=-Xmx64m
# + OPTIONS=-Xmx512m
# env SIGNED of server app: changed, but not shown
# target b:
# - url http://127.0.0.1:server.port/b?size=64
# + url http://127.0.0.1:server.port/b?size=512
`, comments)
	if all := strings.ToLower(fmt.Sprint(differences, patch)); strings.Contains(all, "xyzzy") || strings.Contains(all, "hunter") {
		t.Errorf("a secret is in %s", all)
	}

	rendered := func(size string) map[string]string {
		return map[string]string{
			"app/my app.conf":   "key XYZZY-PLUGH\n1\n2\n3\nsize " + size,
			"web/conf/web.conf": "listen server.port\nroot server.dir\nsize " + size + "\npass servers.app.port\n",
		}
	}
	for name, text := range rendered("64") {
		testbed.Must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(name)), 0o755))
		testbed.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	command := exec.Command(testbed.Need(t, "patch"), "-p1", "-F0", "-d", dir)
	command.Stdin = strings.NewReader(patch)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s\n%s", err, output, patch)
	}
	want := rendered("512")
	want["app/extra"] = "more\n"
	for name, text := range want {
		got, _ := os.ReadFile(filepath.Join(dir, name))
		wantText(t, text, string(got))
	}

	differences, patch = plan.Compare(winner, winner)
	wantText(t, "[]", fmt.Sprint(differences)+patch)
}
