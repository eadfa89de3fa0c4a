package matrix

import (
	"fmt"
	"strings"
	"testing"
)

func TestALineThatIsNoURLIsRefusedWithItsPlace(t *testing.T) {
	for want, lines := range map[string][]string{
		"vegeta":    {"GET http://a.test/", "post /a", "DELETE", "/a HTTP/1.1", "@/tmp/body.json"},
		"siege":     {"/contact POST name=ann", "http://a.test/ PUT <a.json", "SECTION=jobs", "export A = 1", "$(HOST)/a", `wrk.method = "POST"`},
		"header":    {"Authorization: Bearer hunter2", "Host:a.test", "X-Id: 7", "urls:"},
		"log":       {`127.0.0.1 - - [10/Oct/2025:13:55:36 +0000] "GET /a HTTP/1.1" 200 5`, "2025-10-10T13:55:36Z /a", "Oct 10 13:55:36 web /a"},
		"markup":    {"<loc>http://a.test/</loc>", `<?xml version="1.0"?>`, "- /a", "[home](/a)", "| /a |", "---"},
		"JSON":      {"[", "},", `{"url": "/a"}`, `["/a", "/b"]`, `"url": "/a",`, "{{base}}/a"},
		"table":     {`"/a",5`, "/a\t5", "1,/a", "home;http://a.test/", "/a, 5", "17 /a", ",,"},
		"command":   {"curl -s http://a.test/", "function request()"},
		"comment":   {"// old", "-- old"},
		"more than": {"/a /b", "see also http://a.test/"},
		"quote":     {`"/a`},
		"http://":   {"example.com/a", "localhost:8080/a"},
	} {
		for _, line := range lines {
			for _, expression := range []string{`lines(file("urls"))`, `file("urls")`} {
				_, err := loadText(t, inTarget("urls = "+expression), Options{}, "urls", "# list\n\n/ok\n"+line+"\n")
				if got := fmt.Sprint(err); !strings.Contains(got, "line 4 of urls") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
					t.Errorf("%s: want %q, got %v", line, want, err)
				}
			}
		}
	}
}

func TestATitleOrATableIsRefused(t *testing.T) {
	for list, want := range map[string]string{
		"URL\n/a": "title", "Top pages of May\nhttp://a.test/": "title", "url,hits\n/a,5": "title", "\"Address\"\n\"/a\"": "title", "/a,200\n/b/7,404": "table",
	} {
		_, err := loadText(t, inTarget(`urls = file("urls")`), Options{}, "urls", list)
		if got := fmt.Sprint(err); !strings.Contains(got, "line 1 of urls") || !strings.Contains(got, want) {
			t.Errorf("%q: want %q, got %v", list, want, err)
		}
	}
}

func TestWhatAURLListMayHold(t *testing.T) {
	for list, want := range map[string]string{
		"\uFEFF/a\r\n\uFEFF# b\r\n/c\uFEFF/d":                   "/a /c /d",
		"\"/a\"\n'/b'\n“/c”\n\"/d\",\n\"\"\n\"/e?f=\"\"g\"\"\"": "/a /b /c /d /e?f=%22g%22",
		"/a # the first\n/b#top":                                "/a /b",
		"my file.html\n/b\nitem/7\n?page=2\nSpecial:Random":     "/my%20file.html /b /item/7 /?page=2 /Special:Random",
		"/s?q=green tea\n/s?f={\"a\":1}\n/r?to=http://a.test":   "/s?q=green%20tea /s?f=%7B%22a%22:1%7D /r?to=http://a.test",
		"/tile/3,4\n/tile/3,5":                                  "/tile/3,4 /tile/3,5",
		"\"/a,1\"\n/b,2":                                        "/a,1 /b,2",
		"page\nabout\nget\n@ann\ns?a=b":                         "/page /about /get /@ann /s?a=b",
	} {
		plan := mustLoad(t, inTarget(`urls = lines(file("urls"))`), Options{}, "urls", list)
		wantEqual(t, want, strings.Join(cellsOf(plan)[0].Target.URLs, " "))
	}
}
