package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
)

// slowScript takes 40 ms and next to no CPU.
const slowScript = "/index.php?sleep=40"

// nginxBeforePHP starts php-fpm, and nginx before it.
func nginxBeforePHP(t *testing.T, options testbed.PHPFPMOptions) (*testbed.Nginx, *testbed.PHPFPM) {
	t.Helper()
	fpm := testbed.StartPHPFPM(t, options)
	return quietNginx(t, testbed.NginxOptions{Server: fpm.NginxLocations()}), fpm
}

// tierCPU returns the programs in tier_cpu_pct, and the figure of each.
func (r row) tierCPU() (tiers []string, pct map[string]float64) {
	r.t.Helper()
	pct = map[string]float64{}
	for word := range strings.FieldsSeq(r.text("tier_cpu_pct")) {
		tier, number, _ := strings.Cut(word, "=")
		value, err := strconv.ParseFloat(number, 64)
		must(r.t, err)
		tiers, pct[tier] = append(tiers, tier), value
	}
	return tiers, pct
}

func (r row) wantTiers(want ...string) row {
	r.t.Helper()
	if tiers, _ := r.tierCPU(); !slices.Equal(tiers, want) {
		r.t.Errorf("the tiers are %q, want %q: %v", tiers, want, r.values)
	}
	return r
}

// wantLimit checks the first cause and its tier, unless the machine was so busy that the client comes first.
func (r row) wantLimit(cause, tier string, note ...string) row {
	r.t.Helper()
	if first, _, _ := strings.Cut(r.text("cause"), " "); first != "client_paused" {
		r.want("tier=" + tier)
	}
	return r.wantRoot(cause, note...)
}

func (r row) wantNoAdvice(settings ...string) row {
	r.t.Helper()
	for _, setting := range settings {
		if strings.Contains(r.text("note"), setting) {
			r.t.Errorf("the note speaks of %s: %s", setting, r.text("note"))
		}
	}
	return r
}

func TestPHPFPMIsShortOfChildren(t *testing.T) {
	for name, options := range map[string]testbed.PHPFPMOptions{
		"on a socket file":     {},
		"on demand, IPv6":      {IPv6: true, Pool: "pm = ondemand"},
		"beside a larger pool": {TCP: true, Pool: "[other]\nlisten = " + filepath.Join(testbed.Dir(t), "other.sock") + "\npm = static\npm.max_children = 30"},
	} {
		t.Run(name, func(t *testing.T) {
			nginx, _ := nginxBeforePHP(t, options)
			diagnosed(t, oneCell{url: nginx.URL + slowScript, load: lasting("700ms", 20, true)}).
				wantLimit("server_workers", "php-fpm", "from nginx waited", "pool www", "pm.max_children (now 5)").wantTiers("nginx", "php-fpm").wantNoAdvice("backlog")
		})
	}
}

func TestAFullSocketFileIsPutDownToThePoolOrToTheBacklog(t *testing.T) {
	nginx, _ := nginxBeforePHP(t, testbed.PHPFPMOptions{Backlog: 8})
	diagnosed(t, oneCell{url: nginx.URL + slowScript, load: lasting("700ms", 30, true) + `think = "5ms"`}).
		wantLimit("server_workers", "php-fpm", "pm.max_children (now 5)", "queue of 8 was full", "502").wantNoAdvice("backlog")
	// This pool has a child for every connection, but they cannot all arrive at once.
	nginx, _ = nginxBeforePHP(t, testbed.PHPFPMOptions{Children: 60, Backlog: 1, Wrap: []string{"nice"}})
	diagnosed(t, oneCell{url: nginx.URL + slowScript, load: lasting("700ms", 50, true)}).
		wantLimit("listen_overflow", "php-fpm", "queue of 1 was full", "Raise listen.backlog").wantNoAdvice("max_children")
}

