package matrix

import (
	"fmt"
	"strings"
	"testing"
)

const usersTarget = `data = csvdecode(file("users.csv"))` + "\n" + `body = "${each.row.name}:${each.row.password}"`

func TestDataKeepsTheUsedColumnsAsText(t *testing.T) {
	plan := mustLoad(t, someBase+`
target "a" {
  data    = jsondecode("[{\"id\": 1.5, \"on\": true, \"url\": \"HTTP://H:80/a\", \"rest\": [1]}, {\"id\": \"x\", \"on\": false, \"url\": \"b?c\"}]")
  url     = each.row.url
  headers = { A = each.row.on, B = cell.concurrency }
  body    = each.row.id
}
matrix "m" {
  requests    = 10
  concurrency = [1, 2]
}`, Options{})
	first, second := cellsOf(plan)[0].Target, cellsOf(plan)[1].Target
	wantEqual(t, Table{Columns: []string{"id", "on", "url"}, Rows: [][]string{{"1.5", "true", "HTTP://H:80/a"}, {"x", "false", "b?c"}}}, first.Data)
	if first == second || &first.Data.Rows[0] != &second.Data.Rows[0] {
		t.Error("want two targets that share their rows")
	}
}

func TestDataAsSpreadsheetsSaveIt(t *testing.T) {
	want := Table{Columns: []string{"name", "password"}, Rows: [][]string{{"zoë", "hunter2"}, {"bob", ""}}}
	for _, file := range []string{
		"name,password\nzoë,hunter2\nbob,", "\uFEFFname,password\r\nzoë,hunter2\r\nbob,\r\n", "name,password\rzo\xeb,hunter2\rbob,\r",
		"\nname,password\n,\nzoë,hunter2\n\n\"bob\",\"\"\n , \n", "name,password,\nzoë,hunter2,\nbob,,\n",
	} {
		wantEqual(t, want, onlyTarget(t, usersTarget, "users.csv", file).Data)
	}
	for file, want := range map[string]string{
		"name;password\nann;hunter2\n":          "needs commas",
		"name\tpassword\nann\thunter2,5\n":      "needs commas",
		"sep=;\nname;password\nann;hunter2\n":   "needs commas",
		"Users\nname,password\nann,hunter2\n":   "no title",
		"Users,\nname,password\nann,hunter2\n":  "no title",
		"Users,,\nname,password,\nann,hunter2,": "no title",
		"ann,hunter2\nbob,hunter2\n":            "the first line names them",
		"hunter2,hunter2\n":                     "a name of its own",
		"name, password\nann, hunter2\n":        "Remove the spaces",
		"Name,password\nann,hunter2\n":          `Did you mean "Name"?`,
		"name,password\n,\n":                    "no row",
		"name,password\nann,\"hunter2\n":        "line 2",
	} {
		_, err := loadText(t, inTarget(usersTarget), Options{}, "users.csv", file)
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: want %q, got %v", file, want, err)
		}
	}
}

func TestDataMayBeSensitive(t *testing.T) {
	for _, data := range []string{`[{ a = var.v }]`, `[merge({ a = var.v })]`, `csvdecode("a\n${var.v}")`, `[tomap({ a = var.v })]`} {
		plan := mustLoad(t, sensitiveVariable+inTarget("body = each.row.a\ndata = "+data), Options{})
		wantEqual(t, [][]string{{"hunter2"}}, cellsOf(plan)[0].Target.Data.Rows)
	}
}

func TestSecretsOfDataAndSteps(t *testing.T) {
	plan := mustLoad(t, `
variable "user" { default = "xyzzy" }
variable "pin" { default = "plugh" }
variable "path" { default = "/login" }
`+inTarget(`
data = [{ name = var.user, password = "hunter2", code = "swordfish", item = "lamp" }]
step "s" {
  url     = "${var.path}?${each.row.item}"
  headers = { Authorization = "Bearer ${each.row.code}" }
  body    = "${var.pin}${each.row.password}"
}`), Options{})
	wantEqual(t, []string{"pin", "user"}, plan.SecretVariables)
	wantEqual(t, "Bearer (sensitive) (sensitive) (sensitive) (sensitive) lamp", plan.Redact("Bearer swordfish hunter2 xyzzy plugh lamp"))
}
