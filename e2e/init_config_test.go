package e2e

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"benchmatrix/internal/testbed"
)

// wrapped runs init on a configuration, as an ordinary user. In the files, LIVE is a folder and
// BUSY a port that stand for those of the running server, and that the run must leave alone.
func wrapped(t *testing.T, main string, given files) workspace {
	t.Helper()
	running, live, w := startRecorder(t, nil), testbed.Dir(t), newWorkspace(t, nil)
	must(t, os.Chmod(live, 0o777))
	certificate := testbed.NewCertificates(t).Server
	fill := strings.NewReplacer(
		"LIVE", live, "BUSY", running.URL[strings.LastIndexByte(running.URL, ':')+1:], "OTHER", strconv.Itoa(testbed.FreePort(t)),
		"HERE", w.dir, "MODULES", testbed.ApacheModules,
	)
	for name, text := range given {
		w.write(name, fill.Replace(text))
	}
	w.write("www/index.html", strings.Repeat("<p>Hello</p>\n", 100))
	w.write("test.pem", certificate.CertPEM+certificate.KeyPEM)
	if os.Geteuid() == 0 {
		execute(t, "chown", "-R", "65534:65534", w.dir)
		w.wrap = []string{testbed.Need(t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"}
	}
	w.run("init", main).wantStatus(0)
	w.write("bench.hcl", strings.NewReplacer(
		`"1s"`, `"100ms"`+"\ncooldown = \"0s\"", "= 5 #", "= 1 #", "[10, 100]", "[2]",
	).Replace(w.read("bench.hcl")))
	t.Cleanup(func() {
		if left, _ := os.ReadDir(live); len(left) > 0 || running.connections.Load() > 0 {
			t.Errorf("the running server got the files %v and %d connections", left, running.connections.Load())
		}
	})
	return w
}

func TestInitWrapsConfigurations(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		program string
		files   files
	}{
		"nginx with includes": {"nginx", files{
			"main": "user www-data;\r\npid LIVE/pid;\r\nerror_log LIVE/error.log;\r\ndaemon on;\r\nevents {}\r\n" +
				"http {\r\n access_log LIVE/access.log; proxy_temp_path LIVE/t; proxy_cache_path LIVE/c keys_zone=c:1m;\r\n include HERE/sites/*;\r\n}\r\n",
			"sites/a": "server { listen 127.0.0.1:BUSY default_server; listen [::1]:BUSY ipv6only=on; return 444; }",
			"sites/b": `server {
				listen 127.0.0.1:BUSY; listen 127.0.0.1:OTHER ssl http2; # listen 81;
				ssl_certificate LIVE/absent.crt; ssl_certificate_key LIVE/absent.key;
				server_name b.test; include snippet; error_log LIVE/b.log;
			}`,
			"snippet": "root HERE/www;",
		}},
		"nginx site with TLS": {"nginx", files{"main": `
			server { listen 127.0.0.1:OTHER; return 301 https://$host; }
			server { listen 127.0.0.1:BUSY ssl http2; ssl_certificate test.pem; ssl_certificate_key test.pem; root www; }`,
		}},
		"Apache as on Debian": {"apache2", files{
			"main": "DefaultRuntimeDir ${APACHE_RUN_DIR}\nPidFile ${APACHE_PID_FILE}\nUser ${APACHE_RUN_USER}\nGroup ${APACHE_RUN_GROUP}\n" +
				"ErrorLog ${APACHE_LOG_DIR}/error.log\nIncludeOptional mods/*.load\nIncludeOptional none/*.conf\nInclude ports.conf\nInclude sites/\n",
			"envvars":     "export APACHE_RUN_USER=nobody\nexport APACHE_RUN_GROUP=nogroup\nexport APACHE_LOG_DIR=LIVE\nexport APACHE_PID_FILE=LIVE/pid\n",
			"mods/a.load": "LoadModule mpm_event_module MODULES/mod_mpm_event.so\nLoadModule authz_core_module MODULES/mod_authz_core.so\nLoadModule dir_module MODULES/mod_dir.so\n",
			"ports.conf":  "Listen 127.0.0.1:BUSY\n<IfModule ssl_module>\n\tListen 127.0.0.1:OTHER\n</IfModule>\n",
			"sites/a":     "<VirtualHost *:BUSY>\n\tDocumentRoot HERE/www\n\tCustomLog LIVE/access.log common\n</VirtualHost>\n",
		}},
		"Apache in one file with TLS": {"apache2", files{"main": `ServerRoot "HERE"
			LoadModule mpm_prefork_module MODULES/mod_mpm_prefork.so
			LoadModule authz_core_module MODULES/mod_authz_core.so
			LoadModule dir_module MODULES/mod_dir.so
			LoadModule ssl_module MODULES/mod_ssl.so
			LoadModule socache_dbm_module MODULES/mod_socache_dbm.so
			listen 127.0.0.1:BUSY
			PidFile LIVE/pid
			ScoreBoardFile LIVE/board
			Mutex file:LIVE default
			ErrorLog "LIVE/error.log"
			TransferLog LIVE/access.log
			SSLSessionCache dbm:LIVE/sessions
			SSLEngine on
			SSLCertificateFile test.pem
			DocumentRoot www`,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testbed.Need(t, c.program)
			w := wrapped(t, "main", c.files)
			w.run("run", "bench.hcl", "--format", "csv").wantStatus(0).rows()[0].want("status=ok")
		})
	}
}

func TestInitSaysWhatIsWrongWithAFile(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, files{"notes.txt": "Buy milk\n", "site": "server { location / { proxy_pass http://app.test; } }"})
	w.run("init", "notes.txt").wantStatus(2).wantStderr("notes.txt", "neither nginx nor Apache")
	w.run("init", "absent.conf").wantStatus(2).wantStderr("no such file")
	w.run("init", ".").wantStatus(2).wantStderr("not a regular file")
	w.run("init", "site").wantStatus(0).wantStderr("warning: site:1", "app.test")
}

func TestAnEditToAWrappedConfigurationIsCompared(t *testing.T) {
	t.Parallel()
	testbed.Need(t, "nginx")
	w := wrapped(t, "site", files{"site": "server {\nlisten 127.0.0.1:BUSY;\nroot HERE/www;\n}\n"})
	git := slices.Concat(w.wrap, []string{"env", "HOME=" + w.dir, testbed.Need(t, "git"), "-C", w.dir, "-c", "user.name=a", "-c", "user.email=a@example.test"})
	for _, command := range []string{"init", "add site", "commit -m first"} {
		execute(t, slices.Concat(git, strings.Fields(command))...)
	}
	w.write("site", strings.Replace(w.read("site"), "root", "return 503;\nroot", 1))
	w.run("run", "bench.hcl", "--against", "HEAD", "--budget", "2s").wantStatus(1).wantStdout("broke", "return 503;")
}
