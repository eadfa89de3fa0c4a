package matrix

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

func withServers(list, inApp, inWeb string) string {
	return fmt.Sprintf(`
base_url = "http://127.0.0.1:${server.port}"
target "a" {}
server "app" {
  %s
}
server "web" {
  command = ["web", server.port]
  %s
}
matrix "m" {
  requests    = 1
  concurrency = 1
  server      = %s
}`, inApp, inWeb, list)
}

const (
	bothServers = `["app", "web"]`
	appOnPort   = `command = ["app", server.port]`
	usesApp     = `env = { APP = servers.app.port }`
)

func TestAServerReachesAnEarlierOne(t *testing.T) {
	plan := mustLoad(t, `locals { socket = "${servers.app.dir}/socket" }`+withServers(bothServers, `command = ["app", local.socket, servers.app.port]`, `
  files      = { conf = templatefile("conf", { app = servers.app }) }
  status_url = "http://127.0.0.1:${servers.app.port}/status"
  env        = { TOKEN = "xyzzy ${servers.app.port}", AT = format("%v %s", servers["app"].port, local.socket) }`), Options{}, "conf", "${jsonencode(app)}")
	cell := cellsOf(plan)[0]
	wantEqual(t, Command{"app", "/a/socket", "81"}, cell.Backends[0].At(81).In("/a").Command)
	wantEqual(t, &Server{
		Name: "web", Command: Command{"web", "82"}, Env: map[string]string{"TOKEN": "xyzzy 81", "AT": "81 /a/socket"},
		Files: map[string]string{"conf": `{"dir":"/a","port":81}`}, StatusURL: "http://127.0.0.1:81/status", ReadyTimeout: defaultReadyTimeout,
	}, cell.Server.Reaching("app", "/a", 81).At(82).In("/b"))
	wantEqual(t, `{"dir":"servers.app.dir","port":servers.app.port} (sensitive)`, plan.Redact(cell.Server.Files["conf"]+" xyzzy 81"))
}

func TestMistakesAmongServers(t *testing.T) {
	for want, source := range map[string]string{
		`There is no server block "ap". Did you mean "app"?`: withServers(`["ap", "web"]`, appOnPort, ""),
		`Server "web" is listed twice`:                       withServers(`["web", "web"]`, appOnPort, ""),
		`server is an empty list`:                            withServers(`[]`, appOnPort, ""),
		`server must be text, not null`:                      withServers(`[null, "web"]`, appOnPort, ""),
		`There is no servers.ap. Did you mean "app"?`:        withServers(bothServers, appOnPort, `env = { A = servers.ap.port }`),
		`There is no servers.app.prot. Did you mean "port"?`: withServers(bothServers, appOnPort, `env = { A = servers.app.prot }`),
		`matrix "m" does not list that server`:               withServers(`"web"`, appOnPort, usesApp),
		`matrix "m" starts that server after it`:             withServers(`["web", "app"]`, appOnPort, usesApp),
		`nothing tells server "app" its port`:                withServers(bothServers, `command = ["app"]`, usesApp),
		`has neither command nor start`:                      withServers(bothServers, `ssh = "host"`, usesApp),
		`which is that of the last server, but "app" is not`: withServers(`["web", "app"]`, `command = ["app"]`, ""),
		`Arithmetic on server.port`:                          withServers(bothServers, appOnPort, `env = { A = servers.app.port + 1 }`),
		`only a server block sees other servers`:             withServers(bothServers, appOnPort, "") + "\n" + `target "b" { body = servers.app.port }`,
	} {
		if _, err := loadText(t, source, Options{}); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "bench.hcl:") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheSidesServersAreMatchedByName(t *testing.T) {
	source := `variable "list" { default = ["app", "web"] }` + withServers("var.list", appOnPort, "")
	for old, want := range map[string][]string{
		`["app", "web"]`: nil,
		`["web"]`:        {"servers of matrix m", "command of server app"},
		`["app"]`:        {"servers of matrix m", "command of server web"},
		`["web", "app"]`: {"servers of matrix m"},
	} {
		plan, err := LoadSides(filepath.Join(writeFiles(t, "bench.hcl", source), "bench.hcl"), Options{}, OldSide{Vars: []string{"list=" + old}})
		if err != nil {
			t.Fatal(err)
		}
		var names []string
		for _, difference := range plan.Against.Differences {
			names = append(names, difference.Name)
		}
		wantEqual(t, want, names)
		wantEqual(t, old, `["`+strings.Join(serverList(cellsOf(plan)[0].Servers()), `", "`)+`"]`)
	}
}
