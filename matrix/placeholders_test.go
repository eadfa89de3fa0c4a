package matrix

import (
	"testing"

	"benchmatrix/internal/weburl"
)

const portServer = `
server "s" {
  command = ["web", format("%d %v", server.port, server.port)]
  env     = { PORT = server.port }
  files   = { "${server.port}.json" = templatefile("conf", { port = server.port }) }
  ready   = "http://[::1]:${server.port}"
}
matrix "m" {
  requests    = 1
  concurrency = 1
  server      = "s"
}
`

func TestServerPortIsFilledIn(t *testing.T) {
	plan := mustLoad(t, portServer+`
locals { host = "127.0.0.1:${server.port}" }
base_url = "http://${local.host}"
target "a" {
  assets  = ["/b"]
  headers = { Host = local.host }
  body    = "xyzzy ${server.port}"
}`, Options{}, "conf", "${jsonencode({ port = port })}")
	cell := cellsOf(plan)[0]
	target, server := cell.Target.At(81), cell.Server.At(81)
	wantEqual(t, &Target{
		URLs: []string{"http://127.0.0.1:81/a"}, Assets: []string{"http://127.0.0.1:81/b"},
		Method: "GET", Headers: []Header{{"Host", "127.0.0.1:81"}}, Body: "xyzzy 81",
	}, target)
	wantEqual(t, &Server{
		Name: "s", Command: Command{"web", "81 81"}, Env: map[string]string{"PORT": "81"},
		Files: map[string]string{"81.json": `{"port":81}`}, Ready: "http://[::1]:81/", ReadyTimeout: defaultReadyTimeout,
	}, server)
	wantEqual(t, []bool{true, true, true, true}, []bool{cell.Target.UsesServerPort(), cell.Server.UsesPort(), target.At(82) == target, server.At(82) == server})
	wantEqual(t, "http://127.0.0.1:server.port/a, got (sensitive) on 81", plan.Redact(cell.Target.URLs[0]+", got xyzzy 81 on 81"))
}

func TestUsesServerPortGoesByWhatIsDialled(t *testing.T) {
	for body, want := range map[string]bool{
		`url = "http://u:p@h:${server.port}"`:                                  true,
		`url = "http://h/a:${server.port}/"`:                                   false,
		"url = \"http://h\"\nconnect_to = \"h:${server.port}\"":                true,
		"url = \"http://h\"\nproxy = \"http://h:${server.port}\"":              true,
		"url = \"http://h:${server.port}\"\nconnect_to = \"unix:/run/socket\"": false,
	} {
		target := cellsOf(mustLoad(t, portServer+"target \"a\" {\n"+body+"\n}", Options{}, "conf", ""))[0].Target
		if target.UsesServerPort() != want || target.At(1) == target {
			t.Errorf("%s: want %t and a port to fill in", body, want)
		}
	}
}

func TestThePlaceholdersDigitsMayBeData(t *testing.T) {
	target := cellsOf(mustLoad(t, inTarget(`body = "id=`+weburl.PortPlaceholder+`"`), Options{}))[0].Target
	wantEqual(t, "id="+weburl.PortPlaceholder, target.At(81).Body)
}
