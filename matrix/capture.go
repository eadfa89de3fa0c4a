package matrix

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/net/http/httpguts"

	"benchmatrix/internal/placeholder"
)

const maxCaptures = 64

// captureNames lists the captures of all targets.
func (d *decoder) captureNames() (names []string) {
	for _, target := range d.file.children["target"] {
		for _, step := range target.children["step"] {
			names = append(names, step.labels("capture")...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// firstMissing returns a capture that the text uses and that is not among captured, or "".
func firstMissing(text string, captured []string) string {
	for _, name := range namesIn(text, placeholder.Captured) {
		if !slices.Contains(captured, name) {
			return name
		}
	}
	return ""
}

func (v value) checkCaptured(text string, captured []string) {
	if name := firstMissing(text, captured); name != "" {
		v.fail("captured.%s has no value here. Only the steps after the one that captures it, in the same target, can use it.", name)
	}
}

func (s *scope) readCapture(b *block, method string) Capture {
	json, header, regex := s.get(b, "json"), s.get(b, "header"), s.get(b, "regex")
	set := slices.DeleteFunc([]value{json, header, regex}, func(v value) bool { return !v.isSet() })
	if len(set) != 1 && !s.failed() {
		s.fail(b.at, "Invalid capture", `A capture has exactly one of json, header and regex, as in json = "auth.token".`)
	} else if len(set) == 1 && method == http.MethodHead && !header.isSet() {
		set[0].fail("The reply to HEAD has no body to capture from. Use header, or another method.")
	}
	return Capture{Name: b.label, JSON: or(json, "", value.jsonPath), Header: or(header, "", value.headerName), Regex: or(regex, "", value.regex)}
}

func (v value) headerName() string {
	name := strings.TrimSpace(v.text())
	if !httpguts.ValidHeaderFieldName(name) {
		v.fail(`header must be the name of one of the reply's headers, such as "Location", with no colon.`)
	}
	return name
}

func (v value) regex() string {
	pattern := v.text()
	if _, err := regexp.Compile(pattern); pattern == "" || err != nil && v.sensitive {
		v.need("a regular expression in Go's syntax")
	} else if err != nil {
		v.fail("regex must be a regular expression in Go's syntax: %s.", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	return pattern
}

var (
	// pathBracket matches a JSONPath index or key, and the texts and escapes of gjson in which there is none.
	pathBracket = regexp.MustCompile(`\.?\[(?:(\d+)|'([^']*)'|"([^"]*)")\]|"(?:[^"\\]|\\.)*"|\\.`)
	// otherJSONPath matches wildcards, filters, slices and descents, which gjson would read as keys.
	otherJSONPath = regexp.MustCompile(`^\$\.\.|\[(\*|\?|-\d|\d*:)`)
)

// jsonPath reads a path for gjson, and also the plain forms of JSONPath and jq.
func (v value) jsonPath() string {
	path := strings.TrimSpace(v.text())
	if path == "" || otherJSONPath.MatchString(pathBracket.ReplaceAllString(path, "")) {
		v.need(`a path in gjson's syntax, such as "auth.token", "items.0.id" or "items.#(kind==\"book\").id"`)
	}
	path = pathBracket.ReplaceAllStringFunc(path, func(match string) string {
		if key := strings.Join(pathBracket.FindStringSubmatch(match)[1:], ""); key != "" {
			return "." + gjson.Escape(key)
		}
		return match
	})
	if path == "$" || strings.HasPrefix(path, "$.") {
		path = path[1:]
	}
	if !strings.HasPrefix(path, "..") { // That is gjson's prefix for JSON lines.
		path = strings.TrimPrefix(path, ".")
	}
	return cmp.Or(path, "@this")
}
