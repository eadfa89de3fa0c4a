package testbed

import (
	"cmp"
	"os"
	"slices"
	"text/template"
)

// ApacheModules is where Debian keeps Apache's modules.
const ApacheModules = "/usr/lib/apache2/modules"

// ApacheOptions shape the server. The zero value gives 10 workers with keep-alive.
type ApacheOptions struct {
	// Root is the document root. Apache will not serve as root, so it must be
	// open to all, as Dir's folders are. The default is a fresh one.
	Root string
	// Files maps URL paths to the sizes of fixtures to put under Root.
	Files map[string]int64
	// Workers is MaxRequestWorkers. All of them start at once.
	Workers, Backlog int
	NoKeepAlive      bool
	// H2C adds HTTP/2 without TLS. As mod_http2 refuses prefork, Workers then counts the event MPM's threads.
	H2C bool
	// Modules are further ones to load, such as "status".
	Modules []string
	// Directives come last, and so override the test bed's own.
	Directives string
	// Wrap is a command that executes Apache, such as taskset or prlimit.
	Wrap []string
}

// StartApache starts Apache, by default with prefork, with a configuration of its own.
func StartApache(t T, options ApacheOptions) *Server {
	t.Helper()
	program := Need(t, "apache2")
	apache := newServer(t, options.Root, options.Files)
	options.Workers = cmp.Or(options.Workers, 10)
	options.Backlog = cmp.Or(options.Backlog, 511)
	mpm := []string{"mpm_prefork"}
	if options.H2C {
		mpm = []string{"mpm_event", "http2"}
	}
	options.Modules = slices.Concat(mpm, []string{"authz_core"}, options.Modules)
	config := apache.writeConfig(t, apacheConfig, struct {
		*Server
		Options   ApacheOptions
		ModuleDir string
		AsRoot    bool
	}{apache, options, ApacheModules, os.Geteuid() == 0})
	apache.run(t, slices.Concat(options.Wrap, []string{program, "-f", config, "-DFOREGROUND"}), "resuming normal operations")
	return apache
}

var apacheConfig = template.Must(template.New("httpd.conf").Parse(`
ServerRoot {{.Dir}}
DefaultRuntimeDir {{.Dir}}
ServerName localhost
PidFile {{.PIDFile}}
ErrorLog {{.ErrorLog}}
{{range .Options.Modules}}LoadModule {{.}}_module {{$.ModuleDir}}/mod_{{.}}.so
{{end}}
{{if .AsRoot}}
User #65534
Group #65534
{{end}}
Listen {{.Address}}
ListenBacklog {{.Options.Backlog}}
DocumentRoot "{{.Root}}"
EnableSendfile On
MaxRequestWorkers {{.Options.Workers}}
{{if .Options.H2C}}
Protocols h2c http/1.1
ServerLimit 1
StartServers 1
ThreadsPerChild {{.Options.Workers}}
{{else}}
ServerLimit {{.Options.Workers}}
StartServers {{.Options.Workers}}
MinSpareServers 1
MaxSpareServers {{.Options.Workers}}
{{end}}
KeepAlive {{if .Options.NoKeepAlive}}Off{{else}}On{{end}}
MaxKeepAliveRequests 0
# Apache wakes its own workers with OPTIONS requests, which are no client's.
CustomLog {{.Dir}}/access.log "%>s\t%B\t%P:%{remote}p\t%H\t%m\t%U%q\t%{Host}i\t-\t-" "expr=%{HTTP_USER_AGENT} !~ /internal dummy connection/"
{{.Options.Directives}}
`))