func TestTheDeepestOfThreeTiersThatLimitsIsNamed(t *testing.T) {
	nginx, _ := nginxBeforePHP(t, testbed.PHPFPMOptions{Children: 12})
	cell := func(options testbed.HAProxyOptions, concurrency int, stats bool) row {
		options.Upstream = nginx.Address
		proxy := testbed.StartHAProxy(t, options)
		defer proxy.Stop()
		p := oneCell{url: proxy.URL + slowScript, load: lasting("900ms", concurrency, true)}
		if stats {
			p.observe = fmt.Sprintf("status_url = %q", proxy.StatsURL)
		}
		return diagnosed(t, p).wantTiers("haproxy", "nginx", "php-fpm")
	}
	server, frontend := testbed.HAProxyOptions{Server: "maxconn 4"}, testbed.HAProxyOptions{Frontend: "maxconn 6\nbacklog 100"}
	cell(server, 30, false).wantLimit("server_workers", "haproxy", "passed on 4", "maxconn (now 4) on the server app/one")
	cell(server, 30, true).wantLimit("server_workers", "haproxy", "by its stats", "maxconn (now 4) on the server app/one")
	cell(frontend, 30, false).wantLimit("server_workers", "haproxy", "24 of 30 connections waited", "maxconn (now 6) in the frontend web")
	// Requests wait in haproxy too, but more of them at php-fpm would only wait there.
	cell(testbed.HAProxyOptions{Server: "maxconn 20"}, 40, true).wantLimit("server_workers", "php-fpm", "(now 12)").wantNoAdvice("maxconn")
	// Every limit is reached, and none keeps a request waiting.
	cell(testbed.HAProxyOptions{Server: "maxconn 12", Frontend: "maxconn 12"}, 12, true).wantLimit("", "")
	cell(testbed.HAProxyOptions{Server: "maxconn 12"}, 12, false).wantLimit("", "")
}

func TestHAProxyBehindNginx(t *testing.T) {
	app, _ := nginxBeforePHP(t, testbed.PHPFPMOptions{Children: 12})
	proxy := testbed.StartHAProxy(t, testbed.HAProxyOptions{Upstream: app.Address, Server: "maxconn 5"})
	nginx := quietNginx(t, testbed.NginxOptions{Server: "location / { proxy_pass " + proxy.URL + "; }"})
	diagnosed(t, oneCell{url: nginx.URL + slowScript, load: lasting("900ms", 30, true)}).
		wantLimit("server_workers", "haproxy", "maxconn (now 5)").wantTiers("nginx", "haproxy", "nginx", "php-fpm")
}

func TestApacheBehindNginx(t *testing.T) {
	apache := slowApache(t, testbed.ApacheOptions{Workers: 6})
	nginx := quietNginx(t, testbed.NginxOptions{Server: "location /slow { proxy_pass " + apache.URL + "; }"})
	diagnosed(t, oneCell{url: nginx.URL + "/slow", load: lasting("1500ms", 30, true)}).
		wantLimit("server_workers", "apache", "from nginx waited", "6 workers", "MaxRequestWorkers").wantNoAdvice("KeepAlive")
	diagnosed(t, oneCell{url: nginx.URL + "/slow", load: lasting("600ms", 4, true)}).wantLimit("", "")
}

func TestAnUnknownProgramBehindNginxGoesByItsName(t *testing.T) {
	// A process has the name of the file that was run.
	dir := testbed.Dir(t)
	must(t, os.Symlink(testbed.NeedPHPFPM(t), filepath.Join(dir, "my app")))
	nginx, _ := nginxBeforePHP(t, testbed.PHPFPMOptions{TCP: true, Wrap: []string{"/bin/sh", "-c", `shift; exec "$0" "$@"`, filepath.Join(dir, "my app")}})
	diagnosed(t, oneCell{url: nginx.URL + slowScript, load: lasting("700ms", 20, true)}).
		wantLimit("server_workers", "my_app", "5 workers", "Raise its number of workers")
}

