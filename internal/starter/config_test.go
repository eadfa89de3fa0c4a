package starter

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

const apacheStart = "Listen 80\nDocumentRoot /srv\n"

// inFolder changes to a fresh folder with files, given as pairs of name and text.
func inFolder(t *testing.T, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		testbed.Must(t, os.MkdirAll(filepath.Dir(files[i]), 0o755))
		testbed.Must(t, os.WriteFile(files[i], []byte(files[i+1]), 0o644))
	}
}

// wrap writes bench.hcl for the file main, and returns the warnings.
func wrap(t *testing.T) string {
	t.Helper()
	file, warnings, err := FromConfig("main")
	testbed.Must(t, err)
	if formatted, _ := hclsafe.Format(file, "bench.hcl"); !bytes.Equal(formatted, file) || bytes.Contains(file, []byte("hunter2")) {
		t.Errorf("not canonical, or holds a password:\n%s", file)
	}
	testbed.Must(t, os.WriteFile("bench.hcl", file, 0o644))
	return strings.Join(warnings, "\n")
}

// instance loads bench.hcl, and returns its target and its server in /D at port 1234.
func instance(t *testing.T) (*matrix.Target, *matrix.Server) {
	t.Helper()
	plan, err := matrix.Load("bench.hcl", matrix.Options{})
	testbed.Must(t, err)
	cell := plan.Matrices[0].Cells[0]
	return cell.Target, cell.Server.At(1234).In("/D")
}

func TestLinesAddedLaterAreRewritten(t *testing.T) {
	for start, lines := range map[string]map[string]string{
		"server { listen 80; }\n": {
			"listen 80 backlog=9;listen [::]:80;":                   "listen 127.0.0.1:1234 backlog=9;",
			"\"listen\" # why;\r\n 8080;":                           "",
			"listen 80 quic; pid /run/a.pid; daemon on;":            "  ",
			"# don't listen 1;\nlisten 2;":                          "# don't listen 1;\n",
			`return 200 "a; listen 1; \" # ${b}"; listen 2;`:        `return 200 "a; listen 1; \" # ${b}"; `,
			"set $a b#c${d}; listen 2;":                             "set $a b#c${d}; ",
			"server\n{ }":                                           "server\n{ listen 'unix:/D/unused.sock'; }",
			"upstream a { server b; }":                              "upstream a { server b; }",
			"access_log off; access_log \"/a b.log\" c buffer=1k;":  "access_log off; access_log '/D/__a_b_log' c buffer=1k;",
			"error_log syslog:server=a info; include ../../etc/a*;": "error_log '/D/error.log' info; include '/D/__/__/etc/a*';",
			"gzip \"on; listen 2; gzip":                             "gzip \"on;  gzip",
		},
		apacheStart: {
			"  LISTEN 8080 https\r\n# Listen 1":           "  \n# Listen 1",
			"Lis\\\nten 1\n\"PidFile\" /run/a":            "",
			`CustomLog "|/bin/a \"b\"" "%h %{Referer}i"`:  `CustomLog '/D/___bin_a___b_' "%h %{Referer}i"`,
			"SSLSessionCache \"dbm:/run/a(5)\"":           "SSLSessionCache 'dbm:/D/_sslsessioncache(5)'",
			"ErrorLog syslog\nIncludeOptional /etc/../a*": "ErrorLog '/D/error.log'\nIncludeOptional '/D//etc/__/a*'",
		},
	} {
		inFolder(t, "main", start)
		wrap(t)
		_, first := instance(t)
		rewrittenStart := strings.TrimSuffix(first.Files["main"], "\n\n")
		for line, want := range lines {
			testbed.Must(t, os.WriteFile("main", []byte(start+line), 0o644))
			if _, server := instance(t); strings.Trim(strings.TrimPrefix(server.Files["main"], rewrittenStart), "\n") != strings.Trim(want, "\n") {
				t.Errorf("%q became %q, want %q", line, server.Files["main"], want)
			}
		}
	}
}

func TestTheSiteThatServesPagesIsMeasured(t *testing.T) {
	for text, want := range map[string]struct{ scheme, host, rewritten string }{
		"server { listen 443 ssl; listen 80; server_name _ .a.test; }":                                             {"http", "a.test", " listen 127.0.0.1:1234;"},
		"server { listen 80; return 301 https://a; } server { listen 443 ssl; server_name *.b.test; }":             {"https", "www.b.test", "1234 ssl;"},
		"server { listen 81; location /s { stub_status; } } server { listen *:80 reuseport; server_name c.test; }": {"http", "c.test", "1234 reuseport;"},
		"server { server_name d.test; }": {"http", "d.test", "server { listen 127.0.0.1:1234;"},
		"Listen 80\nListen 443\n<VirtualHost *:80>\nRedirect permanent / https://e/\n</VirtualHost>\n" +
			"<VirtualHost _default_:443 [::]:443>\nServerName e.test:443\nDocumentRoot /srv\nSSLEngine on\n</VirtualHost>": {"https", "e.test", "<VirtualHost 127.0.0.1:1234>\nServerName e"},
		apacheStart + "ServerName f.test\n<VirtualHost *:81>\n</VirtualHost>": {"http", "f.test", "<VirtualHost *:81>"},
	} {
		inFolder(t, "main", text)
		wrap(t)
		target, server := instance(t)
		if got := server.Files["main"]; !strings.HasPrefix(target.URLs[0], want.scheme+":") || !slices.Contains(target.Headers, matrix.Header{Name: "Host", Value: want.host}) ||
			!strings.Contains(got, want.rewritten) || strings.Count(got, "1234") > 1 {
			t.Errorf("%s\ngives %s, %v and\n%s", text, target.URLs, target.Headers, got)
		}
	}
}

