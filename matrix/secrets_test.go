package matrix

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhatIsRedacted(t *testing.T) {
	t.Setenv("VALUE", "xyzzy")
	const variables = `
variable "plain" { default = "xyzzy" }
variable "other" { default = "plugh" }
variable "public" { default = { Host = "xyzzy", X-A = "plugh" } }
variable "private" { default = { Host = "plugh", X-A = "xyzzy" } }
locals {
  headers = { "Host" = var.plain, Authorization = var.other }
}
`
	const nowhere, outside, everywhere = "nowhere", "in outside text", "everywhere"
	for source, want := range map[string]string{
		inTarget(`headers = { Connection = "xyzzy", host = "xyzzy" }`):                                                 nowhere,
		inTarget(`headers = { Host = var.plain }`):                                                                     nowhere,
		inTarget(`headers = merge(local.headers, {})`):                                                                 nowhere,
		inTarget(`headers = var.public`):                                                                               nowhere,
		inTarget(`url = "/${var.plain}"`):                                                                              nowhere,
		inTarget(`url = "/${env("VALUE")}"`):                                                                           everywhere,
		inTarget(`headers = { X-Mode = "xyzzy" }`):                                                                     outside,
		inTarget(`body = "xyzzy"`):                                                                                     outside,
		inServer("command = [\"a\"]\nenv = { MODE = \"xyzzy\" }"):                                                      outside,
		inTarget(`url = "http://me:xyzzy@host/"`):                                                                      everywhere,
		inTarget(`headers = { Authorization = "Bearer xyzzy" }`):                                                       everywhere,
		inTarget(`headers = { X-Api-Key = "xyzzy" }`):                                                                  everywhere,
		inTarget(`headers = { Host = env("VALUE") }`):                                                                  everywhere,
		inTarget(`headers = { Cookie = "id=${env("VALUE")}" }`):                                                        everywhere,
		inTarget(`headers = { Host = var.plain, X-A = "-${var.plain}" }`):                                              everywhere,
		inTarget(`headers = var.private`):                                                                              everywhere,
		inTarget(`body = jsonencode({ host = var.plain })`):                                                            everywhere,
		inTarget(`body = base64encode(env("VALUE"))`):                                                                  everywhere,
		inServer("command = [\"a\"]\nenv = { MODE = env(\"VALUE\") }"):                                                 everywhere,
		"variable \"s\" {\ndefault = \"XYZZY\"\nsensitive = true\n}\n" + inTarget(`headers = { Host = lower(var.s) }`): everywhere,
	} {
		plan, got := mustLoad(t, variables+source, Options{}), nowhere
		if !strings.Contains(plan.Redact("a xyzzy b"), "xyzzy") {
			if got = outside; !strings.Contains(plan.RedactInput("/?a=xyzzy"), "xyzzy") {
				got = everywhere
			}
		}
		if got != want {
			t.Errorf("%s\nis hidden %s, want %s", source, got, want)
		}
	}
}

func TestVariablesAreListedWithoutSecrets(t *testing.T) {
	plan := mustLoad(t, `
variable "host" { default = "localhost" }
variable "short" { default = "pw" }
variable "longer" { default = "pw2" }
variable "same" { default = "xyzzy" }
`+inTarget("url = \"http://me:${var.short}@host/\"\nheaders = { Host = var.host, Cookie = \"xyzzy\" }"), Options{})
	wantEqual(t, map[string]string{"host": hiddenText, "short": hiddenText, "longer": "pw2", "same": "xyzzy"}, plan.Variables)
	wantEqual(t, []string{"host", "short"}, plan.SecretVariables)
}

