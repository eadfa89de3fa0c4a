package testbed

import (
	"encoding/json"
	"text/template"
)

// CaddyOptions shape the server.
type CaddyOptions struct {
	// Root is the document root. The default is a fresh folder.
	Root string
	// Files maps URL paths to the sizes of fixtures to put under Root.
	Files       map[string]int64
	NoAccessLog bool
}

// Caddy is a running Caddy. Its URL is https, and serves HTTP/1.1, HTTP/2 and HTTP/3.
type Caddy struct {
	*Server
	Certificates *Certificates
}

// StartCaddy starts Caddy with a configuration and data folders of its own.
func StartCaddy(t T, options CaddyOptions) *Caddy {
	t.Helper()
	program := Need(t, "caddy")
	caddy := &Caddy{Server: newServer(t, options.Root, options.Files), Certificates: NewCertificates(t)}
	caddy.URL, caddy.parse = "https://"+caddy.Address, parseCaddyRequest
	config := caddy.writeConfig(t, caddyConfig, struct {
		*Caddy
		Options CaddyOptions
	}{caddy, options})
	caddy.run(t, []string{
		"env", "HOME=" + caddy.Dir, "XDG_DATA_HOME=" + caddy.Dir, "XDG_CONFIG_HOME=" + caddy.Dir,
		program, "run", "--config", config, "--pidfile", caddy.PIDFile,
	}, "serving initial configuration")
	return caddy
}

var caddyConfig = template.Must(template.New("caddy.json").Parse(`{
	"admin": {"disabled": true, "config": {"persist": false}},
	"logging": {"logs": {
		"default": {"exclude": ["http.log.access"]},
		"access": {
			"include": ["http.log.access"],
			"writer": {"output": "file", "filename": "{{.Dir}}/access.log", "roll": false},
			"encoder": {"format": "json"}
		}
	}},
	"apps": {
		"tls": {"certificates": {"load_files": [
			{"certificate": "{{.Certificates.Server.CertFile}}", "key": "{{.Certificates.Server.KeyFile}}"}
		]}},
		"http": {"grace_period": "100ms", "servers": {"testbed": {
			"listen": ["{{.Address}}"],
			"protocols": ["h1", "h2", "h3"],
			"automatic_https": {"disable": true},
			"tls_connection_policies": [{}],
			{{if not .Options.NoAccessLog}}"logs": {},{{end}}
			"routes": [{"handle": [{"handler": "file_server", "root": "{{.Root}}"}]}]
		}}}
	}
}`))

func parseCaddyRequest(line string) (Request, error) {
	var entry struct {
		Status  int
		Size    int64
		Request struct {
			Port                     string `json:"remote_port"`
			Proto, Method, URI, Host string
			TLS                      struct {
				Resumed    bool
				ServerName string `json:"server_name"`
			}
		}
	}
	err := json.Unmarshal([]byte(line), &entry)
	r := &entry.Request
	return Request{
		Status: entry.Status, Bytes: entry.Size, Connection: r.Port, Protocol: r.Proto, Method: r.Method,
		URI: r.URI, Host: r.Host, ServerName: r.TLS.ServerName, Resumed: r.TLS.Resumed,
	}, err
}
