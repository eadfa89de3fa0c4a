package matrix

import (
	"flag"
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
			if seen[cell.ID.Key()] || (cell.ID.Requests > 0) == (cell.ID.Duration > 0) || len(cell.Target.URLs) == 0 {
				t.Fatalf("unsound cell %+v", cell)
			}
			seen[cell.ID.Key()] = true
			cell.Check(Row{})
		}
	})
}
