package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httputil"
	"os"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
)

const secretsEverywhere = `
variable "level" { default = 1 }
locals { secret = SOURCE }
target "echo" {
  urls        = ["/${local.secret}", "/${var.level}?q=${urlencode(local.secret)}"]
  method      = local.secret
  headers     = { (local.secret) = var.level, Authorization = "Basic ${base64encode("ab:${local.secret}")}" }
  body        = jsonencode({ a = local.secret })
  expect_body = "${local.secret}!"
}
target "host" {
  url        = "http://${local.secret}.test/"
  connect_to = "127.0.0.1:DEAD"
}
target "proxy" { proxy = "http://${local.secret}@127.0.0.1:DEAD" }
target "name" {
  url = "SECURE"
  tls {
    ca_file     = "AUTHORITY"
    server_name = local.secret
  }
}
server "echo" {
  command = ["sh", "-c", "cat ${server.dir}/conf; echo $0 | tr a-z A-Z; echo x$0 | base64; exit ${var.level}", local.secret]
  files   = { conf = "key ${upper(local.secret)} ${var.level}\n" }
  ready   = "http://127.0.0.1:DEAD/${local.secret}"
}
matrix "requests" {
  requests    = 4
  concurrency = 1
  cooldown    = "0s"
}
matrix "server" {
  targets     = ["host"]
  requests    = 1
  concurrency = 1
  server      = "echo"
}
matrix "hook" {
  targets     = ["echo"]
  requests    = 1
  concurrency = 1
  before_cell = ["sh", "-xc", "false ${local.secret} ${var.level}"]
}
`

func TestASecretIsHiddenInEveryPartOfARequestAndAServer(t *testing.T) {
	t.Parallel()
	const secret = "Hush-Hush7"
	server := startRecorder(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		all, _ := httputil.DumpRequest(r, true)
		w.Header().Set("Server", r.Method+r.RequestURI+r.Header.Get("Authorization"))
		w.Header().Set("Location", strings.ToLower(r.RequestURI))
		w.WriteHeader(http.StatusFound)
		_, _ = w.Write(all)
	})
	secure := testbed.StartNginx(t, testbed.NginxOptions{TLS: true})
	for source, declaration := range map[string]string{`env("VALUE")`: "", "var.hidden": "variable \"hidden\" { sensitive = true }"} {
		text := strings.NewReplacer("SOURCE", source, "DEAD", fmt.Sprint(testbed.FreePort(t)), "SECURE", secure.TLSURL, "AUTHORITY", secure.Certificates.CAFile).Replace(secretsEverywhere)
		w := newWorkspace(t, files{"bench.hcl": text + declaration}).withEnv("VALUE="+secret, "BENCHMATRIX_VAR_hidden="+secret)
		shown := map[string]string{}
		for _, line := range []string{"plan", "plan --against level=2", "run --out out", "run --quiet --only matrix=requests --out nightly"} {
			o := w.run(append(strings.Fields(line), "bench.hcl", "--base-url", server.URL)...)
			shown[line] = o.stdout + o.stderr
		}
		wantText(t, "the differences", shown["plan --against level=2"], "exit 2' (sensitive)")
		wantText(t, "the run", shown["run --out out"], "(sensitive)", "302")
		wantText(t, "the mail", shown["run --quiet --only matrix=requests --out nightly"], "302")
		entries, err := os.ReadDir(w.path("out"))
		must(t, err)
		for _, entry := range entries {
			shown[entry.Name()] = w.read("out/" + entry.Name())
		}
		for name, text := range shown {
			for line := range strings.Lines(text) {
				if strings.Contains(strings.ToLower(line), "hush") || strings.Contains(line, base64.StdEncoding.EncodeToString([]byte(secret[:9]))) ||
					strings.Contains(line, base64.StdEncoding.EncodeToString([]byte(secret[2:8]))) {
					t.Errorf("%s is in %s: %s", source, name, line)
				}
			}
		}
	}
}
