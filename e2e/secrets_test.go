package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"benchmatrix/internal/testbed"
)

func TestSecretsAreSentAndNeverShown(t *testing.T) {
	t.Parallel()
	const header, body, password, variable = "header-hush", "body-hush", "password-hush", "variable-hush"
	var complete atomic.Int64
	server := startRecorder(t, func(w http.ResponseWriter, r *http.Request, _ int) {
		gotBody, _ := io.ReadAll(r.Body)
		_, gotPassword, _ := r.BasicAuth()
		all := fmt.Sprint(r.Header.Get("X-Key"), " ", string(gotBody), " ", gotPassword, " ", r.URL.Query().Get("key"))
		if all == strings.Join([]string{header, body, password, variable}, " ") {
			complete.Add(1)
		}
		// A server may say anything back.
		w.Header().Set("Server", all)
		if r.URL.Path != "/good" {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	secure := testbed.StartNginx(t, testbed.NginxOptions{TLS: true})
	withUser := func(url string) string { return strings.Replace(url, "://", "://user:"+password+"@", 1) }
	w := newWorkspace(t, files{"bench.hcl": fmt.Sprintf(`
		variable "key" {
		  default   = ""
		  sensitive = true
		}
		variable "token" { default = "" }
		target "echo" {
		  urls    = ["/good?key=${var.key}", "/bad?key=${var.key}"]
		  method  = "POST"
		  headers = { X-Key = var.token }
		  body    = env("BODY")
		}
		target "dead" {
		  url   = "/?key=${var.key}"
		  proxy = %q
		}
		target "name" {
		  url = %q
		  tls {
		    ca_file     = %q
		    server_name = var.key
		  }
		}
		matrix "m" {
		  requests    = 20
		  concurrency = 1
		  cooldown    = "0s"
		  interval    = "1s"
		}`, withUser(fmt.Sprint("http://127.0.0.1:", testbed.FreePort(t))), secure.TLSURL, secure.Certificates.CAFile),
	}).withEnv("BODY=" + body)

	given := []string{"bench.hcl", "--base-url", withUser(server.URL), "--var", "key=" + variable, "--var", "token=" + header}
	shown := map[string]string{}
	for line, status := range map[string]int{"plan": 0, "run --out out": 1, "run --only target=none": 2} {
		o := w.run(append(strings.Fields(line), given...)...).wantStatus(status)
		shown[line] = o.stdout + o.stderr
	}
	if complete.Load() != 20 {
		t.Errorf("%d of 20 requests had all their secrets", complete.Load())
	}
	entries, err := os.ReadDir(w.path("out"))
	must(t, err)
	for _, entry := range entries {
		shown[entry.Name()] = w.read("out/" + entry.Name())
	}
	for name, text := range shown {
		for line := range strings.Lines(text) {
			if strings.Contains(line, "hush") || strings.Contains(line, base64.StdEncoding.EncodeToString([]byte("user:"+password))) {
				t.Errorf("a secret in %s: %s", name, line)
			}
		}
	}
}
