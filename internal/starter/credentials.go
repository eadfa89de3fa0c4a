package starter

import (
	"cmp"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"benchmatrix/internal/lazy"
	"benchmatrix/internal/weburl"
)

// field is a named value in a URL, a header or a body.
type field struct {
	// start and end are the value's place, and value is it without its escapes.
	start, end  int
	name, value string
	// escape is the format of an expression that writes a variable in that place.
	escape string
}

const (
	asIs   = "%s"
	asForm = "urlencode(%s)"
	asJSON = "jsonencode(%s)"
	asXML  = `replace(replace(%s, "&", "&amp;"), "<", "&lt;")`

	// maxNesting is how deep a field is searched for fields, as in a URL within JSON within a form.
	maxNesting = 3
)

var (
	// Fields have more names for a credential than headers do, and more words that only look like one.
	credentialField = lazy.Regexp(`(?i)sess?id|pwd|passphrase|passcode|nonce|hmac|saml|assertion|verifier|card.?n|(^|[^a-z])(sid|sig|pw|pass|pin|t?otp|cv[cv])($|[^a-z])`)
	innocentWord    = lazy.Regexp(`(?i)authors?($|[^i])|authority|keyword|passenger`)
	// codeField holds a credential only if its value is long, unlike a country's code.
	codeField = lazy.Regexp(`(?i)^(code|ticket|hash|md5)$`)
	webToken  = lazy.Regexp(`eyJ[\w-]{8,}\.[\w-]{2,}\.[\w-]*`)
)

func isCredential(name, value string) bool {
	name = innocentWord().ReplaceAllString(name, " ")
	return weburl.IsCredential(name, value) || credentialField().MatchString(name) || len(value) >= 16 && codeField().MatchString(name) || webToken().MatchString(value)
}

// credentialsIn returns the fields that are or hold a credential, in order and without overlap.
func credentialsIn(content string, nesting int) (found []field) {
	if nesting > maxNesting {
		return nil
	}
	for _, f := range fieldsIn(content) {
		if f.value == "" || len(found) > 0 && f.start < found[len(found)-1].end {
			continue
		}
		if isCredential(f.name, f.value) || len(credentialsIn(f.value, nesting+1)) > 0 {
			found = append(found, f)
		}
	}
	return found
}

// fieldForms are the ways to write a field outside JSON. Each pattern has the name and the value.
var fieldForms = []struct {
	pattern  func() *regexp.Regexp
	escape   string
	unescape func(string) string
}{
	// A part of a multipart form, a quoted value as in GraphQL, and an element of XML.
	{lazy.Regexp(`(?is); *name="([^"]*)"[^\n]*\n(?:[^\r\n]+\r?\n)*\r?\n(.*?)\r?\n--`), asIs, strings.Clone},
	{lazy.Regexp(`([\w-]+)["']?\s*[:=]\s*"((?:[^"\\]|\\.)*)"`), asIs, strings.Clone},
	{lazy.Regexp(`([\w-]+)["']?\s*[:=]\s*'([^']*)'`), asIs, strings.Clone},
	{lazy.Regexp(`<([\w:-]+)[^<>]*>(<!\[CDATA\[.*?\]\]>|[^<]*[^<\s][^<]*)</`), asXML, html.UnescapeString},
	// A parameter of a path, and one of a query or a form.
	{lazy.Regexp(`;([\w.-]+)=([^;/?&\s"]+)`), asForm, unescapeForm},
	{lazy.Regexp(`(?:^|[?&#])([^?&#;=/\s<"]*)=([^&]*)`), asForm, unescapeForm},
}

func unescapeForm(escaped string) string {
	plain, _ := url.QueryUnescape(weburl.Escape(escaped)) // Escape leaves no stray %.
	return plain
}

func fieldsIn(content string) (fields []field) {
	if start := strings.TrimSpace(content); strings.IndexAny(start, "{[") == 0 && json.Valid([]byte(content)) {
		return jsonFields(content)
	}
	if !strings.ContainsAny(content, "=:<") {
		return nil
	}
	for _, form := range fieldForms {
		for _, at := range form.pattern().FindAllStringSubmatchIndex(content, -1) {
			fields = append(fields, field{at[4], at[5], unescapeForm(content[at[2]:at[3]]), form.unescape(content[at[4]:at[5]]), form.escape})
		}
	}
	slices.SortStableFunc(fields, func(a, b field) int { return cmp.Or(a.start-b.start, b.end-a.end) })
	return fields
}

// jsonFields returns the strings and numbers of valid JSON. All that is under a
// credential's name has that name.
func jsonFields(content string) (fields []field) {
	decoder := json.NewDecoder(strings.NewReader(content))
	decoder.UseNumber()
	var walk func(name string)
	walk = func(name string) {
		start := len(content) - len(strings.TrimLeft(content[decoder.InputOffset():], " \t\r\n:,"))
		token, _ := decoder.Token()
		switch value := token.(type) {
		case string:
			fields = append(fields, field{start, int(decoder.InputOffset()), name, value, asJSON})
		case json.Number:
			fields = append(fields, field{start, int(decoder.InputOffset()), name, string(value), asIs})
		case json.Delim:
			inCredential := isCredential(name, "")
			for decoder.More() {
				member := name
				if value == '{' {
					token, _ := decoder.Token()
					if key, _ := token.(string); !inCredential || isCredential(key, "") {
						member = key
					}
				}
				walk(member)
			}
			_, _ = decoder.Token()
		}
	}
	walk("")
	return fields
}