func TestEveryTiersCPUCounts(t *testing.T) {
	const spinMS = 10
	nginx, _ := nginxBeforePHP(t, testbed.PHPFPMOptions{Wrap: onCore(t, true)})
	r := diagnosed(t, oneCell{url: fmt.Sprintf("%s/index.php?spin=%d", nginx.URL, spinMS), load: lasting("1s", 20, true)}).wantTiers("nginx", "php-fpm")
	// The script stops by its own CPU clock.
	if used := r.number("server_cpu_us"); used < 1000*spinMS || used > 1300*spinMS {
		t.Errorf("a script of %d ms counts as %v µs", spinMS, used)
	}
	_, pct := r.tierCPU()
	if pct["php-fpm"] < 5*pct["nginx"] || r.number("server_cpu_pct") != pct["php-fpm"] {
		t.Errorf("server_cpu_pct is not that of the busy tier: %v", r.values)
	}
	if r.wantNoAdvice("max_children"); pct["php-fpm"] > 90.5 {
		r.wantLimit("server_cpu", "php-fpm", "of its one core")
	}
}

func TestOneScriptThatStartsTwoTiers(t *testing.T) {
	nginx, fpm := nginxBeforePHP(t, testbed.PHPFPMOptions{})
	nginx.Stop()
	fpm.Stop()
	// php-fpm is then a child of nginx, as in many containers.
	script := `"$0" -F -R -n -y "$1/php-fpm.conf" & until [ -S "$1/fpm.sock" ]; do sleep 0.01; done; exec "$2" -p "$3" -e stderr -c "$3/nginx.conf"`
	testbed.Start(t, exec.Command("/bin/sh", "-c", script, testbed.NeedPHPFPM(t), fpm.Dir, testbed.Need(t, "nginx"), nginx.Dir))
	eventually(t, "nginx", func() bool { return strings.Count(nginx.Errors(t), "start worker process ") == 2 })
	// php-fpm leaves the script's process group, so it does not end with that.
	t.Cleanup(func() { must(t, exec.Command("/bin/sh", "-c", `kill "$(cat "$0")"`, fpm.PIDFile).Run()) })
	w := newWorkspace(t, files{"bench.hcl": oneCell{url: nginx.URL + "/index.php?spin=5&sleep=50", load: lasting("700ms", 20, true)}.text()})
	w.run("run", "bench.hcl", "--out", "out").wantStatus(0)
	r := w.results("out")[0].wantLimit("server_workers", "php-fpm").wantTiers("nginx", "php-fpm")
	if _, pct := r.tierCPU(); r.number("server_cpu_us") > 7000 || pct["nginx"] > pct["php-fpm"]/2 {
		t.Errorf("php-fpm counts twice: %v", r.values)
	}
	// The table alone has all that the view needs.
	w.write("copy.csv", w.read("out/results.csv"))
	w.run("report", "copy.csv", "--view", "detail").wantStdout("CPU of each tier: ", "% nginx, ", "% php-fpm", "Limiting tier: php-fpm")
	w.run("report", "copy.csv", "--format", "csv").rows()[0].want("tier=php-fpm", "tier_cpu_pct="+r.text("tier_cpu_pct"))
}

func TestShortLivedConnectionsAreFollowed(t *testing.T) {
	backend := testbed.StartNginx(t, testbed.NginxOptions{Files: smallPage, Unix: true, NoAccessLog: true})
	for _, upstream := range []string{backend.Address, "unix:" + backend.Socket + ":"} {
		nginx := quietNginx(t, testbed.NginxOptions{Server: "location / { proxy_pass http://" + upstream + "; } location /own { return 200; }"})
		diagnosed(t, oneCell{url: nginx.URL + "/page", load: lasting("500ms", 2, true) + "rate = 200"}).wantTiers("nginx", "nginx")
		// The same server is no tier for requests that do not go there.
		diagnosed(t, oneCell{url: nginx.URL + "/own", load: lasting("500ms", 2, true) + "rate = 200"}).want("tier_cpu_pct=")
	}
}

