package matrix

import (
	"path/filepath"
	"testing"

	"github.com/tidwall/gjson"
	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/placeholder"
)

func TestAMixInheritsFromItsTarget(t *testing.T) {
	target := onlyTarget(t, `
method        = "post"
headers       = { A = 1, B = 2 }
body          = "abc"
size          = 5
expect_status = 201
request "all" { weight = 0.5 }
request "off" { weight = 0 }
request "own" {
  url           = "/x"
  method        = "PUT"
  headers       = { a = null, b = 3, Content-Length = 0 }
  body          = null
  size          = null
  expect_status = [204]
  expect_body   = "ok"
}`)
	wantEqual(t, &Target{URLs: []string{"http://h/all", "http://h/x"}, Method: "POST", Requests: []Request{
		{Name: "all", Weight: 0.5, URL: "http://h/all", Method: "POST", Headers: []Header{{"A", "1"}, {"B", "2"}}, Body: "abc", Size: Known[int64](5), ExpectStatus: []int{201}},
		{Name: "own", Weight: 1, URL: "http://h/x", Method: "PUT", Headers: []Header{{"b", "3"}, {"Content-Length", "0"}}, ExpectStatus: []int{204}, ExpectBody: "ok"},
	}}, target)
}

func TestStepsSeeEarlierCaptures(t *testing.T) {
	target := cellsOf(mustLoad(t, inTarget(`
url     = "http://h/home"
cookies = true
headers = { Authorization = "Bearer ${captured.token}" }
step "login" {
  once = true
  url  = "/login"
  capture "token" { json = "auth.token" }
}
step "list" {
  capture "next" { header = "Location" }
  capture "id" { regex = "id=(\\d+)" }
}
step "item" { url = captured.next }`), Options{}))[0].Target
	bearer := []Header{{"Authorization", "Bearer " + placeholder.Value{Source: placeholder.Captured, Name: "token"}.Placeholder()}}
	next := "http://h/" + placeholder.Value{Source: placeholder.Captured, Name: "next", Escapes: []placeholder.Escape{placeholder.Target}}.Placeholder()
	wantEqual(t, &Target{URLs: []string{"http://h/home", next, "http://h/login"}, Method: "GET", InOrder: true, Cookies: true, Requests: []Request{
		{Name: "login", Once: true, URL: "http://h/login", Method: "GET", Captures: []Capture{{Name: "token", JSON: "auth.token"}}},
		{Name: "list", URL: "http://h/home", Method: "GET", Headers: bearer, Captures: []Capture{{Name: "next", Header: "Location"}, {Name: "id", Regex: `id=(\d+)`}}},
		{Name: "item", URL: next, Method: "GET", Headers: bearer},
	}}, target)
}

func TestJSONPathsAsPeopleTypeThem(t *testing.T) {
	for typed, want := range map[string]string{
		"$.items[0].id": "items.0.id", "$[1][2]": "1.2", "[0].id": "0.id", ".a.[0]": "a.0", "$": "@this", "$oid": "$oid", "$['a.b'].c": `a\.b.c`,
		`a.#(b==\"[0]\").c`: `a.#(b=="[0]").c`, "..0.a": "..0.a",
	} {
		wantEqual(t, want, onlyTarget(t, "step \"s\" {\ncapture \"c\" { json = \""+typed+"\" }\n}").Requests[0].Captures[0].JSON)
	}
}

func TestServerPortInBlocks(t *testing.T) {
	target := cellsOf(mustLoad(t, portServer+`
target "a" {
  step "s" {
    url     = "http://h:${server.port}/s"
    headers = { Origin = "h:${server.port}" }
    body    = server.port
  }
}`, Options{}, "conf", ""))[0].Target
	wantEqual(t, []Request{{Name: "s", URL: "http://h:81/s", Method: "GET", Headers: []Header{{"Origin", "h:81"}}, Body: "81"}}, target.At(81).Requests)
	wantEqual(t, []string{"http://h:82/s", "82"}, []string{target.At(82).URLs[0], target.At(82).Requests[0].Body})
	wantEqual(t, true, target.UsesServerPort())
}

func TestOriginsAreThoseThatTheFileNames(t *testing.T) {
	plan := mustLoad(t, `
base_url = "http://me:pw@base:8080/app"
target "follows" {
  url              = "http://own/"
  follow_redirects = true
}
target "used" { url = "https://used-${cell.concurrency}/a" }
target "unused" {
  urls = ["http://unused/a", "/b", "http://h:${server.port}/"]
  body = cell.concurrency
}
target "unknown" { url = "http://${cell.concurrency}.test/" }
target "steps" {
  step "s" { url = "http://step/" }
}
matrix "m" {
  targets     = ["follows", "used"]
  requests    = 10
  concurrency = [1, 2]
}`, Options{})
	wantEqual(t, []string{"http://base:8080", "http://step", "http://unused", "https://used-1", "https://used-2"}, cellsOf(plan)[0].Target.Origins)
	wantEqual(t, nil, cellsOf(plan)[2].Target.Origins)
}

func TestSidesDifferInTheirBlocks(t *testing.T) {
	dir := writeFiles(t, "bench.hcl", `variable "n" { default = 2 }`+"\n"+inTarget(`
data = [{ v = "row${var.n}" }]
request "fixed" { size = var.n }
request "fresh" {
  url    = "/fresh?id=${each.id}&n=${var.n}"
  weight = var.n
  body   = "${each.row.v}${var.n}"
}`))
	plan, err := LoadSides(filepath.Join(dir, "bench.hcl"), Options{}, OldSide{Vars: []string{"n=1"}})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, diff := range plan.Against.Differences {
		got = append(got, diff.Name)
		for _, line := range diff.Lines {
			if line.Side == SideOld {
				got = append(got, line.Text)
			}
		}
	}
	wantEqual(t, []string{
		"target a", "request fixed: size 1 byte", "request fresh: url /fresh?id=${each.id}&n=1", "request fresh: weight 1",
		"body of request fresh of target a", "data of target a",
	}, got)
	old := cellsOf(plan)[0].Target
	wantEqual(t, []string{"/fixed?side=old", "/side=old/fresh?id=${each.id}&n=1"}, fillEach(old.URLs, plan.Redact))
	wantEqual(t, old.URLs, []string{old.Requests[0].URL, old.Requests[1].URL})
}

func TestAnotherServerGetsOnlyTheStepsThatAreMeasuredThere(t *testing.T) {
	dir := writeFiles(t, "bench.hcl", someBase+`
target "moves" {
  data = [{ url = "http://h/a" }]
  step "s" { url = each.row.url }
}
`+inTarget(login+`step "s" { url = "http://fixed/" }`))
	plan, err := LoadSides(filepath.Join(dir, "bench.hcl"), Options{}, OldSide{BaseURL: "http://old"})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, cell := range cellsOf(plan) {
		got = append(got, plan.Redact(cell.Target.URLs[0]))
	}
	wantEqual(t, []string{"http://old/${each.row.url}", "http://h/${each.row.url}", "http://fixed/"}, got)
}

func FuzzJSONPath(f *testing.F) {
	f.Add(`$.a[0]['b.c'].#(d=="[1]")`)
	f.Fuzz(func(t *testing.T, typed string) {
		d := &decoder{evaluator: hclsafe.NewEvaluator(t.Context(), ".")}
		path := value{cty: cty.StringVal(typed), scope: d.newScope(nil), from: &expression{name: "json"}}.jsonPath()
		if gjson.Get(`{"a":[{"b.c":1}]}`, path); path == "" {
			t.Errorf("%q became no path, which would mean another kind of capture", typed)
		}
	})
}
