package weburl

import (
	"net/url"
	"testing"
)

var samples = map[string]string{
	"a":                       "http://base/app/a",
	"/a b?c=é&d=%41%#part":    "http://base/app/a%20b?c=%C3%A9&d=%41%25",
	"/go?to=http://x":         "http://base/app/go?to=http://x",
	"HTTP://Bücher.example?q": "http://xn--bcher-kva.example/?q",
	"http://u:p@ss@[::1]:080": "http://u:p%40ss@[::1]:80/",
	"ftp://host/":             "", "localhost:8080": "", "http://": "", "http://host:0": "", "http://::1/": "", "/a\nb": "",
}

func TestParseAndJoin(t *testing.T) {
	base := URL{Scheme: "http", Host: "base", Rest: "/app/"}
	for text, want := range samples {
		if parsed, err := Parse(text); (err != nil) != (want == "") || err == nil && base.Join(parsed) != want {
			t.Errorf("%q: got %q, %v; want %q", text, base.Join(parsed), err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range samples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Parse(text)
		if err != nil {
			return
		}
		joined := URL{Scheme: "http", Host: "base"}.Join(parsed)
		if _, err := url.Parse(joined); err != nil {
			t.Fatal(err)
		}
		if again, err := Parse(joined); err != nil || again.Join(again) != joined {
			t.Fatalf("%q reads back as %+v, %v", joined, again, err)
		}
	})
}