func TestABackendThatOthersLoadIsNotBlamed(t *testing.T) {
	fpm := testbed.StartPHPFPM(t, testbed.PHPFPMOptions{TCP: true})
	busy := quietNginx(t, testbed.NginxOptions{Server: fpm.NginxLocations()})
	testbed.Start(t, exec.Command(testbed.Need(t, "wrk"), "-t1", "-c20", "-d10s", busy.URL+slowScript))
	// This haproxy checks the health of the overloaded site, and logs each request to a daemon that accepts nothing.
	logs, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer logs.Close()
	own, _ := nginxBeforePHP(t, testbed.PHPFPMOptions{Children: 10})
	proxy := testbed.StartHAProxy(t, testbed.HAProxyOptions{
		Upstream: own.Address,
		Frontend: fmt.Sprintf("log ring@logs local0\noption httplog\nring logs\nserver daemon %s\n"+
			"backend other\noption httpchk GET %s\ntimeout check 2s\nserver busy %s check inter 200ms", logs.Addr(), slowScript, busy.Address),
	})
	r := diagnosed(t, oneCell{url: proxy.URL + slowScript, load: lasting("1s", 8, true)}).wantLimit("", "")
	if _, pct := r.tierCPU(); len(pct) != 3 {
		t.Errorf("want only haproxy, nginx and php-fpm: %s", r.text("tier_cpu_pct"))
	}
}

func TestAStackThroughSSH(t *testing.T) {
	far := startRemoteHost(t)
	fpm := testbed.StartPHPFPM(t, testbed.PHPFPMOptions{Wrap: far.enter()})
	nginx := quietNginx(t, testbed.NginxOptions{Wrap: far.enter(), Server: fpm.NginxLocations()})
	testbed.StartHAProxy(t, testbed.HAProxyOptions{Wrap: far.enter(), Upstream: nginx.Address, Frontend: "bind " + remoteAddress + ":80"})
	load := "duration = \"1500ms\"\nconcurrency = [4, 30]"
	rows, _ := far.client.diagnose(oneCell{url: "http://" + remoteAddress + slowScript, load: load, observe: `ssh = "far"`})
	findRow(t, rows, "concurrency=4").wantLimit("", "")
	findRow(t, rows, "concurrency=30").wantLimit("server_workers", "php-fpm", "pm.max_children (now 5)").wantTiers("haproxy", "nginx", "php-fpm")

	// Without ssh, the two status pages are all there is.
	limited := testbed.HAProxyOptions{Wrap: far.enter(), Upstream: nginx.Address, Server: "maxconn 3", Frontend: "bind " + remoteAddress + ":81\nstats enable\nstats uri /haproxy?stats"}
	testbed.StartHAProxy(t, limited)
	for site, want := range map[string][]string{":80/fpm-status": {"php-fpm", "pm.max_children of 5"}, ":81/haproxy?stats": {"haproxy", "maxconn (now 3)"}} {
		port, _, _ := strings.Cut(site, "/")
		p := oneCell{url: "http://" + remoteAddress + port + slowScript, load: lasting("1s", 20, true), observe: fmt.Sprintf("status_url = %q", "http://"+remoteAddress+site)}
		rows, _ = far.client.diagnose(p)
		rows[0].wantLimit("server_workers", want[0], want[1]).want("tier_cpu_pct=")
	}
}

