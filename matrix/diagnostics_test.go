package matrix

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const (
	oneTarget = "target \"a\" {}\n"
	someLoad  = "requests = 100\nconcurrency = 10\n"
	oneMatrix = "matrix \"m\" {\n" + someLoad + "}\n"
)

func inMatrix(body string) string { return oneTarget + "matrix \"m\" {\n" + body + "\n}\n" }
func inTarget(body string) string { return "target \"a\" {\n" + body + "\n}\n" + oneMatrix }
func inServer(body string) string { return "server \"s\" {\n" + body + "\n}\n" + oneTarget + oneMatrix }
func inLocals(body string) string { return "locals {\n" + body + "\n}\n" + oneTarget + oneMatrix }

func search(column, body string) string {
	return "search \"" + column + "\" {\nfrom = 1\nto = 50\n" + body + "\n}"
}

const (
	login  = "step \"login\" {\nonce = true\ncapture \"token\" { json = \"token\" }\n}\n"
	replay = "replay { file = \"bench.hcl\" }\n"
)

func capture(body string) string { return "step \"s\" {\ncapture \"c\" {\n" + body + "\n}\n}\n" }

func replayUnder(setting string) string {
	return someBase + "target \"a\" {\n" + replay + "}\nmatrix \"m\" {\nconcurrency = 1\n" + setting + "\n}\n"
}

func numbered(format string, count int) string {
	var lines strings.Builder
	for i := range count {
		fmt.Fprintf(&lines, format+"\n", i)
	}
	return lines.String()
}

