package matrix

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"benchmatrix/internal/hclsafe"
)

// writeFiles takes pairs of name and content, and returns their folder.
func writeFiles(t *testing.T, pairs ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(pairs); i += 2 {
		if err := os.WriteFile(filepath.Join(dir, pairs[i]), []byte(pairs[i+1]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func loadText(t *testing.T, source string, options Options, files ...string) (*Plan, error) {
	t.Helper()
	dir := writeFiles(t, append(files, "bench.hcl", source)...)
	plan, err := Load(filepath.Join(dir, "bench.hcl"), options)
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), dir+"/", ""))
	}
	return plan, nil
}

func mustLoad(t *testing.T, source string, options Options, files ...string) *Plan {
	t.Helper()
	plan, err := loadText(t, source, options, files...)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func cellsOf(plan *Plan) []Cell {
	var cells []Cell
	for _, m := range plan.Matrices {
		cells = append(cells, m.Cells...)
	}
	return cells
}

func namesOf(plan *Plan) []string {
	var names []string
	for _, cell := range cellsOf(plan) {
		names = append(names, cell.ID.String())
	}
	return names
}

func wantEqual[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Cell{}, Target{}, Server{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

const everything = `
base_url = "https://me:p%40ss word@Bücher.example/app/"
locals { name = "w${axis.workers}" }
target "page" {
  url           = "a b/ü%20?q=${local.name}#top"
  assets        = [" /a.css ", "", "# old", "http://127.0.0.1/b.js"]
  size          = "1.5 KIB"
  method        = "post"
  headers       = { b = 1, A = "xyzzy", Gone = null }
  body          = "payload"
  expect_status = ["200", 404]
  expect_body   = "ok"
  connect_to    = "unix:/run/web.sock"
  tls { insecure = "TRUE" }
}
server "web" {
  command = ["web", "-c", "${server.dir}/web.conf"]
  env     = { KEY = "plugh" }
  files   = { "web.conf" = "workers ${axis.workers}; root ${server.dir}" }
  ready   = "http://127.0.0.1:8080"
}
matrix "m" {
  axis "workers" { values = [4, 8] }
  duration    = "1.5s"
  think       = "100ms"
  protocol    = "H2"
  compare     = "workers"
  server      = "web"
  repeats     = "3"
  warmup      = "auto"
  interval    = "1s"
  on_limit    = "try"
  before      = ["make"]
  before_cell = ["echo", axis.workers]
  settle { cpu_below = 20 }
  search "concurrency" {
    from = 10
    to   = axis.workers * 100
    goal = result.p99_ms < cell.concurrency
  }
}
`

func TestEveryAttributeReachesTheCell(t *testing.T) {
	plan := mustLoad(t, everything, Options{})
	const base = "https://me:p%40ss%20word@xn--bcher-kva.example/app"
	cell := plan.Matrices[0].Cells[1]
	cell.Server = cell.Server.In("/srv")
	wantEqual(t, Cell{
		ID: Identity{Matrix: "m", Target: "page", Duration: 1500 * time.Millisecond, Keepalive: true, Protocol: H2, Think: 100 * time.Millisecond, Axes: []AxisValue{{"workers", "8"}}},
		Target: &Target{
			URLs: []string{base + "/a%20b/%C3%BC%20?q=w8"}, Assets: []string{base + "/a.css", "http://127.0.0.1/b.js"},
			Size: Known[int64](1536), Method: "POST", Headers: []Header{{"A", "xyzzy"}, {"b", "1"}}, Body: "payload",
			ExpectStatus: []int{200, 404}, ExpectBody: "ok", ConnectTo: "unix:/run/web.sock", TLS: TLS{Insecure: true},
		},
		Repeats: 3, AutoWarmup: true, Cooldown: time.Second, Timeout: 30 * time.Second, Interval: time.Second,
		Settle: &Settle{CPUBelow: 20, Timeout: time.Minute}, ConnectionsPerUser: 6, Seed: 1, OnLimit: OnLimitTry,
		BeforeCell: Command{"echo", "8"}, Search: &Search{Column: "concurrency", From: 10, To: 800},
		Server: &Server{
			Name: "web", Command: Command{"web", "-c", "/srv/web.conf"}, Env: map[string]string{"KEY": "plugh"},
			Files: map[string]string{"web.conf": "workers 8; root /srv"}, Ready: "http://127.0.0.1:8080/", ReadyTimeout: 30 * time.Second,
		},
	}, cell)
	wantEqual(t, serverDirPlaceholder+"/web.conf", plan.Matrices[0].Cells[1].Server.Command[2])
	wantEqual(t, "axis.workers", plan.Matrices[0].Compare)
	wantEqual(t, "1 (sensitive) (sensitive) (sensitive) (sensitive)", plan.Redact("1 xyzzy plugh payload p@ss word"))
}

func TestProduct(t *testing.T) {
	plan := mustLoad(t, `target "b" {}`+"\n"+inMatrix(`
requests    = [10, "10", 1e1]
concurrency = [5, 20]
exclude     = cell.target == "a" && !cell.keepalive
load {}
load { concurrency = 5 }
load {
  duration  = "2s"
  keepalive = false
}`), Options{})
	wantEqual(t, []string{
		"b, 10 requests, 5 connections", "b, 2 s, 5 connections, no keep-alive", "b, 2 s, 20 connections, no keep-alive",
		"a, 10 requests, 5 connections",
	}, namesOf(plan))
	wantEqual(t, 2, plan.Matrices[0].Dropped)
	cells := cellsOf(plan)
	if cells[0].Target != cells[1].Target || !cells[0].Target.BuiltIn || cells[0].Deadline != 10*time.Minute {
		t.Errorf("want one shared built-in target and the default deadline: %+v", cells[:2])
	}
}

func TestSavedFormsReadAlike(t *testing.T) {
	clean := inTarget("body = <<END\nsmørbrød\nEND")
	want := mustLoad(t, clean, Options{})
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for _, source := range []string{
		"\uFEFF" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), utf16, "# caf\xe9\n\n" + strings.ReplaceAll(clean, "ø", "\xf8"), strings.ReplaceAll(clean, " = ", "\t=  "),
	} {
		got := mustLoad(t, source, Options{})
		wantEqual(t, cellsOf(want), cellsOf(got))
		wantEqual(t, want.Digest, got.Digest)
	}
	if changed := mustLoad(t, strings.Replace(clean, "100", "101", 1), Options{}); changed.Digest == want.Digest {
		t.Error("the digest misses a change")
	}
}

func TestBodyIsSentByteForByte(t *testing.T) {
	for _, content := range []string{"a\r\nb\r\n", "\x89PNG\x00\xff\xfe", "\uFEFFe\u0301", "caf\xe9", "\U0010FE41"} {
		source := "locals { part = file(\"body\") }\n" + inTarget(`body = "<${local.part}>"`)
		wantEqual(t, "<"+content+">", cellsOf(mustLoad(t, source, Options{}, "body", content))[0].Target.Body)
	}
}

func TestURLListFile(t *testing.T) {
	for _, expression := range []string{`lines(file("urls"))`, `split("\n", file("urls"))`, `file("urls")`} {
		plan := mustLoad(t, inTarget("urls = "+expression), Options{BaseURL: "http://[::1]:81/x"}, "urls", "\uFEFF# list\r\n /a \r\n\r\nb c")
		wantEqual(t, []string{"http://[::1]:81/x/a", "http://[::1]:81/x/b%20c"}, cellsOf(plan)[0].Target.URLs)
	}
}

func TestVariables(t *testing.T) {
	for _, test := range []struct{ fallback, given, want string }{
		{`"a"`, "007", "007"}, {`"a"`, "${x}", "${x}"}, {"1", "1e3", "1000"}, {"1", `"7"`, "7"}, {"1", "[1, 2]", "[1, 2]"},
		{"[1]", "10,20", "[10, 20]"}, {"[1]", "10", "[10]"}, {`["a"]`, "1s, 2s", `["1s", "2s"]`}, {"[true]", "TRUE,false", "[true, false]"},
		{"true", "FALSE", "false"}, {"null", "a b", "a b"}, {`""`, "http://me:pw@host/", "http://me:***@host/"},
		{"1", "ten", "takes a number"}, {"1", "1,500", "takes a number"}, {"[1]", "10,000", "Comma in a number"},
		{"[1]", strings.Repeat("[", 50_000), "Nested too deep"},
	} {
		plan, err := loadText(t, "variable \"v\" { default = "+test.fallback+" }\n"+oneTarget+oneMatrix, Options{Vars: []string{"v=" + test.given}})
		if err == nil {
			wantEqual(t, test.want, plan.Variables["v"])
		} else if !strings.Contains(err.Error(), test.want) {
			t.Errorf("default %s: want %q, got %v", test.fallback, test.want, err)
		}
	}
}

func TestVariablePrecedenceAndSecrecy(t *testing.T) {
	source := inTarget("headers = local.h") + `
locals { h = { A = var.token } }
variable "a" { default = 0 }
variable "b" { default = 0 }
variable "c" { default = 0 }
variable "d" { default = 0 }
variable "token" { default = 0 }`
	for _, name := range []string{"BENCHMATRIX_VAR_B", "benchmatrix_var_c", "BENCHMATRIX_VAR_d", "BENCHMATRIX_VAR_other"} {
		t.Setenv(name, "1")
	}
	file := filepath.Join(writeFiles(t, "vars", "c = 2\r\nd = 2"), "vars")
	plan := mustLoad(t, source, Options{VarFiles: []string{file}, Vars: []string{"d=3"}})
	wantEqual(t, map[string]string{"a": "0", "b": "1", "c": "2", "d": "3", "token": "(sensitive)"}, plan.Variables)
}

func TestExamples(t *testing.T) {
	paths, _ := filepath.Glob("../examples/*.hcl")
	totals := map[string][2]int64{}
	for _, path := range paths {
		plan, err := Load(path, Options{})
		if err != nil {
			t.Fatal(err)
		}
		var total [2]int64
		for _, cell := range cellsOf(plan) {
			total = [2]int64{total[0] + 1, total[1] + cell.ID.Requests*int64(cell.Repeats)}
		}
		totals[filepath.Base(path)] = total
	}
	wantEqual(t, [2]int64{90, 996_357}, totals["full.hcl"])
}

func TestLanguagePage(t *testing.T) {
	page, err := os.ReadFile("../docs/language.md")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("TOKEN", "secret")
	blocks := regexp.MustCompile("(?s)```hcl\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(blocks) == 0 {
		t.Fatal("the page has no example")
	}
	for _, block := range blocks {
		mustLoad(t, block[1], Options{}, "urls.txt", "/a\n", "httpd.conf.tpl", "${workers} ${dir}")
	}
	for _, name := range append(fileSchema.names(), hclsafe.NewEvaluator(t.Context(), "").Functions()...) {
		if !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("the page does not mention %s", name)
		}
	}
}

func TestMemoryLimitCountsWhatThePlanKeeps(t *testing.T) {
	_, err := loadText(t, inTarget("urls = range(3000)"), Options{BaseURL: "http://host/" + strings.Repeat("a", 100_000)})
	if err == nil || !strings.Contains(err.Error(), "bench.hcl:2: Past a limit") || !strings.Contains(err.Error(), "memory limit") {
		t.Errorf("got %v", err)
	}
}