func TestIncludesComeFromTheCopy(t *testing.T) {
	inFolder(t, "main", "events {} http { include /etc/nginx/sites-enabled/*; }",
		"sites-available/a", "server { listen 80; include ./b/../c; }", "sites-enabled/.a.swp", "\x00", "c", "gzip on;")
	testbed.Must(t, os.Symlink("/etc/nginx/sites-available/a", "sites-enabled/a"))
	wrap(t)
	_, server := instance(t)
	included := strings.Split(server.Files["etc/nginx/sites-enabled/a"], "'/D/")
	if name, _, _ := strings.Cut(included[len(included)-1], "'"); len(server.Files) != 3 || server.Files[filepath.Clean(name)] != "gzip on;\n" {
		t.Errorf("got %q", server.Files)
	}
}

func TestWarningsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"server {\nproxy_pass http://me:hunter2@app.test$uri; }":                       "main:2: requests are passed on to app.test, so",
		"server { proxy_pass http://u/; }\nupstream u { server 192.0.2.1:80; }":        "main:2: requests are passed on to 192.0.2.1:80,",
		"server { fastcgi_pass unix:/run/php.sock; }":                                  "main:1: requests are passed on to unix:/run/php.sock,",
		"server { listen 443 ssl; ssl_certificate_key absent.key; }":                   "main:1: you cannot read the key",
		"server { dav_methods PUT; }":                                                  "main:1: dav_methods lets requests write",
		"server { audit_log /var/log/a; }":                                             "main:1: audit_log is not rewritten",
		"server { listen 81; }\nserver { }":                                            "main:2: this server has no listen line",
		"map $a $b { pid 1; } server { }":                                              "main:1: this entry would be rewritten",
		apacheStart + "ProxyPass / \\\n http://app.test:81/\nProxyPass /a !":           "main:3: requests are passed on to app.test:81,",
		apacheStart + "RewriteRule ^/(.*) http://app.test/$1 [L,P]":                    "main:3: requests are passed on to app.test,",
		apacheStart + "SetHandler \"proxy:unix:/run/php.sock|fcgi://localhost\"":       "main:3: requests are passed on to unix:/run/php.sock,",
		apacheStart + "Define A b\nSetEnv ${A} ${NOT_SET_ANYWHERE}\n# ProxyPass a://b": "main:4: ${NOT_SET_ANYWHERE} is not defined",
	} {
		inFolder(t, "main", text)
		if got := wrap(t); !strings.HasPrefix(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s\ngives %q, want only %q", text, got, want)
		}
	}
}

func TestRefusalsNameTheLine(t *testing.T) {
	for text, want := range map[string]string{
		"":                          "neither nginx nor Apache",
		`{"log": {"entries": []}}`:  "neither nginx nor Apache",
		"# server {\n# Listen 80\n": "neither nginx nor Apache",
		"server {\n":                "main:1: this block is never closed",
		"server { }\n}":             "main:2: this ends a block",
		"server {\nlisten 80 }":     "main:2: this directive does not end",
		"server {\ninclude a; }":    "main:2: there is no file a",
		"server { include main; }":  "main includes itself",
		"location / { }":            "no server block",
		"events {}\nstream { }":     "main:2: the servers of a stream block",
		"server { content_by_lua_block { a() } }":                 "content_by_lua_file",
		"server { listen 80 proxy_protocol; }":                    "main:1: no server takes HTTP/1.1",
		"server { listen 81;\nproxy_pass http://localhost:81; }":  "main:2: it passes requests to localhost:81",
		apacheStart + "ProxyPass /a http://127.0.0.1/b":           "main:3: it passes requests to 127.0.0.1",
		apacheStart + "MDomain a.test":                            "main:3: a second instance",
		apacheStart + "ServerRoot /no/such/folder":                "main:3: the ServerRoot",
		apacheStart + "${A} 81":                                   "main:3: a directive whose name is a variable",
		apacheStart + "Define A ../..\nIncludeOptional ${A}/b":    "main:4: a variable with ..",
		"<VirtualHost *:80>\nDocumentRoot /srv\n</VirtualHost>\n": "only a part",
	} {
		inFolder(t, "main", text)
		if _, _, err := FromConfig("main"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %q", text, err, want)
		}
	}
}

func TestAWildcardFindsFilesCreatedLater(t *testing.T) {
	for main, want := range map[string][]string{
		"server { include conf.d/*.conf; }":                         {"conf.d/new.conf"},
		"server { include /etc/nginx/conf.d/*; }":                   {"etc/nginx/conf.d/new.conf"},
		apacheStart + "ServerRoot .\nIncludeOptional conf.d/*.conf": {"conf.d/new.conf"},
		apacheStart + "ServerRoot .\nInclude conf.d":                {"conf.d/.hidden.conf", "conf.d/new.conf"},
	} {
		inFolder(t, "main", main, "conf.d/old.conf", "")
		wrap(t)
		testbed.Must(t, os.Rename("conf.d/old.conf", "conf.d/new.conf"))
		testbed.Must(t, os.WriteFile("conf.d/.hidden.conf", nil, 0o644))
		_, server := instance(t)
		got := slices.DeleteFunc(slices.Sorted(maps.Keys(server.Files)), func(name string) bool { return !strings.Contains(name, "conf.d") })
		if !slices.Equal(got, want) {
			t.Errorf("%s\ngives %q, want %q", main, got, want)
		}
	}
}
