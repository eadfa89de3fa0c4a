package e2e

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"benchmatrix/internal/testbed"
)

// logged runs a server, and notes its start, its process and its end. It can be slow
// to start, so that what does not wait for it fails.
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
	// This looks as if each side could have its own.
	byFixedPortAndFolder = "locals {\nlisten = \"ADDRESS\"\npass = \"ADDRESS; root ${servers.fpm.dir}\"\n}\n"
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
				m.env = []string{"TMPDIR=" + long}
			}
			m.run("run", "bench.hcl", "--out", "out", "--var", "delay=0.3").wantStatus(0)
			once := []string{"start fpm", "start nginx", "stop nginx", "start nginx", "stop nginx", "stop fpm"}
			m.wantLines("order", slices.Concat(once, once)...)
			if m.wantOnly200(); len(m.lines("access.log")) != 40 {
				t.Errorf("nginx logged %d requests, want 40", len(m.lines("access.log")))
			}
			wantText(t, "run.json", m.read("out/run.json"), "fpm fpm.conf", "nginx nginx.conf", "backend php-fpm open_files", "backend php-fpm backlog", "nginx open_files")
			m.wantNothingLeft()
		})
	}
}

func (m managing) startPHP(args ...string) *process {
	return m.start(append([]string{"run", "bench.hcl", "--out", "out"}, args...)...).until("load", func() bool { return len(m.lines("access.log")) > 0 })
}

func TestAStackStopsInReverseAndNeverOutlivesTheRun(t *testing.T) {
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		t.Run(signal.String(), func(t *testing.T) {
			m := managingPHP(t, bySocket, "1", "1", "duration = \"1m\"\nrate = 50")
			m.startPHP().signal(signal).wait().wantStatus(status)
			if signal == syscall.SIGKILL {
				eventually(t, "all to end", func() bool { return len(m.leftovers()) == 0 })
			} else {
				m.wantLines("order", "start fpm", "start nginx", "stop nginx", "stop fpm")
			}
			m.wantNothingLeft()
		})
	}
}

func TestABackendThatDiesFailsItsCellByName(t *testing.T) {
	m := managingPHP(t, byPort, "1", "1", "duration = [\"2s\", \"200ms\"]\nrate = 50\nmax_error_pct = 100")
	run := m.startPHP()
	master, err := strconv.Atoi(m.lines("fpm.pid")[0])
	must(t, err)
	must(t, syscall.Kill(master, syscall.SIGKILL))
	run.wait().wantStatus(1)
	rows := m.results("out")
	rows[0].want("status=failed", "cause=server_down").wantNote(`server "fpm" exited`)
	rows[1].want("status=ok", "ok="+rows[1].text("sent"))
	m.wantLines("order", "start fpm", "start nginx", "stop nginx", "start fpm", "start nginx", "stop nginx", "stop fpm")
	m.wantNothingLeft()
}

func TestAServerThatWillNotStartTakesItsBackendsDown(t *testing.T) {
	m := managingPHP(t, bySocket, "1", "99", "requests = 2")
	m.run("run", "bench.hcl").wantStatus(3).wantStderr(`server "nginx" would not start`, "between 1 and 9")
	m.wantLines("order", "start fpm", "start nginx", "stop fpm")
	m.wantNothingLeft()
}

func TestEachSideHasItsOwnStack(t *testing.T) {
	for name, c := range map[string]struct{ joint, advice string }{
		"socket":                {bySocket, ""},
		"fixed port":            {byFixedPort, `the same address for server "fpm"`},
		"fixed port and folder": {byFixedPortAndFolder, "would not start beside"},
	} {
		t.Run(name, func(t *testing.T) {
			m := managingPHP(t, c.joint+`variable "children" { default = 3 }`, "var.children", "1", "duration = \"200ms\"\nrate = 200\nslice = \"40ms\"")
			o := m.run("run", "bench.hcl", "--against", "children=2", "--out", "out", "--budget", "1s").
				wantStdout("fpm.conf of server fpm", "pm.max_children = 2", "pm.max_children = 3").wantStderr(c.advice)
			rounds := findRow(t, m.results("out"), "axis.side=old").want("instance=fresh").count("repeats")
			instances, turns := m.wantOnly200(), slices.Compact(m.lines("access.log"))
			if isSliced := len(turns) > len(instances); len(instances) < 2*rounds || isSliced != (c.advice == "") {
				t.Errorf("%d rounds had %d turns on %q: %s", rounds, len(turns), instances, o)
			}
			m.wantNothingLeft()
		})
	}
}

func TestAResumeNoticesAChangedBackend(t *testing.T) {
	m := managingPHP(t, bySocket, `env("CHILDREN")`, "1", "duration = \"1m\"\nrate = 50")
	m.workspace = m.withEnv("CHILDREN=1")
	m.startPHP().signal(syscall.SIGINT).wait().wantStatus(130)
	m.withEnv("CHILDREN=2").run("run", "bench.hcl", "--out", "out", "--resume").wantStatus(2).wantStderr("server fpm's fpm.conf")
}

func TestServersThatDependOnNothingKeepRunning(t *testing.T) {
	m := managingPHP(t, bySocket, "1", "1", "axis \"n\" { values = [1, 2] }\nrequests = 2")
	m.write("bench.hcl", strings.Replace(m.read("bench.hcl"), `["fpm", "nginx"]`, `["worker", "log", "fpm", "other", "nginx"]`, 1)+`
server "worker" {
  command       = ["./logged", "worker", "0", "sleep", "600"]
  ready_timeout = "300ms"
}
server "log" { error_log = "order" }
server "other" {
  files   = { "fpm.conf" = "[global]\nerror_log=${server.dir}/log\n[www]\nlisten=127.0.0.1:${server.port}\npm=static\npm.max_children=${axis.n}" }
  command = ["./logged", "other", "0", "`+testbed.NeedPHPFPM(t)+`", "-n", "-F", "-R", "-y", "${server.dir}/fpm.conf"]
}`)
	m.run("run", "bench.hcl", "--out", "out").wantStatus(0).wantStderr(`Server "worker" was not seen to listen within 300`)
	m.wantLines("order", "start worker", "start fpm", "start other", "start nginx", "stop other", "start other", "stop nginx", "stop other", "stop fpm", "stop worker")
	m.wantOnly200()
}

func TestASocketForRootAloneIsExplained(t *testing.T) {
	testbed.NeedRoot(t)
	m := managingPHP(t, bySocket, "1", "1", "requests = 2")
	m.write("bench.hcl", strings.Replace(m.read("bench.hcl"), "listen.mode = 0666", "", 1))
	m.run("run", "bench.hcl", "--out", "out").wantStatus(1).wantStderr(`Only root can connect to "fpm.sock" of server "fpm"`)
}
