package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"benchmatrix/internal/testbed"
)

// remoteAddress is from a range that is kept for benchmarks. It exists only between the test's two namespaces.
const remoteAddress = "198.18.0.2"

// remoteHost is a namespace with an sshd, which the workspace's ssh knows as "far".
type remoteHost struct {
	network
	client workspace
	keys   workspace
}

// startRemoteHost hides the given programs from those who log in.
func startRemoteHost(t *testing.T, hidden ...string) remoteHost {
	t.Helper()
	sshd, ssh, ip := testbed.Need(t, "sshd"), testbed.Need(t, "ssh"), testbed.NeedNamespaces(t)
	near, far := newNetwork(t), newNetwork(t)
	near.run(ip, "link", "add", "wire", "type", "veth", "peer", "name", "wire", "netns", far.pid)
	for n, address := range map[network]string{near: "198.18.0.1", far: remoteAddress} {
		n.run(ip, "address", "add", address+"/30", "dev", "wire")
		n.run(ip, "link", "set", "wire", "up")
	}

	keys := newWorkspace(t, nil)
	for _, key := range []string{"host", "user"} {
		execute(t, testbed.Need(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", keys.path(key))
	}
	keys.write("known_hosts", remoteAddress+" "+keys.read("host.pub"))
	keys.write("sshd_config", fmt.Sprintf("ListenAddress %s\nHostKey %s\nAuthorizedKeysFile %s\nStrictModes no\nPidFile none\nPasswordAuthentication no\n",
		remoteAddress, keys.path("host"), keys.path("user.pub")))
	keys.write("config", fmt.Sprintf("HostName %s\nIdentityFile %s\nIdentitiesOnly yes\nUserKnownHostsFile %s\n",
		remoteAddress, keys.path("user"), keys.path("known_hosts")))
	// ssh finds its configuration through the password file, whatever HOME says.
	keys.write("bin/ssh", fmt.Sprintf("#!/bin/sh\necho $$ >>%s\nexec %s -F %s \"$@\"\n", keys.path("pids"), ssh, keys.path("config")))
	must(t, os.Chmod(keys.path("bin/ssh"), 0o755))
	keys.write("sshd.log", "")

	// sshd wants /run/sshd, which it gets in a mount namespace of its own.
	steps := []string{"mount -t tmpfs none /run", "mkdir -m 755 /run/sshd"}
	for _, program := range hidden {
		steps = append(steps, "mount --bind /dev/null "+testbed.Need(t, program))
	}
	script := strings.Join(append(steps, `exec "$@"`), " && ")
	line := append(far.enter(), "unshare", "--mount", "/bin/sh", "-c", script, "sh", sshd, "-D", "-f", keys.path("sshd_config"), "-E", keys.path("sshd.log"))
	testbed.Start(t, exec.Command(line[0], line[1:]...))
	eventually(t, "sshd", func() bool { return strings.Contains(keys.read("sshd.log"), "Server listening") })

	client := near.workspace()
	client.env = []string{"PATH=" + keys.path("bin") + string(filepath.ListSeparator) + os.Getenv("PATH")}
	return remoteHost{far, client, keys}
}

func (h remoteHost) startApache(options testbed.ApacheOptions) (server *testbed.Server, url string) {
	options.Files, options.Wrap, options.Modules = smallPage, h.enter(), []string{"status"}
	options.Directives = "Listen " + remoteAddress + ":80\n<Location /status>\nSetHandler server-status\n</Location>"
	return testbed.StartApache(h.t, options), "http://" + remoteAddress
}

func (h remoteHost) logins() int { return strings.Count(h.keys.read("sshd.log"), "Accepted publickey") }

// sshRuns reports whether any ssh that was started still runs.
func (h remoteHost) sshRuns() bool {
	for pid := range strings.FieldsSeq(h.keys.read("pids")) {
		if stat, err := os.ReadFile("/proc/" + pid + "/stat"); err == nil && !strings.Contains(string(stat), ") Z ") {
			return true
		}
	}
	return false
}

func TestSSHReadsAnotherHostOverOneConnection(t *testing.T) {
	far := startRemoteHost(t)
	_, url := far.startApache(testbed.ApacheOptions{Workers: 8})
	load := "duration = \"1500ms\"\nconcurrency = [4, 50]\nthink = \"10ms\""
	rows, result := far.client.diagnose(oneCell{url: url + "/page", load: load, observe: `ssh = "root@far"`})
	findRow(t, rows, "concurrency=4").wantRoot("").number("server_cpu_pct")
	findRow(t, rows, "concurrency=50").wantRoot("server_workers", "42 of 50 connections waited", "8 workers", "MaxRequestWorkers")
	if far.logins() != 1 || far.sshRuns() || strings.Contains(result.stderr, "unknown") {
		t.Errorf("%d logins, ssh still runs: %t: %s", far.logins(), far.sshRuns(), result)
	}
}

func TestSSHSeesTheFarKernelsQueue(t *testing.T) {
	far := startRemoteHost(t)
	far.set("core/somaxconn", "2")
	quietNginx(t, testbed.NginxOptions{Wrap: far.enter(), Server: "listen " + remoteAddress + ":80 backlog=8192;"})
	load := "requests = 2000\nconcurrency = 200\nkeepalive = false\ntimeout = \"1500ms\""
	rows, _ := far.client.diagnose(oneCell{url: "http://" + remoteAddress + "/page", load: load, observe: `ssh = "far"`})
	rows[0].wantRoot("listen_overflow", "queue of 2", "silently cuts")
	far.client.run("plan", "bench.hcl").wantStatus(0).wantStderr("may overflow the server's accept queue, which holds 2")
}

func TestSSHNeedsNoSSAndTakesPathsAsText(t *testing.T) {
	far := startRemoteHost(t, "ss")
	nginx := quietNginx(t, testbed.NginxOptions{Wrap: far.enter(), Connections: 32, Server: "listen " + remoteAddress + ":80;"})
	marker := far.keys.path("ran")
	odd := far.keys.path("it's a \"log\"; $(touch ran) `touch ran` *")
	must(t, os.Symlink(nginx.ErrorLog, odd))
	observe := fmt.Sprintf("ssh = \"far\"\nerror_log = %q\npid_file = %q", odd, "/; touch "+marker)
	rows, result := far.client.diagnose(oneCell{url: "http://" + remoteAddress + "/page", load: lasting("1s", 100, true), observe: observe})
	rows[0].wantRoot("server_workers", "32 worker_connections are not enough").number("server_cpu_pct")
	result.wantStderr("pid_file cannot be read")
	if far.keys.exists(marker) {
		t.Error("a path was run as a command")
	}
}

func TestWithoutSSHNothingIsGuessed(t *testing.T) {
	far := startRemoteHost(t)
	_, url := far.startApache(testbed.ApacheOptions{Workers: 8})
	for observe, told := range map[string]string{"": "set ssh in a server block", `ssh = "no-such-user@far"`: "Permission denied"} {
		rows, result := far.client.diagnose(oneCell{url: url + "/page", load: lasting("500ms", 50, true) + "repeats = 2\nthink = \"10ms\"", observe: observe})
		rows[0].wantRoot("").want("status=ok", "server_cpu_pct=")
		if n := strings.Count(result.stderr, told); n != 1 {
			t.Errorf("%q is said %d times: %s", told, n, result)
		}
	}
	rows, _ := far.client.diagnose(oneCell{url: url + "/page", load: lasting("1500ms", 50, true), observe: "status_url = " + strconv.Quote(url+"/status")})
	rows[0].wantRoot("server_workers", "Apache has 8 workers", "status page")
}

func TestSSHEndsWithAKilledRun(t *testing.T) {
	far := startRemoteHost(t)
	_, url := far.startApache(testbed.ApacheOptions{})
	far.client.write("bench.hcl", oneCell{url: url + "/page", load: lasting("1m", 1, true) + "rate = 10", observe: `ssh = "far"`}.text())
	far.client.start("run", "bench.hcl").until("a login", func() bool { return far.logins() == 1 }).signal(syscall.SIGKILL).wait()
	eventually(t, "the end of ssh", func() bool { return !far.sshRuns() })
}
