package testbed

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"text/template"
)

// PHPScript waits for ?sleep= milliseconds, and then computes for ?spin= milliseconds of CPU time.
const PHPScript = `<?php
function used() { $u = getrusage(); return 1e3 * ($u['ru_utime.tv_sec'] + $u['ru_stime.tv_sec']) + ($u['ru_utime.tv_usec'] + $u['ru_stime.tv_usec']) / 1e3; }
usleep(1000 * (int)($_GET['sleep'] ?? 0));
for ($end = used() + (int)($_GET['spin'] ?? 0); used() < $end;) for ($i = 0; $i < 5000; $i++);
echo "done\n";
`

// NeedPHPFPM is Need for php-fpm, whose name ends in its version on most systems.
func NeedPHPFPM(t T) string {
	t.Helper()
	for _, folder := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin", "/usr/local/sbin") {
		if paths, _ := filepath.Glob(filepath.Join(folder, "php-fpm[0-9]*")); len(paths) > 0 {
			return paths[len(paths)-1]
		}
	}
	return Need(t, "php-fpm")
}

// PHPFPMOptions shape the pool "www". The zero value gives 5 children on a socket file.
type PHPFPMOptions struct {
	// Children is pm.max_children. All of them start at once.
	Children, Backlog int
	// TCP and IPv6 make it listen on a port.
	TCP, IPv6 bool
	// Pool has further settings, which override the test bed's own.
	Pool string
	// Wrap is a command that executes php-fpm, such as taskset or prlimit.
	Wrap []string
}

// PHPFPM is a running php-fpm. Its Root has PHPScript as index.php, and its status is at /fpm-status.
type PHPFPM struct {
	*Server
	// Upstream is where it listens, as nginx writes that.
	Upstream string
}

// StartPHPFPM starts php-fpm with a configuration of its own.
func StartPHPFPM(t T, options PHPFPMOptions) *PHPFPM {
	t.Helper()
	program := NeedPHPFPM(t)
	fpm := &PHPFPM{Server: newServer(t, "", nil)}
	Must(t, os.MkdirAll(fpm.Root, 0o755))
	Must(t, os.WriteFile(filepath.Join(fpm.Root, "index.php"), []byte(PHPScript), 0o644))
	if options.IPv6 {
		fpm.Address = freeIPv6Address(t)
	}
	fpm.URL, fpm.Upstream = "", fpm.Address
	if !options.TCP && !options.IPv6 {
		fpm.Address = filepath.Join(fpm.Dir, "fpm.sock")
		fpm.Upstream = "unix:" + fpm.Address
	}
	options.Children = cmp.Or(options.Children, 5)
	options.Backlog = cmp.Or(options.Backlog, 511)
	config := fpm.writeConfig(t, phpFPMConfig, struct {
		*PHPFPM
		Options PHPFPMOptions
	}{fpm, options})
	command := []string{program, "--nodaemonize", "--allow-to-run-as-root", "--no-php-ini", "--fpm-config", config}
	fpm.run(t, slices.Concat(options.Wrap, command), "ready to handle connections")
	return fpm
}

// NginxLocations returns the directives with which nginx passes /index.php and /fpm-status to the pool.
func (f *PHPFPM) NginxLocations() string {
	return fmt.Sprintf(`location ~ ^/(index\.php|fpm-status)$ {
		fastcgi_pass %s;
		fastcgi_param SCRIPT_FILENAME %s$uri;
		fastcgi_param SCRIPT_NAME $uri;
		fastcgi_param QUERY_STRING $query_string;
		fastcgi_param REQUEST_METHOD $request_method;
	}`, f.Upstream, f.Root)
}

var phpFPMConfig = template.Must(template.New("php-fpm.conf").Parse(`
[global]
pid = {{.PIDFile}}
error_log = {{.ErrorLog}}
[www]
listen = {{.Address}}
listen.mode = 0666
listen.backlog = {{.Options.Backlog}}
pm = static
pm.max_children = {{.Options.Children}}
pm.status_path = /fpm-status
{{.Options.Pool}}
`))
