package placeholder

import (
	"encoding/json"
	"encoding/xml"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/net/http/httpguts"
)

var cell = Value{Source: Row, Name: "a b"}.Placeholder()

// constant is the same value for every placeholder.
type constant string

func (c constant) AppendValue(dst []byte, _ Source, _ int) []byte { return append(dst, c...) }

func parse(t *testing.T, text string) Template {
	t.Helper()
	template, err := Parse(text, func(Value) (int, error) { return 0, nil })
	if err != nil {
		t.Fatal(err)
	}
	return template
}

func fill(t *testing.T, text, value string) string {
	t.Helper()
	template := parse(t, text)
	return string(template.Append(nil, constant(value)))
}

func TestPlaces(t *testing.T) {
	const value = `a/b "<&>"`
	for _, test := range []struct{ text, value, want string }{
		{InURL("/" + cell + "?q=" + cell), value, "/a/b%20%22%3C%26%3E%22?q=a%2Fb%20%22%3C%26%3E%22"},
		{InURL("/" + Escaped(cell, Query)), "a/b", "/a%2Fb"},
		{InURL("/?q=" + Escaped(cell, JSONString)), `"`, "/?q=%5C%22"},
		{InURL("/" + Escaped(cell, Target)), "HTTPS://elsewhere.test/a b?c=%41%#d", "/a%20b?c=%41%25"},
		{InURL("/" + Escaped(cell, Target)), "/go?to=http://a/b", "/go?to=http://a/b"},
		{InBody(`{"a\"":"`+cell+`","b":`+cell+`}`, ""), value, `{"a\"":"a/b \"<&>\"","b":"a/b \"<&>\""}`},
		{InBody(`[`+cell+`]`, ""), "-1.5", `[-1.5]`},
		{InBody(`[`+cell+`]`, ""), "1,2", `["1,2"]`},
		{InBody(`["`+Escaped(cell, JSONString)+`"]`, ""), `"`, `["\""]`},
		{InBody("a="+cell, ""), "&", "a=%26"},
		{InBody(cell+"=1", "Application/X-WWW-Form-URLEncoded"), "&", "%26=1"},
		{InBody("a="+cell, "text/plain"), "&", "a=&"},
		{InBody("<a>"+cell+"</a>", ""), value, "<a>a/b &quot;&lt;&amp;&gt;&quot;</a>"},
		{InBody(cell, "application/json"), `{"a":1}`, `{"a":1}`},
		{InBody("["+Value{Source: ID}.Placeholder()+"]", ""), "0af", `["0af"]`},
	} {
		if got := fill(t, test.text, test.value); got != test.want {
			t.Errorf("%s with %q: got %s, want %s", Show(test.text), test.value, got, test.want)
		}
	}
}

func TestShow(t *testing.T) {
	if got := Show("/" + Escaped(cell, Query) + "z" + Value{Source: Captured, Name: "t"}.Placeholder()); got != "/${each.row.a b}z${captured.t}" {
		t.Errorf("got %s", got)
	}
}

func TestFillingAllocatesNothing(t *testing.T) {
	template := parse(t, InBody(`{"a":"`+cell+`","b":`+cell+`}`, "")+InURL("/"+Escaped(cell, Target)+"?"+cell))
	var values Values = constant("12")
	buffer := make([]byte, 0, 100)
	if n := testing.AllocsPerRun(100, func() { template.Append(buffer, values) }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

// The standard library's decoders must give back the value, and nothing beside it.
func FuzzValueStaysInItsPlace(f *testing.F) {
	for _, seed := range []string{"", `"}&#?/%\`, "a\r\nb: c", "é\x00", "]]></a>", "true", cell} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		u, err := url.ParseRequestURI(fill(t, InURL("/p/"+cell+"?q="+cell), value))
		if err != nil || u.Path != "/p/"+value || len(u.Query()) != 1 || u.Query().Get("q") != value {
			t.Errorf("URL: %v, %v", u, err)
		}
		if target := fill(t, InURL("/"+Escaped(cell, Target)), value); strings.ContainsFunc(target, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' }) {
			t.Errorf("target: %q", target)
		}
		if header := fill(t, Escaped(cell, Header), value); !httpguts.ValidHeaderFieldValue(header) {
			t.Errorf("header: %q", header)
		}
		var list []json.RawMessage
		var text string
		if err := json.Unmarshal([]byte(fill(t, InBody(`["`+cell+`",`+cell+`]`, ""), value)), &list); err != nil || len(list) != 2 {
			t.Fatalf("JSON: %s, %v", list, err)
		}
		if err := json.Unmarshal(list[0], &text); err != nil || utf8.ValidString(value) && text != value {
			t.Errorf("JSON string: %q, %v", text, err)
		}
		// XML cannot hold every character, and changes line ends.
		if err := xml.Unmarshal([]byte(fill(t, InBody("<a>"+cell+"</a>", ""), value)), &text); err == nil && !strings.Contains(value, "\r") && text != value {
			t.Errorf("XML: %q", text)
		}
	})
}
