package testbed

import (
	"slices"
	"text/template"
)

// HAProxyOptions shape the proxy, which has the frontend "web" and the backend "app" with the server "one".
type HAProxyOptions struct {
	// Upstream is the address of that server.
	Upstream string
	// Global, Frontend and Backend are further lines for those sections, and Server further words for the server's line.
	Global, Frontend, Backend, Server string
	// Wrap is a command that executes haproxy, such as taskset or prlimit.
	Wrap []string
}

// HAProxy is a running haproxy.
type HAProxy struct {
	*Server
	// StatsURL leads to its stats page, which has a frontend of its own.
	StatsURL string
}

// StartHAProxy starts haproxy with a master and a worker, as its systemd unit does.
func StartHAProxy(t T, options HAProxyOptions) *HAProxy {
	t.Helper()
	program, stats := Need(t, "haproxy"), freeAddress(t)
	proxy := &HAProxy{Server: newServer(t, "", nil), StatsURL: "http://" + stats + "/stats"}
	config := proxy.writeConfig(t, haproxyConfig, struct {
		*HAProxy
		Options HAProxyOptions
		Stats   string
	}{proxy, options, stats})
	proxy.run(t, slices.Concat(options.Wrap, []string{program, "-W", "-db", "-f", config, "-p", proxy.PIDFile}), "Loading success")
	return proxy
}

var haproxyConfig = template.Must(template.New("haproxy.cfg").Parse(`
global
	maxconn 2000
	{{.Options.Global}}
defaults
	mode http
	timeout connect 5s
	timeout client 30s
	timeout server 30s
frontend web
	bind {{.Address}}
	default_backend app
	{{.Options.Frontend}}
backend app
	{{.Options.Backend}}
	server one {{.Options.Upstream}} {{.Options.Server}}
frontend stats
	bind {{.Stats}}
	stats enable
	stats uri /stats
`))
