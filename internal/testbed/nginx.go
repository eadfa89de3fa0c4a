package testbed

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"text/template"
)

// NginxOptions shape the server. The zero value gives one worker that holds
// over 10,000 connections and never closes a kept-alive one.
type NginxOptions struct {
	// Root is the document root. The default is a fresh folder.
	Root string
	// Files maps URL paths to the sizes of fixtures to put under Root.
	Files map[string]int64
	// TLS, H2C, Unix and IPv6 each add a listener. The one with TLS offers
	// HTTP/2 as well, unless NoH2 is set.
	TLS, NoH2, H2C, Unix, IPv6 bool
	// ClientCert makes the TLS listener ask for the client certificate.
	ClientCert bool
	// Connections is worker_connections.
	Workers, Connections, Backlog int
	// Main, HTTP and Server are further directives for those contexts.
	// Those in Server override the test bed's own.
	Main, HTTP, Server string
	NoAccessLog        bool
	// Wrap is a command that executes nginx, such as taskset or prlimit.
	Wrap []string
}

// Nginx is a running nginx. What was not asked for is empty.
type Nginx struct {
	*Server
	TLSURL, H2CURL, IPv6URL string
	// Socket is the path of the Unix socket.
	Socket       string
	Certificates *Certificates
}

// StartNginx starts nginx with a configuration of its own.
func StartNginx(t T, options NginxOptions) *Nginx {
	t.Helper()
	program := Need(t, "nginx")
	nginx := &Nginx{Server: newServer(t, options.Root, options.Files)}
	options.Workers = cmp.Or(options.Workers, 1)
	options.Backlog = cmp.Or(options.Backlog, 65535)
	options.Connections = cmp.Or(options.Connections, min(fileLimit(t), 16384))
	config := nginx.writeConfig(t, nginxConfig, struct {
		*Nginx
		Options   NginxOptions
		Listeners []string
		FileLimit int
		AsRoot    bool
	}{nginx, options, nginx.listeners(t, options), min(fileLimit(t), 65536), os.Geteuid() == 0})
	command := []string{program, "-p", nginx.Dir, "-e", nginx.ErrorLog, "-c", config}
	nginx.run(t, slices.Concat(options.Wrap, command), "start worker process ")
	return nginx
}

func (n *Nginx) listeners(t T, options NginxOptions) []string {
	t.Helper()
	listeners := []string{n.Address}
	if options.TLS {
		address, flags := freeAddress(t), " ssl http2"
		if options.NoH2 {
			flags = " ssl"
		}
		n.TLSURL, n.Certificates = "https://"+address, NewCertificates(t)
		listeners = append(listeners, address+flags)
	}
	if options.H2C {
		address := freeAddress(t)
		n.H2CURL = "http://" + address
		listeners = append(listeners, address+" http2")
	}
	if options.IPv6 {
		address := freeIPv6Address(t)
		n.IPv6URL = "http://" + address
		listeners = append(listeners, address)
	}
	if options.Unix {
		n.Socket = filepath.Join(n.Dir, "nginx.sock")
		listeners = append(listeners, "unix:"+n.Socket)
	}
	return listeners
}

var nginxConfig = template.Must(template.New("nginx.conf").Parse(`
daemon off;
{{if .AsRoot}}user root root; # A test's temporary folders are closed to others.{{end}}
pid {{.PIDFile}};
error_log {{.ErrorLog}} notice;
worker_processes {{.Options.Workers}};
worker_rlimit_nofile {{.FileLimit}};
{{.Options.Main}}
events { worker_connections {{.Options.Connections}}; }
http {
	log_format testbed '$status\t$body_bytes_sent\t$connection\t$server_protocol\t$request_method\t'
		'$request_uri\t$http_host\t$ssl_server_name\t$ssl_session_reused';
	access_log {{if .Options.NoAccessLog}}off{{else}}{{.Dir}}/access.log testbed{{end}};
	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	uwsgi_temp_path uwsgi;
	scgi_temp_path scgi;
	sendfile on;
	tcp_nopush on;
	keepalive_requests 1000000000;
	# Without the cache, each reply under way holds a second descriptor.
	open_file_cache max=1000;
	open_file_cache_valid 1s;
	{{with .Certificates}}
	ssl_certificate {{.Server.CertFile}};
	ssl_certificate_key {{.Server.KeyFile}};
	ssl_client_certificate {{.CAFile}};
	ssl_protocols TLSv1.2 TLSv1.3;
	ssl_session_cache shared:sessions:1m;
	{{end}}
	{{if .Options.ClientCert}}ssl_verify_client on;{{end}}
	{{.Options.HTTP}}
	server {
		{{range .Listeners}}listen {{.}} backlog={{$.Options.Backlog}};
		{{end}}
		root "{{.Root}}";
		{{.Options.Server}}
	}
}
`))