var mistakes = []struct{ name, source string }{
	{"empty file", ""},
	{"binary file", "\x7fELF\x00\x00\x01\x02\x03"},
	{"syntax", inMatrix("requests = [1, 2")},
	{"misspelt attribute", inMatrix("requests = 10\nconcurency = 10")},
	{"misspelt block", "tagret \"a\" {}\n"},
	{"misplaced attribute", inTarget("concurrency = 10")},
	{"block for attribute", inTarget("headers {\n}")},
	{"duplicate target", oneTarget + oneTarget + oneMatrix},
	{"zero", inMatrix("requests = 10\nconcurrency = [\n1,\n0,\n]")},
	{"fraction", inMatrix("requests = 10.5\nconcurrency = 1")},
	{"comma in a list", inMatrix("requests = [10,000]\nconcurrency = 1")},
	{"comma alone", inMatrix("requests = 1,500\nconcurrency = 1")},
	{"comma in quotes", inMatrix("requests = \"10,000\"\nconcurrency = 1")},
	{"empty list", inMatrix("requests = []\nconcurrency = 1")},
	{"requests and duration", inMatrix(someLoad + `duration = "1s"`)},
	{"no length", inMatrix("concurrency = 1")},
	{"no concurrency", inMatrix("load {\nrequests = 1\n}")},
	{"no unit", inMatrix(someLoad + "cooldown = 2")},
	{"protocol", inMatrix(someLoad + `protocol = "http1.1"`)},
	{"rate and think", inMatrix(someLoad + "rate = 10\nthink = \"1s\"")},
	{"rate past the deadline", inMatrix(someLoad + "rate = 0.1")},
	{"no cell", inMatrix("requests = 1\nconcurrency = 2")},
	{"too many cells", inMatrix("requests = range(1, 2000)\nconcurrency = range(1, 2000)")},
	{"too many connections", inMatrix("duration = \"1s\"\nconcurrency = 1000001")},
	{"unknown target", inMatrix(someLoad + `targets = ["A"]`)},
	{"unknown server", inMatrix(someLoad + `server = "nginx"`)},
	{"nothing to compare", inMatrix(someLoad + `compare = "keepalive"`)},
	{"cell in a dimension", inMatrix("requests = cell.concurrency\nconcurrency = 1")},
	{"one error for many cells", inMatrix("requests = 100\nconcurrency = range(1, 50)\nmax_error_pct = cell.concurrency + 99.5")},
	{"null column", inMatrix(someLoad + "exclude = cell.rate > 5")},
	{"misspelt result", inMatrix(someLoad + "check \"c\" { condition = result.p99 < 5 }")},
	{"condition is a number", inMatrix(someLoad + "check \"c\" { condition = max(result.rps, 1) }")},
	{"result in exclude", inMatrix(someLoad + "exclude = result.rps > 1")},
	{"search and its attribute", inMatrix(someLoad + search("concurrency", "goal = true"))},
	{"search past requests", inMatrix("requests = 10\n" + search("concurrency", "goal = true"))},
	{"search of another column", inMatrix(someLoad + search("requests", "goal = true"))},
	{"command as text", inMatrix(someLoad + `before = "make clean"`)},
	{"axis of objects", inMatrix(someLoad + `axis "x" { values = [{ a = 1 }] }`)},
	{"axis of another matrix", "target \"a\" { url = \"/${axis.x}\" }\n" + oneMatrix + "matrix \"n\" {\n" + someLoad + "axis \"x\" { values = [1] }\n}"},
	{"sensitive axis", "variable \"v\" {\ndefault = \"hunter2\"\nsensitive = true\n}\n" + inMatrix(someLoad+`axis "x" { values = [upper(var.v)] }`)},
	{"variable not set", "variable \"v\" {}\n" + oneTarget + oneMatrix},
	{"url and urls", inTarget("url = \"/a\"\nurls = [\"/b\"]")},
	{"no scheme", inTarget(`url = "localhost:8080/a"`)},
	{"size", inTarget(`size = "1,5k"`)},
	{"line break in a header", inTarget(`headers = { A = "b\r\nC: d" }`)},
	{"header twice", inTarget(`headers = { A = "b", A = "c" }`)},
	{"header twice in other case", inTarget(`headers = { A = "b", a = "c" }`)},
	{"content length", inTarget("body = \"abc\"\nheaders = { Content-Length = 5 }")},
	{"connection header", inTarget(`headers = { Connection = "close" }`)},
	{"tls on the built-in server", inTarget("tls { insecure = true }")},
	{"https proxy", inTarget(`proxy = "https://me:hunter2@proxy.example:3128"`)},
	{"missing file", inTarget(`body = file("/nonexistent/body")`)},
	{"missing environment", inTarget(`headers = { A = env("BENCHMATRIX_NOT_SET") }`)},
	{"command and start", inServer("command = [\"a\"]\nstart = [\"b\"]")},
	{"file outside", inServer("command = [\"a\"]\nfiles = { \"../x\" = \"\" }")},
	{"ssh option", inServer(`ssh = "-oProxyCommand=x"`)},
	{"auto without compare", inMatrix(someLoad + `repeats = "auto"`)},
	{"auto for some cells", inMatrix(someLoad + "keepalive = [true, false]\ncompare = \"keepalive\"\nrepeats = cell.keepalive ? \"auto\" : 3")},
	{"misspelt auto", inMatrix(someLoad + `repeats = "atuo"`)},
	{"slice too short", inMatrix(someLoad + `slice = "500us"`)},
	{"slice as a bool", inMatrix(someLoad + `slice = false`)},
	{"no budget", inMatrix(someLoad + `budget = 0`)},
	{"port without a server", `base_url = "http://127.0.0.1:${server.port}"` + "\n" + oneTarget + oneMatrix},
	{"port of a server with its own", "server \"s\" { command = [\"a\"] }\ntarget \"b\" { url = \"http://h:${server.port}\" }\n" + inMatrix(someLoad+`server = "s"`)},
	{"port that the server is not told", inServer("command = [\"a\"]\nready = \"http://h:${server.port}\"")},
	{"port in a hook", "locals { p = server.port }\n" + inMatrix(someLoad+`before_cell = ["a", local.p]`)},
	{"port in a bad URL", inTarget(`url = "ftp://h:${server.port}"`)},
	{"port plus one", inServer(`command = ["a", server.port + 1]`)},
	{"port encoded", inServer(`command = ["a", base64encode("h:${server.port}")]`)},
	{"port and content length", inTarget("body = server.port\nheaders = { Content-Length = 9 }")},
	{"misspelt port", inTarget(`url = "http://h:${server.prot}"`)},
	{"folder in a target", inTarget(`connect_to = "unix:${server.dir}/s"`)},
	{"cycle", inLocals("a = local.b\nb = [local.a]")},
	{"unknown function", inLocals("a = lengh([])")},
	{"division by zero", inLocals("a = 1 / 0")},
	{"no real result", inLocals("a = pow(-1, 0.5)")},
	{"function of a fresh value", inTarget(`url = "/?${upper(each.id)}"`)},
	{"arithmetic on a capture", inTarget(login + `step "b" { body = captured.token + 1 }`)},
	{"fresh value in a host", inTarget(someData + `url = "http://h${each.row.path}"`)},
	{"fresh value as a scheme", inTarget(someData + `url = "${each.row.name}://h/"`)},
	{"fresh value as a header's name", inTarget(`headers = { (each.id) = 1 }`)},
	{"fresh value elsewhere", "locals { id = each.id }\n" + inTarget("expect_body = local.id")},
	{"fresh value in a built-in path", inTarget(`url = "/a/${each.id}"`)},
	{"fresh value in a wrong URL", inTarget(`url = "ftp://h/${each.id}"`)},
	{"fresh value and content length", inTarget("body = each.id\nheaders = { Content-Length = 9 }")},
	{"fresh value in a large body", inTarget(`body = format("%1000000s%s", "", each.id)`)},
	{"misspelt each", inTarget(`body = each.usr`)},
	{"row without data", inTarget(`body = each.row.name`)},
	{"misspelt column", inTarget(someData + `body = each.row.nme`)},
	{"empty data", inTarget("data = []\nbody = each.row.a")},
	{"data as text", inTarget(`data = "users.csv"`)},
	{"data of texts", inTarget(`data = ["a"]`)},
	{"row without a value", inTarget("data = [{ a = 1 }, {}, { b = 2 }]\nbody = each.row.a")},
	{"row with a list", inTarget("data = [{ a = [] }]\nbody = each.row.a")},
	{"row with a line break", inTarget("data = [{ a = \"b\\n\" }]\nheaders = { A = each.row.a }")},
	{"row with another host", someBase + inTarget("data = [{ a = \"/\" }, { a = \"http://h:81/\" }]\nurl = each.row.a")},
	{"row with the base's path", "base_url = \"http://h/app\"\n" + inTarget("data = [{ a = \"http://h/app/a\" }]\nurl = each.row.a")},
	{"row with a query before more", someBase + inTarget("data = [{ a = \"/a?b\" }]\nurl = \"${each.row.a}?c\"")},
	{"cookie in cookies", inTarget(`cookies = "a=b"`)},
	{"request and step", inTarget(login + `request "b" {}`)},
	{"request and urls", inTarget("urls = [\"/a\"]\nrequest \"b\" {}")},
	{"step and assets", inTarget("assets = [\"/a\"]\nstep \"b\" {}")},
	{"url in a matrix", inMatrix(`url = "/"`)},
	{"negative weight", inTarget(`request "b" { weight = -1 }`)},
	{"no weight", inTarget(`request "b" { weight = 0 }`)},
	{"too many requests", inTarget(numbered(`request "r%d" {}`, 201))},
	{"too many captures", inTarget("step \"s\" {\n" + numbered(`capture "c%d" { json = "a" }`, 65) + "}")},
	{"only once", inTarget(login)},
	{"once too late", inTarget("step \"b\" {}\n" + login)},
	{"connection header in a step", inTarget(`step "b" { headers = { Connection = "close" } }`)},
	{"inherited content length", inTarget("headers = { Content-Length = 0 }\nstep \"b\" { body = \"c\" }")},
	{"no capture", inTarget(`body = captured.token`)},
	{"misspelt capture", inTarget(login + `step "b" { body = captured.tokn }`)},
	{"capture of another target", "target \"b\" { url = \"/?${captured.token}\" }\n" + inTarget(login+`step "b" {}`)},
	{"capture too late", inTarget("step \"a\" { body = captured.c }\n" + capture(`json = "a"`))},
	{"capture that no step inherits", inTarget("headers = { A = captured.c }\n" + capture(`json = "a"`))},
	{"capture of two kinds", inTarget(capture("json = \"a\"\nregex = \"a\""))},
	{"capture under HEAD", inTarget("method = \"HEAD\"\n" + capture(`regex = "a"`))},
	{"capture with a bad regex", inTarget(capture(`regex = "(a"`))},
	{"capture with a wildcard", inTarget(capture(`json = "$.a[*].b"`))},
	{"capture with a colon", inTarget(capture(`header = "Location:"`))},
	{"replay on the built-in server", inTarget(replay)},
	{"replay of no file", someBase + inTarget(`replay { file = "none.log" }`)},
	{"replay of a folder", someBase + inTarget(`replay { file = "." }`)},
	{"replay with a query", inTarget(replay + `url = "http://h/?a"`)},
	{"replay with a method", someBase + inTarget(replay+`method = "GET"`)},
	{"replay with redirects", someBase + inTarget(replay+"follow_redirects = true")},
	{"replay with a step", someBase + inTarget(replay+`step "b" {}`)},
	{"replay with a ramp", replayUnder(`ramp = "1s"`)},
	{"replay with a rate", replayUnder("rate = 1")},
	{"replay with a search", replayUnder(search("rate", "goal = true"))},
	{"no length beside a replay", "target \"b\" {}\n" + replayUnder("")},
	{"arrivals without a rate", inMatrix(someLoad + `arrivals = "poisson"`)},
}