func TestASecretIsHiddenInEachSpelling(t *testing.T) {
	const secret = `Pä$s "w/0<rd>+😀`
	t.Setenv("VALUE", secret)
	inJSON, _ := json.Marshal(secret)
	forms := []string{
		secret, strings.ToUpper(secret), url.QueryEscape(secret), strings.ToLower(url.PathEscape(secret)), html.EscapeString(secret),
		string(inJSON[1 : len(inJSON)-1]), url.QueryEscape(string(inJSON[1 : len(inJSON)-1])), base64.StdEncoding.EncodeToString([]byte(secret)),
		`P\u00e4$s \"w\/0<rd>+\ud83d\ude00`, `P\xC3\xA4$s \x22w/0<rd>+\xF0\x9F\x98\x80`,
	}
	for _, source := range []string{
		inTarget(`expect_body = env("VALUE")`), inServer(`command = ["a", env("VALUE")]`),
		"variable \"v\" {\ndefault = env(\"VALUE\")\nsensitive = true\n}\n" + oneTarget + oneMatrix,
	} {
		plan := mustLoad(t, source, Options{})
		for _, form := range forms {
			wantEqual(t, "a%20=(sensitive)&b", plan.RedactInput("a%20="+form+"&b"))
		}
		for _, user := range []string{"u:", "us:", "use:"} {
			if got := plan.Redact(base64.StdEncoding.EncodeToString([]byte(user + secret + "!"))); len(got) > len(hiddenText)+11 || !strings.Contains(got, hiddenText) {
				t.Errorf("basic credentials are shown as %s", got)
			}
		}
	}
}

func TestThePartsOfAnEnvValueAreHidden(t *testing.T) {
	for _, test := range []struct{ value, expression, part string }{
		{"https://Bücher.test:8443/hook/abc?k=v", `env("VALUE")`, "xn--bcher-kva.test"},
		{"https://a.test/hook/abc", `env("VALUE")`, "/hook/abc"},
		{"db.test:5432", `env("VALUE")`, "db.test"},
		{"first line\nsecond line", `env("VALUE")`, "second line"},
		{"ann:xyzzy", `split(":", env("VALUE"))[1]`, "xyzzy"},
		{"eyJhIjoieHl6enkifQ==", `jsondecode(base64decode(env("VALUE"))).a`, "xyzzy"},
		{"/tmp/no-such-token", `env("VALUE")`, "/tmp/no-such-token"},
	} {
		t.Setenv("VALUE", test.value)
		wantEqual(t, hiddenText, mustLoad(t, inTarget("expect_body = "+test.expression), Options{}).RedactInput(test.part))
	}
}

func TestAVariableFromEnvIsNotListed(t *testing.T) {
	t.Setenv("ONE", "xyzzy")
	t.Setenv("TWO", "plugh")
	file := filepath.Join(writeFiles(t, "vars", `b = "/${env("TWO")}"`), "vars")
	plan := mustLoad(t, "variable \"a\" { default = env(\"ONE\") }\nvariable \"b\" {}\n"+oneTarget+oneMatrix, Options{VarFiles: []string{file}})
	wantEqual(t, map[string]string{"a": hiddenText, "b": "/" + hiddenText}, plan.Variables)
}

func TestHarmlessTextStaysReadable(t *testing.T) {
	dir := t.TempDir()
	for _, value := range []string{"8080", "true", "ERROR", "timeout", "500ms", "100000", "127.0.0.1:8080", "http://localhost:81/", dir, dir + "/new.sock"} {
		t.Setenv("VALUE", value)
		source := inServer(`command = ["a", env("VALUE")]`)
		if !strings.HasSuffix(value, ".sock") {
			source = inTarget(`headers = { X-Mode = env("VALUE") }`)
		}
		redact := mustLoad(t, source, Options{}).Redact
		if value == dir {
			redact = mustLoad(t, source, Options{}).RedactInput
		}
		wantEqual(t, "a "+value+" b", redact("a "+value+" b"))
	}
	t.Setenv("VALUE", "prod")
	t.Setenv("CARD_PIN", "4711")
	plan := mustLoad(t, inTarget(`url = "/${env("VALUE")}/${env("CARD_PIN")}"`), Options{})
	wantEqual(t, "/(sensitive)/(sensitive) product 147110 http://a:81/to/me@b", plan.Redact("/prod/4711 product 147110 http://a:81/to/me@b"))
	for _, line := range []string{"no_such_switch = true", "retries = 3", `frobnicate = "30s"`} {
		if _, err := loadText(t, inTarget(line), Options{}); !strings.Contains(fmt.Sprint(err), "| "+line) {
			t.Errorf("%s is quoted in: %v", line, err)
		}
	}
}
