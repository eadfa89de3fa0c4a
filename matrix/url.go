package matrix

import (
	"errors"
	"net"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/placeholder"
	"benchmatrix/internal/weburl"
)

func (d *decoder) parseURL(text string) (weburl.URL, error) {
	parsed, err := weburl.Parse(text)
	if parsed.User != nil {
		d.secrets.addUser(parsed.User)
	}
	return parsed, err
}

func (d *decoder) parseBase(text string) (weburl.URL, error) {
	base, err := d.parseURL(text)
	switch {
	case err != nil:
		return weburl.URL{}, err
	case !base.IsAbsolute():
		return weburl.URL{}, weburl.ErrNoScheme
	case strings.Contains(base.Rest, "?"):
		return weburl.URL{}, errors.New("it has a query, to which no path can be added; put the query in a target's url")
	}
	return base, nil
}

// invalidBase stands in for one with an error, so that no target is taken for built-in.
var invalidBase = weburl.URL{Scheme: "http", Host: "invalid"}

// base returns the zero URL for the built-in server.
func (s *scope) base() weburl.URL {
	if s.options.BaseURL != "" {
		base, err := s.parseBase(s.options.BaseURL)
		if err != nil {
			flag := "--base-url"
			if s.old.BaseURL != "" {
				flag = againstFlag
			}
			s.fail(hcl.Range{Filename: flag}, "Invalid URL", "%s", human.Sentence(err.Error()))
			return invalidBase
		}
		return base
	}
	v := s.valueOf(s.baseURL, hclsafe.Text)
	if strings.TrimSpace(v.optionalText()) == "" {
		return weburl.URL{}
	}
	base, err := s.parseBase(v.text())
	if err != nil {
		v.failURL(err)
		return invalidBase
	}
	return base
}

func (v value) failURL(err error) {
	shown := v.describe()
	if strings.Contains(v.word(), "@") {
		shown = "this one"
	}
	v.fail("%s must be a URL, not %s: %v.", v.from.name, shown, err)
}

func (v value) url() weburl.URL {
	a, err := v.scope.parseURL(v.scope.markWholeURL(v.transientText()))
	if err != nil {
		v.failURL(err)
	}
	return a
}

// markWholeURL gives the escape Target to a value that is all of a URL, or to a column of URLs that starts one.
func (s *scope) markWholeURL(text string) string {
	literals, values := placeholder.Split(text)
	if len(values) == 0 || strings.TrimSpace(literals[0]) != "" || len(values[0].Escapes) > 0 {
		return text
	}
	first := values[0]
	rest := text[len(literals[0])+len(first.Placeholder()):]
	if strings.TrimSpace(rest) != "" && (first.Source != placeholder.Row || s.data == nil || !s.data.holdsURLs(first.Name)) {
		return text
	}
	first.Escapes = []placeholder.Escape{placeholder.Target}
	return first.Placeholder() + rest
}

// checkURLs checks the placeholders in the URLs that v gave. captured lists what the steps before them capture.
func (v value) checkURLs(captured []string, urls ...string) {
	if !v.isSet() {
		return
	}
	for _, url := range urls {
		v.checkCaptured(url, captured)
		if path, _, _ := strings.Cut(url, "?"); isBuiltIn(url) && placeholder.In(path) {
			v.fail("Without base_url, this target is on the built-in server, which has only fixed paths. Set base_url, or put the value in the query.")
		}
	}
}

// absoluteURL is for a URL that does not lead to the built-in server.
func (v value) absoluteURL() string {
	a := v.url()
	if !a.IsAbsolute() {
		v.failURL(weburl.ErrNoScheme)
	}
	return a.Origin() + a.Rest
}

func (v value) dialAddress() string {
	text := strings.TrimSpace(v.text())
	if path, ok := weburl.UnixPath(text); ok && path != "" {
		return weburl.UnixPrefix + v.scope.commandPath(path)
	}
	hostPort, err := weburl.ParseHost(text)
	if _, _, splitErr := net.SplitHostPort(hostPort); err != nil || splitErr != nil {
		v.need(`"HOST:PORT" or "unix:PATH"`)
	}
	return strings.Replace(hostPort, "%25", "%", 1)
}
