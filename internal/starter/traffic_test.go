package starter

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/unicode/norm"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

var declaredVariable = regexp.MustCompile(`(?m)^variable "(\w+)"`)

// load checks a translation's layout, and loads it with <NAME> as the value of each variable.
func load(t *testing.T, file []byte) matrix.Cell {
	t.Helper()
	if formatted, err := hclsafe.Format(file, "bench.hcl"); err != nil || !bytes.Equal(formatted, file) {
		t.Fatalf("not canonical (%v):\n%s", err, file)
	}
	for _, declared := range declaredVariable.FindAllSubmatch(file, -1) {
		t.Setenv(matrix.VariablePrefix+string(declared[1]), "<"+string(declared[1])+">")
	}
	testbed.Must(t, os.WriteFile("bench.hcl", file, 0o600))
	plan, err := matrix.Load("bench.hcl", matrix.Options{})
	if err != nil {
		t.Fatalf("%v\n%s", err, file)
	}
	return plan.Matrices[0].Cells[0]
}

// translate returns the first cell for a file with this content, and the notices. Each secret holds "hunter2".
func translate(t *testing.T, content string) (matrix.Cell, string) {
	t.Helper()
	inFolder(t, "input", content, "body.txt", "a b\r\nc\n")
	file, notices, err := FromFile("input")
	testbed.Must(t, err)
	if bytes.Contains(file, []byte("hunter2")) || strings.Contains(fmt.Sprint(notices), "hunter2") {
		t.Errorf("a secret is shown:\n%s", file)
	}
	return load(t, file), strings.Join(notices, "\n")
}

func wantParts(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in:\n%s", part, got)
		}
	}
}

const site = "http://127.0.0.1:9"

var curlCommands = []struct{ args, want, notice string }{
	{"'URL/a?b=\\[1\\]' \\\r\n  -H 'authority: site.test' -H \"A: \\\"\\$\\x\" | jq .", `/a?b=[1]] Assets:[] BuiltIn:false`, ""},
	{`URL -H "A: \"\$\x" -H a:\ 2 -H 'B;' -H 'C:'`, `Headers:[{Name:A Value:"$\x, 2} {Name:B Value:}]`, ""},
	{`URL --data-raw $'${a}%{b}$${c}"\r\n\u00e9\'%s'`, "Body:${a}%{b}$${c}\"\r\né'%s ", "also a POST"},
	{`URL --data-raw $'\xff\x00e\u0301'`, "Body:\xff\x00e\u0301 ", "POST"},
	{`URL -d @body.txt --data-urlencode n@body.txt`, "Body:a bc&n=a+b%0D%0Ac%0A ", "POST"},
	{`URL -H 'Authorization: Bearer hunter2-long' -d x=hunter2-long`, "Value:<authorization>} {Name:Content-Type Value:application/x-www-form-urlencoded}] Body:x=<token> ", "BENCHMATRIX_VAR_token"},
	{`URL -b 'sid=hunter2; hunter2'`, "Name:Cookie Value:<cookie>", `"sid=...; (unnamed)=..."`},
	{`-sSuann:hunter2 URL`, "Value:Basic PGF1dGg+", "USER:PASSWORD"},
	{`http://hunter2@127.0.0.1:9`, "Value:Basic PGF1dGg+", "USER:PASSWORD"},
	{`'URL/a;jsessionid=hunter2a?author=b&keyword=c&sig=hunter2b&code=de'`, "/a;jsessionid=%3Cjsessionid%3E?author=b&keyword=c&sig=%3Csig%3E&code=de", "_sig"},
	{`'URL/?next=%2Fa%3Ftoken%3Dhunter2' -e 'http://a.test/?k=1&api_key=hunter2b'`, "Value:http://a.test/?k=1&api_key=%3Capi_key%3E", "_next"},
	{`URL/eyJhunter2hunter2.abc.def/a`, "/%3Ctoken%3E/a", "web token"},
	{`URL -d 'user%5Bpass%5D=hunter2&a=$'`, "Body:user%5Bpass%5D=%3Cuser_pass%3E&a=$ ", "user[pass]"},
	{`URL --json '{"a": [1, {"pin": 1234}], "auth": {"v": "hunter2", "on": true}, "token": ""}'`, `Body:{"a": [1, {"pin": <pin>}], "auth": {"v": "\u003cauth\u003e", "on": true}, "token": ""}`, "_pin"},
	{`URL --json '{"query": "login(password: \"hunter2\")"}'`, `Body:{"query": "\u003cquery\u003e"}`, "_query"},
	{`URL -d '<?xml version="1.0"?><a><password>hunter2</password></a>'`, "<password>&lt;password></password></a>", "_password"},
	{`URL -F a=@body.txt -F password=hunter2`, "name=\"password\"\r\n\r\n<password>\r\n--", "_password"},
	{`URL -H 'If-None-Match: "a"'`, "ExpectStatus:[200 304]", "conditional"},
	{`-kLm 2.5 --http2 https://127.0.0.1:9 -H 'Connection: close'`, "no keep-alive, h2 timeout 2.5s", ""},
	{`-kL https://127.0.0.1:9`, "FollowRedirects:true", ""},
	{`-k https://127.0.0.1:9`, "Insecure:true", ""},
	{`http://a.test --resolve b.test:80:127.0.0.2 --resolve a.test:80:127.0.0.1`, "ConnectTo:127.0.0.1:80", ""},
	{`http://a.test --connect-to ::[::1]:9`, "ConnectTo:[::1]:9", ""},
	{`URL -x 127.0.0.1:8 -U ann:hunter2`, "Proxy:http://%3Cproxy_auth%3E@127.0.0.1:8", "proxy_auth"},
	{`URL --retry 3 -4 --pass hunter2`, "Method:GET", "--pass, --retry, -4 is not carried over"},
	{`URL -H hunter2`, "Headers:[]", "One -H is not carried over"},
}

