package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
)

// logged runs a server, and notes its start, its process and its end. It is slow to
// start, so that what does not wait for it fails.
const logged = `#!/bin/sh
name=$1 delay=$2; shift 2
echo "start $name" >>order
sleep "$delay"
trap 'wait; echo "stop $name" >>order; exit' TERM
"$@" &
echo $! >"$name.pid"
wait $!
`

// phpStack has nginx before php-fpm. The locals listen and pass join them, and children and level are their settings.
const phpStack = `
base_url = "http://127.0.0.1:${server.port}"
target "page" {}
server "fpm" {
  files = {
    "fpm.conf" = <<-EOT
      [global]
      error_log = ${server.dir}/fpm.log
      [www]
      listen = ${local.listen}
      listen.mode = 0666
      pm = static
      pm.max_children = ${local.children}
    EOT
  }
  command   = ["./logged", "fpm", var.delay, "FPM", "-n", "-F", "-R", "-y", "${server.dir}/fpm.conf"]
  error_log = "${server.dir}/fpm.log"
}
server "nginx" {
  files   = { "nginx.conf" = templatefile("nginx.tpl", { port = server.port, pass = local.pass, level = local.level }) }
  command = ["./logged", "nginx", "0", "NGINX", "-p", server.dir, "-e", "error.log", "-c", "nginx.conf", "-g", "daemon off;"]
}
variable "delay" { default = 0 }
`

const phpNginx = `pid nginx.pid;
error_log error.log;
events {}
http {
  %{for kind in ["client_body", "fastcgi", "proxy", "scgi", "uwsgi"]}${kind}_temp_path ${kind};%{endfor}
  log_format short "$status $server_port $upstream_addr";
  access_log HERE/access.log short;
  gzip_comp_level ${level};
  server {
    listen 127.0.0.1:${port};
    location / {
      fastcgi_param SCRIPT_FILENAME HERE/page.php;
      fastcgi_param REQUEST_METHOD GET;
      fastcgi_pass ${pass};
    }
  }
}
`

// The ways in which nginx reaches php-fpm.
const (
	bySocket    = "locals {\nlisten = \"${servers.fpm.dir}/fpm.sock\"\npass = \"unix:${local.listen}\"\n}\n"
	byPort      = "locals {\nlisten = \"127.0.0.1:${server.port}\"\npass = \"127.0.0.1:${servers.fpm.port}\"\n}\n"
	byFixedPort = "locals {\nlisten = \"ADDRESS\"\npass = \"ADDRESS\"\n}\n"
)

// managingPHP takes the locals that join the servers, the expressions for their settings, and the rest of the matrix.
func managingPHP(t *testing.T, joint, children, level, inMatrix string) managing {
	t.Helper()
	programs := strings.NewReplacer(`"FPM"`, strconv.Quote(testbed.NeedPHPFPM(t)), `"NGINX"`, strconv.Quote(testbed.Need(t, "nginx")))
	m := newManaging(t, programs.Replace(phpStack)+joint+fmt.Sprintf(`
locals {
  children = %s
  level    = %s
}
matrix "m" {
  server      = ["fpm", "nginx"]
  cooldown    = "0s"
  concurrency = 2
  %s
}`, children, level, inMatrix))
	_, withoutFixedBase, _ := strings.Cut(m.read("bench.hcl"), "\n")
	m.write("bench.hcl", withoutFixedBase)
	m.write("nginx.tpl", strings.ReplaceAll(phpNginx, "HERE", m.dir))
	m.write("page.php", "<?php echo 'hello';")
	m.write("logged", logged)
	must(t, os.Chmod(m.path("logged"), 0o755))
	return m
}

// wantOnly200 returns the distinct lines of nginx's log, each with a pair of instances.
func (m managing) wantOnly200() []string {
	m.t.Helper()
	pairs := slices.Compact(slices.Sorted(slices.Values(m.lines("access.log"))))
	if len(pairs) == 0 || slices.ContainsFunc(pairs, func(line string) bool { return !strings.HasPrefix(line, "200 ") }) {
		m.t.Errorf("nginx logged %q", pairs)
	}
	return pairs
}

func TestOnlyWhatChangedRestartsWithItsDependents(t *testing.T) {
	for name, joint := range map[string]string{"socket": bySocket, "port": byPort, "fixed port": byFixedPort} {
		t.Run(name, func(t *testing.T) {
			m := managingPHP(t, joint, "axis.children", "axis.level", `
  axis "children" { values = [1, 2] }
  axis "level" { values = [1, 2] }
  requests = 10`)
			// No socket's path would fit below this folder.
			long := m.path(strings.Repeat("x", 100))
			must(t, os.Mkdir(long, 0o755))
			if joint == bySocket {
				m.workspace = m.withEnv("TMPDIR=" + long)
			}
			m.run("run", "bench.hcl", "--out", "out", "--var", "delay=0.3").wantStatus(0)
			once := []string{"start fpm", "start nginx", "stop nginx", "start nginx", "stop nginx", "stop fpm"}
			m.wantLines("order", slices.Concat(once, once)...)
			if m.wantOnly200(); len(m.lines("access.log")) != 40 {
				t.Errorf("nginx logged %d requests, want 40", len(m.lines("access.log")))
			}
			wantText(t, "run.json", m.read("out/run.json"), "fpm fpm.conf", "nginx nginx.conf")
			m.wantNothingLeft()
		})
	}
}