func TestMistakes(t *testing.T) {
	var got strings.Builder
	for _, mistake := range mistakes {
		_, err := loadText(t, mistake.source, Options{})
		if err == nil {
			t.Fatalf("%s: no error", mistake.name)
		}
		got.WriteString("-- " + mistake.name + " --\n" + err.Error() + "\n")
	}
	const golden = "testdata/mistakes.txt"
	if *update {
		if err := os.WriteFile(golden, []byte(got.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, err := os.ReadFile(golden)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), got.String()); diff != "" {
		t.Errorf("messages differ; if that is meant, run with -update (-want +got):\n%s", diff)
	}
}

func TestErrorsHoldNoSecret(t *testing.T) {
	const sensitive = "variable \"v\" {\nsensitive = true\ndefault = \"hunter2\"\n}\n"
	for _, source := range []string{
		inTarget(`headers = { Authorization = "Bearer hunter2\n" }`),
		inTarget(`heders = { Authorization = "Bearer hunter2" }`),
		inTarget(`headers = { Authorization = "Bearer hunter2 }`),
		inTarget(`headers = { Authorization = Bearer hunter2 }`),
		inTarget(`headers = { Authorization = hunter2 }`),
		inTarget(`headers = "Authorization: hunter2"`),
		inTarget(`headers = { "Authorization: hunter2" = "" }`),
		inTarget(`headers = { "Authorization": "hunter2", B = nope.x }`),
		inTarget("headers = {\nA = \"hunter2${var.nope}\" # was hunter2\n}"),
		inTarget(`Authorization = "hunter2"`),
		inTarget(`header = { Authorization = "hunter2" }`),
		inTarget(`json = { password = "hunter2" }`),
		inTarget(`cookies = "id=hunter2"`),
		inTarget(`data = "password=hunter2"`),
		inTarget(`data = [{ password = "hunter2" }, 1]`),
		inTarget(`data = [{ a = tonumber("hunter2") }]`),
		inTarget(`step "s" { body = tonumber("hunter2") }`),
		"locals { b = tonumber(\"hunter2\") }\n" + inTarget(`step "s" { body = local.b }`),
		inTarget(`"Authorization" = "hunter2"`),
		inTarget("body = <<END\nhunter2 ${nope.x}\nEND"),
		inTarget("body = <<END\nhunter2\n"),
		inTarget(`body = tonumber("hunter2")`),
		inTarget(`body = "{"password": "hunter2"}"`),
		inTarget(`url = "http://me:hunter2@host:99999/"`),
		inTarget(`url = "http://me:a/hunter2@host/"`),
		inTarget(`url = "me:hunter2@host/"`),
		inTarget(`url = "http://me:a@hunter2@${nope.x}/"`),
		inTarget(`size = "http://me:hunter2@host/"`),
		inServer(`env = { "A=" = "hunter2" }`),
		`target "a" { body = "hunter2" } x`,
		"variable \"v\" {\ndefault = [\"hunter2\", nope]\nsensitive = true\n}\n",
		"variable \"v\" {\ndefalt = \"hunter2\"\nsensitive = true\n}\n",
		"variable \"v\" { default = \"hunter2\", sensitive = true }\n",
		"locals {\nh = { A = \"hunter2\", B = 1 / 0 }\n}\n" + inTarget("headers = local.h"),
		sensitive + inMatrix("requests = var.v\nconcurrency = 1"),
		sensitive + inMatrix(someLoad+"timeout = upper(var.v)"),
		sensitive + inLocals("a = tonumber(upper(var.v))"),
		sensitive + inLocals("a = file(var.v)"),
		sensitive + inLocals("a = { for k in [1, 2] : upper(var.v) => k }"),
		sensitive + inTarget("tls { ca_file = upper(var.v) }"),
	} {
		_, err := loadText(t, source, Options{})
		if err == nil || strings.Contains(strings.ToLower(err.Error()), "hunter2") {
			t.Errorf("%s\ngave: %v", source, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	for _, mistake := range mistakes {
		f.Add(mistake.source)
	}
	f.Add(everything)
	f.Fuzz(func(t *testing.T, source string) {
		plan, err := loadText(t, source, Options{})
		if err != nil {
			if text := err.Error(); strings.Contains(text, "goroutine ") || !strings.Contains(text, "bench.hcl") {
				t.Fatalf("unfit message: %s", text)
			}
			return
		}
		seen := map[string]bool{}
		for _, cell := range cellsOf(plan) {
			if seen[cell.ID.Key()] || (cell.ID.Requests > 0) == (cell.ID.Duration > 0) && cell.Target.Replay == nil || len(cell.Target.URLs) == 0 {
				t.Fatalf("unsound cell %+v", cell)
			}
			seen[cell.ID.Key()] = true
			cell.Check(Row{})
		}
	})
}