func TestFromCurl(t *testing.T) {
	for _, c := range curlCommands {
		t.Run(c.args, func(t *testing.T) {
			cell, notices := translate(t, "curl "+strings.ReplaceAll(c.args, "URL", site))
			wantParts(t, fmt.Sprintf("%s timeout %s %+v", cell.ID, cell.Timeout, *cell.Target), c.want)
			if wantParts(t, notices, c.notice); c.notice == "" && notices != "" {
				t.Errorf("got the notices %q", notices)
			}
		})
	}
}

func logLines(count int, request string, status int) string {
	return strings.Repeat(fmt.Sprintf("::1 - - [10/Oct/2025:13:55:36 +0000] \"%s HTTP/1.1\" %d 5\n", request, status), count)
}

func TestFromLog(t *testing.T) {
	log := logLines(30, "GET /", 200) + logLines(10, "GET /", 304) + logLines(9, "GET /a/b?token=hunter2", 200) + logLines(2, "GET /a/b?q=${x}", 200) +
		logLines(1, "GET /a/b?q=1", 200) + logLines(5, "HEAD /", 200) + logLines(4, "GET /feed?key=hunter2", 200) + logLines(19, "GET /gone", 404) + logLines(3, "POST /", 200)
	var rare strings.Builder
	for i := range 20 {
		rare.WriteString(logLines(1, fmt.Sprint("GET /rare/", i), 200))
	}
	log += rare.String()
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	fmt.Fprint(w, log)
	w.Close()
	for _, content := range []string{log, zipped.String()} {
		cell, notices := translate(t, content)
		var got []string
		for _, r := range cell.Target.Requests[:4] {
			got = append(got, fmt.Sprint(r.Name, " ", r.Weight, " ", r.Method, " ", strings.TrimPrefix(r.URL, loopback)))
		}
		wantParts(t, strings.Join(got, ", "), "home 40 GET /, a-b 12 GET /a/b?q=$%7Bx%7D, head-home 5 HEAD /, feed 4 GET /feed?key=%3Ckey%3E")
		wantParts(t, notices, "20 paths, with 77 of the log's 100", "77.0%", "4 requests for rarer paths, and 19 whose", "3 POST requests", "--base-url")
	}
}

const sampleHAR = `{"log": {"entries": [
{"startedDateTime": "2025-01-01T00:00:00Z", "request": {"method": "GET", "url": "http://site.test/"}, "response": {"status": 301}},
{"startedDateTime": "2025-01-01T00:00:02Z", "request": {"method": "POST", "url": "https://site.test/login",
   "headers": [{"name": "accept", "value": "é"}, {"name": "cookie", "value": "own=hunter2"}, {"name": "cookie", "value": "sid=hunter2a"}, {"name": "content-length", "value": "1"}],
   "postData": {"mimeType": "application/x-www-form-urlencoded", "params": [{"name": "n", "value": "a b"}, {"name": "password", "value": "hunter2-long"}]}},
 "response": {"status": 302}},
{"startedDateTime": "2025-01-01T01:00:01+01:00", "request": {"method": "GET", "url": "https://site.test:443/hunter2-long#a",
   "headers": [{"name": ":path", "value": "/"}, {"name": "Accept", "value": "é"}, {"name": "Cookie", "value": "own=hunter2"}]},
 "response": {"status": 200, "content": {"mimeType": "text/html"}, "headers": [{"name": "set-cookie", "value": "a=b\nsid=hunter2a; Path=/"}]}},
{"startedDateTime": "2025-01-01T00:00:03Z", "request": {"method": "GET", "url": "https://site.test/app.js",
   "headers": [{"name": "Accept", "value": "é"}, {"name": "If-None-Match", "value": "a"}, {"name": "Cookie", "value": "sid=hunter2a"}]}, "response": {"status": 304}},
{"_fromCache": "disk", "request": {"method": "GET", "url": "https://site.test/a.css"}, "response": {"status": 200}},
{"request": {"method": "GET", "url": "data:text/plain,hunter2"}, "response": {"status": 200}},
{"request": {"method": "GET", "url": "https://site.test/blocked"}, "response": {"status": 0, "_error": null}},
{"request": {"method": "GET", "url": "https://site.test/absent"}, "response": {"status": 404}}, null]}}`

