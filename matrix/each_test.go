package matrix

import (
	"fmt"
	"strings"
	"testing"

	"benchmatrix/internal/placeholder"
)

const (
	someBase          = "base_url = \"http://h\"\n"
	sensitiveVariable = "variable \"v\" {\nsensitive = true\ndefault = \"hunter2\"\n}\n"
	someData          = "data = [{ name = \"ann\", \"a b\" = 1, path = \"/p\" }]\n"
)

func onlyTarget(t *testing.T, body string, files ...string) *Target {
	t.Helper()
	return cellsOf(mustLoad(t, someBase+inTarget(body), Options{}, files...))[0].Target
}

// spelled writes each placeholder as <NAME:ESCAPES>.
func spelled(text string) string {
	return placeholder.Replace(text, func(_ string, v placeholder.Value) string { return fmt.Sprintf("<%s:%s>", v, v.Escapes) })
}

func TestExpressionsMovePlaceholders(t *testing.T) {
	for expression, want := range map[string]string{
		`"${each.id}-${each.row["a b"]}"`:                                  `<each.id:>-<each.row.a b:>`,
		`jsonencode([each.n, each.user, each.id, "u${each.n}"])`:           `[<each.n:v>,<each.user:v>,"<each.id:j>","u<each.n:j>"]`,
		`jsonencode(["\"${each.n}", "${each.n}${each.n}"])`:                `["\"<each.n:j>","<each.n:j><each.n:j>"]`,
		`jsonencode([tostring(each.n), format("%d", each.user)])`:          `["<each.n:jj>","<each.user:jj>"]`,
		`jsonencode(merge(each.row, { path = null }))`:                     `{"a b":"<each.row.a b:j>","name":"<each.row.name:j>","path":null}`,
		`urlencode(jsonencode({ q = each.row.name }))`:                     `%7B%22q%22%3A%22<each.row.name:jq>%22%7D`,
		`jsonencode(jsonencode(each.n))`:                                   `"<each.n:vj>"`,
		`format("%03d%% %d %v %[2]s", 7, each.n, each.id)`:                 `007% <each.n:> <each.id:> <each.n:>`,
		`join(",", formatlist("%s=%d", ["a", "b"], [each.n, each.user]))`:  `a=<each.n:>,b=<each.user:>`,
		`join("&", [for k, v in each.row : "${k}=${v}" if k == "name"])`:   `name=<each.row.name:>`,
		`length(each.row) > 2 ? lookup(each.row, "name", "") : each.id`:    `<each.row.name:>`,
		`templatefile("t", { each = each, parts = [each.user, "x"] })`:     `ID <each.row.name:> <each.user:>x`,
		`"${upper(cell.target)}${try(local.row.missing, local.row.name)}"`: `A<each.row.name:>`,
	} {
		plan := mustLoad(t, "locals { row = each.row }\n"+inTarget(someData+"body = "+expression), Options{},
			"t", `${upper("id")} ${each.row.name} %{for part in parts}${part}%{endfor}`)
		wantEqual(t, want, spelled(cellsOf(plan)[0].Target.Body))
	}
}

func TestNothingIsComputedFromAPlaceholder(t *testing.T) {
	for _, expression := range []string{
		`upper(each.id)`, `base64encode("a:${each.row.name}")`, `substr(each.id, 0, 4)`, `length(each.id)`, `replace("a", "a", each.id)`,
		`sort([each.id])[0]`, `contains([each.id], "a")`, `coalesce(each.row.name, "a")`, `tonumber(each.n)`, `abs(each.n)`, `max([each.n]...)`,
		`format("%05d", each.n)`, `format("%d", each.row.name)`, `format("%q", each.id)`, `format("%v", [each.id])`, `format(each.id)`,
		`format("%[2]s %[1]x", each.n, 1)`, `format(["%.2s", each.id]...)`, `formatlist("%5s", [each.id])[0]`,
		`each.n + 1`, `-each.n`, `each.n % 2`, `each.n < 5`, `each.row.name == "ann"`, `[each.id] != []`, `!each.id`, `each.id ? 1 : 2`,
		`["a"][each.n]`, `element(["a"], each.n)`, `lookup({}, each.id, "a")`, `jsonencode({ (each.id) = 1 })`, `jsonencode(zipmap([each.id], [1]))`,
		`jsonencode({ for v in [each.id] : v => 1 })`, `[for c in each.id : c][0]`, `[for c in [1] : c if each.id][0]`, `"%{if each.id}a%{endif}"`,
		`upper(merge({ a = each.id }, { b = var.v }).a)`, `sort(concat([each.id], [var.v]))[0]`, `concat([each.id], [var.v]) == []`,
		`try(upper(each.id), "a")`, `can(each.n + 1)`, `file(each.id)`, `env(each.id, "")`, `templatefile(each.id, {})`, `templatefile("t", { id = each.id })`,
	} {
		_, err := loadText(t, inTarget(someData+"body = "+expression)+sensitiveVariable, Options{}, "t", "\n${upper(id)}")
		place := map[bool]string{false: "bench.hcl:3", true: "t:2"}[strings.Contains(expression, `"t"`)]
		if got := fmt.Sprint(err); !strings.HasPrefix(got, place+": Value not known yet") || !strings.Contains(got, "cannot work on each.") || strings.Contains(got, "\n\n") {
			t.Errorf("%s: got %v", expression, err)
		}
	}
}

func TestAValueMayBeAWholeURL(t *testing.T) {
	for url, want := range map[string]string{
		`each.row.path`:                    "<each.row.path:t>",
		`" ${each.row.name} "`:             "<each.row.name:t>",
		`"${each.row.path}?n=${each.n}"`:   "<each.row.path:t>?n=<each.n:>",
		`"${each.row.name}/a b"`:           "<each.row.name:>/a%20b",
		`"/${each.row.name}"`:              "<each.row.name:>",
		`urlencode(each.row.path)`:         "<each.row.path:q>",
		`"/go?to=http://${each.row.name}"`: "go?to=http://<each.row.name:>",
	} {
		wantEqual(t, "http://h/"+want, spelled(onlyTarget(t, someData+"url = "+url).URLs[0]))
	}
	wantEqual(t, "http://h/<each.row.path:t>", spelled(onlyTarget(t, someData+"assets = [each.row.path]").Assets[0]))
}

func TestPlaceholdersAreShownByName(t *testing.T) {
	plan := mustLoad(t, sensitiveVariable+inTarget(`
url     = "/a?n=${each.n}&id=${each.id}"
headers = { X-Token = each.id, X-Id = "id=${each.id}", Cookie = "s=xyzzyplugh; n=${each.n}", X-Key = "${strrev(var.v)}${each.n}" }
body    = each.n`), Options{})
	url := cellsOf(plan)[0].Target.URLs[0]
	wantEqual(t, "/a?n=${each.n}&id=${each.id}", plan.Redact(url))
	wantEqual(t, "/a?n=${each.n}&id=${each.id}", plan.RedactInput(url))
	wantEqual(t, "(sensitive)7 (sensitive)7", plan.Redact("s=xyzzyplugh; n=7 2retnuh7"))
}