func TestAnOrdinaryUserFollowsAnotherUsersStack(t *testing.T) {
	w := newWorkspace(t, nil)
	w.wrap = asUser(t, "65533")
	must(t, os.Chmod(w.dir, 0o777))
	// As on Debian, both masters are root's and all workers have one user.
	id := ownUser()
	fpm := testbed.StartPHPFPM(t, testbed.PHPFPMOptions{Pool: fmt.Sprintf("user = %s\ngroup = %[1]s", id)})
	handOver := []string{"/bin/sh", "-c", `for word do case $word in *.conf) chown -R "$0" "${word%/*}";; esac; done; exec "$@"`, id}
	apache := slowApache(t, testbed.ApacheOptions{Workers: 6})
	nginx := quietNginx(t, testbed.NginxOptions{
		Wrap: slices.Concat(handOver, asUser(t, id)), Server: fpm.NginxLocations() + "location /slow { proxy_pass " + apache.URL + "; }",
	})
	observe := fmt.Sprintf("pid_file = %q", nginx.PIDFile)
	rows, _ := w.diagnose(oneCell{url: nginx.URL + slowScript, load: lasting("700ms", 20, true), observe: observe})
	rows[0].wantLimit("server_workers", "php-fpm", "pm.max_children (now 5)").wantTiers("nginx", "php-fpm")

	// Other tests may have an Apache of the same user, which leaves open whose the listener is.
	rows, _ = w.diagnose(oneCell{url: nginx.URL + "/slow", load: lasting("500ms", 20, true), observe: observe})
	rows[0].wantNote("14 connections from nginx waited")

	// The connections to Apache could be those of any busy process of that user.
	busy := append(asUser(t, id), "sh", "-c", "while sleep 0.01; do :; done")
	testbed.Start(t, exec.Command(busy[0], busy[1:]...))
	rows, result := w.diagnose(oneCell{url: nginx.URL + "/slow", load: lasting("500ms", 20, true), observe: observe})
	rows[0].wantLimit("", "").want("tier_cpu_pct=")
	result.wantStderr("connections of nginx cannot be read by this user", "pid_file in a server block before the front server's")
	w.write("bench.hcl", fmt.Sprintf("server \"apache\" { pid_file = %q }\nserver \"nginx\" { %s }\n", apache.PIDFile, observe)+
		oneCell{url: nginx.URL + "/slow", load: lasting("1500ms", 20, true) + `server = ["apache", "nginx"]`}.text())
	w.run("run", "bench.hcl", "--format", "csv").rows()[0].wantLimit("server_workers", "apache", "MaxRequestWorkers")
}

func TestASweepTellsOfALimitOutOfSight(t *testing.T) {
	far := startRemoteHost(t)
	address := remoteAddress + ":9000"
	fpm := testbed.StartPHPFPM(t, testbed.PHPFPMOptions{Wrap: far.enter(), Pool: "listen = " + address})
	fpm.Upstream = address
	nginx := quietNginx(t, testbed.NginxOptions{Wrap: far.client.wrap, Server: fpm.NginxLocations()})
	far.client.write("bench.hcl", oneCell{url: nginx.URL + "/index.php?sleep=100", load: "duration = \"900ms\"\nconcurrency = [2, 10, 20]"}.text())
	result := far.client.run("run", "bench.hcl").wantStatus(0).wantStderr("nginx connects to " + address + ", which is on another host")
	wantText(t, "the report", strings.Join(strings.Fields(result.stdout), " "), "so the limit is behind it, at about 5 requests at a time")

	// A block for the backend brings it into sight.
	far.client.write("bench.hcl", fmt.Sprintf("server \"fpm\" {\nssh = \"far\"\npid_file = %q\n}\nserver \"nginx\" { pid_file = %q }\n", fpm.PIDFile, nginx.PIDFile)+
		oneCell{url: nginx.URL + slowScript, load: lasting("1s", 20, true) + `server = ["fpm", "nginx"]`}.text())
	result = far.client.run("run", "bench.hcl", "--format", "csv")
	result.rows()[0].wantLimit("server_workers", "php-fpm", "(now 5)").wantTiers("nginx", "php-fpm")
	if strings.Contains(result.stderr, "unknown") {
		t.Error(result)
	}
}

func TestSidesInSlicesEachCountTheirOwnWorkInABackend(t *testing.T) {
	fpm := testbed.StartPHPFPM(t, testbed.PHPFPMOptions{})
	spinning := func(ms string) *testbed.Nginx {
		return quietNginx(t, testbed.NginxOptions{Server: strings.Replace(fpm.NginxLocations(), "$query_string", "spin="+ms, 1)})
	}
	old, now := spinning("2"), spinning("6")
	w := newWorkspace(t, files{"bench.hcl": fmt.Sprintf("base_url = %q\n", now.URL) + oneCell{url: "/index.php", load: lasting("500ms", 2, true)}.text()})
	w.run("run", "bench.hcl", "--against", old.URL, "--budget", "3s", "--out", "out")
	for side, ms := range map[string]float64{"old": 2, "new": 6} {
		r := findRow(t, w.results("out"), "axis.side="+side)
		if used := r.number("server_cpu_us") / 1000; used < ms || used > ms+1.5 || r.number("deferred_pct") > 5 {
			t.Errorf("a script of %v ms counts as %v ms: %v", ms, used, r.values)
		}
	}
}
