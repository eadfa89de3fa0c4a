package matrix

import (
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
  token   = env("VALUE")
}
`
	const nowhere, outside, everywhere = "nowhere", "in outside text", "everywhere"
	for source, want := range map[string]string{
		inTarget(`headers = { Connection = "xyzzy", host = "xyzzy" }`):                                                 nowhere,
		inTarget(`headers = { Host = var.plain }`):                                                                     nowhere,
		inTarget(`headers = merge(local.headers, {})`):                                                                 nowhere,
		inTarget(`headers = var.public`):                                                                               nowhere,
		inTarget(`url = "/${env("VALUE")}/${var.plain}"`):                                                              nowhere,
		inTarget(`headers = { X-Mode = "xyzzy" }`):                                                                     outside,
		inTarget(`body = "xyzzy"`):                                                                                     outside,
		inServer("command = [\"a\"]\nenv = { MODE = \"xyzzy\" }"):                                                      outside,
		inTarget(`url = "http://me:xyzzy@host/"`):                                                                      everywhere,
		inTarget(`headers = { Authorization = "Bearer xyzzy" }`):                                                       everywhere,
		inTarget(`headers = { X-Api-Key = "xyzzy" }`):                                                                  everywhere,
		inTarget(`headers = { Host = env("VALUE") }`):                                                                  everywhere,
		inTarget(`headers = { Cookie = "id=${local.token}" }`):                                                         everywhere,
		inTarget(`headers = { Host = var.plain, X-A = "-${var.plain}" }`):                                              everywhere,
		inTarget(`headers = var.private`):                                                                              everywhere,
		inTarget(`body = jsonencode({ host = var.plain })`):                                                            everywhere,
		inTarget(`body = base64encode(env("VALUE"))`):                                                                  everywhere,
		inServer("command = [\"a\"]\nenv = { MODE = local.token }"):                                                    everywhere,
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