func TestFromHAR(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sampleHAR)
	for _, content := range []string{sampleHAR, "\uFEFF" + sampleHAR, utf16} {
		cell, notices := translate(t, content)
		var got strings.Builder
		fmt.Fprintln(&got, cell.Target.InOrder, cell.Target.Cookies)
		for _, r := range cell.Target.Requests {
			fmt.Fprintln(&got, r.Name, r.Method, r.URL, r.Headers, r.ExpectStatus, r.Body+".")
		}
		const want = `true true
home GET http://127.0.0.1:8080/%3Cpassword%3E [{Accept é} {Cookie <cookie>}] [] .
post-login POST http://127.0.0.1:8080/login [{Accept é} {Content-Type application/x-www-form-urlencoded} {Cookie <cookie>}] [302] n=a+b&password=%3Cpassword%3E.
app.js GET http://127.0.0.1:8080/app.js [{Accept é}] [] .
`
		if got.String() != want {
			t.Errorf("got:\n%s", &got)
		}
		wantParts(t, notices, "3 steps, from the requests to https://site.test", "2 that failed; 1 from the browser's cache; 1 to http://site.test; 1 with no HTTP", `"own=..."`, "--base-url")
	}
}

func TestFromHARHasALimitOfSteps(t *testing.T) {
	const entry = `{"request": {"method": "GET", "url": "` + site + `/a"}, "response": {"status": 200}},`
	cell, notices := translate(t, `{"log": {"entries": [`+strings.Repeat(entry, maxSteps+2)+`null]}}`)
	if last := cell.Target.Requests[len(cell.Target.Requests)-1]; last.Name != "a-200" || last.URL != site+"/a" {
		t.Errorf("the last step is %+v", last)
	}
	wantParts(t, notices, "2 past the limit of 200 steps")
}

func TestFromFileRefuses(t *testing.T) {
	for content, want := range map[string]string{
		"curl -s\n": "URL is missing", "curl a hunter2": "2 words", "curl a -H": "-H needs a value", "curl ftp://hunter2@a/": "not valid",
		"curl éhttp://": "not valid", "curl a -d @-": "standard input", "curl a -d b -I": "only one of", "curl a -K hunter2": "-K cannot", "curl a --socks5 b": "--socks5 cannot",
		"curl a -X CONNECT": "CONNECT", "curl a -H 'hunter2": "line 1 is not valid", "curl a\ncurl b": "second command starts on line 2",
		"curl a \\\n -H \"A: $(touch hunter2)\"": "line 2 has a $", "curl a && hunter2": "more than one",
		"curl ^\"http://a/^\" ^\n -H ^\"hunter2^\"": "Windows", "curl \"http://a/\" ^\n -H \"hunter2\"": "Windows", `fetch("hunter2")`: "Copy as cURL",
		sampleHAR[:300]: "cut off or not valid on line 4", `{"log": {"entries": []}}`: "no entries", `{"log": {"entries": "hunter2"}}`: "Entries is not",
		`{"log": {"entries": [{}]}}`: "none of its entries", `{"uri": "hunter2"}`: "JSON lines", "\x1f\x8b": "cut off", "PK\x03\x04\x00 and more": "unpack it",
		logLines(1, "GET /hunter2", 500): "none of its GET", logLines(1, "PUT /hunter2", 200): "no GET or HEAD request",
	} {
		inFolder(t, "input", content)
		if _, _, err := FromFile("input"); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "input") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: want %q, got %v", content, want, err)
		}
	}
}

// Whatever init writes, plan accepts.
func FuzzFromFile(f *testing.F) {
	for _, c := range curlCommands {
		f.Add("curl " + strings.ReplaceAll(c.args, "URL", site))
	}
	f.Add(sampleHAR)
	f.Add(logLines(1, "GET /a?key=b", 200))
	f.Fuzz(func(t *testing.T, content string) {
		inFolder(t, "input", content)
		// The files that a command names may be missing, or be anything.
		if file, _, err := FromFile("input"); err == nil && !bytes.Contains(file, []byte("file(")) && !bytes.Contains(file, []byte("_file")) {
			load(t, file)
		}
	})
}

func FuzzTextStaysText(f *testing.F) {
	for _, s := range []string{"$", "%", "$$", "$${", "%%{", "$%{", `\`, "${a}\n\"", "$$$${a}", "%$"} {
		f.Add(s, s)
	}
	f.Fuzz(func(t *testing.T, before, after string) {
		source := join(literal(before), expression(`"-"`), literal(after)).hcl()
		if want := before + "-" + after; utf8.ValidString(want) && norm.NFC.IsNormalString(want) && !strings.Contains(source, "base64decode") {
			parsed, _ := hclsyntax.ParseExpression([]byte(source), "", hcl.InitialPos)
			if got, diags := parsed.Value(nil); diags.HasErrors() || !got.RawEquals(cty.StringVal(want)) {
				t.Errorf("%s gives %#v, want %q: %v", source, got, want, diags)
			}
		}
	})
}
