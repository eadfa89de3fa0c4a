package matrix

import (
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/weburl"
)

const (
	hiddenText = "(sensitive)"
	// minSecret keeps a header value such as "1" from blotting out every 1 in a message.
	minSecret = 4
)

// Redact removes the plan's secrets from outside text, such as a server's output:
// sensitive variables, URL passwords, header values, bodies and servers' env.
// It cannot recognise one of under four bytes, unless it is the password in a URL.
func (p *Plan) Redact(text string) string {
	if p.secrets == nil {
		return hidePasswords(text)
	}
	return hide(text, p.secrets.passwords, p.secrets.values, p.secrets.sent)
}

// RedactInput removes secrets from text that is made of the matrix file's own
// values, such as a URL or a path. Unlike Redact it leaves in what merely equals
// a header's value or a body.
func (p *Plan) RedactInput(text string) string {
	if p.secrets == nil {
		return hidePasswords(text)
	}
	return p.secrets.hideValues(text)
}

// secrets holds the texts that are never printed.
type secrets struct {
	// passwords come from URLs, values from variables, and sent from requests and env.
	passwords, values, sent textSet
}

type textSet map[string]bool

// add also takes the forms in which the text is likely to come back.
func (set *textSet) add(text string) {
	const longest = 1 << 16
	if len(text) < minSecret || (*set)[text] {
		return
	}
	if *set == nil {
		*set = textSet{}
	}
	(*set)[text] = true
	if len(text) > longest {
		return
	}
	quoted := strconv.Quote(text)
	for _, form := range []string{strings.TrimSpace(text), quoted[1 : len(quoted)-1], url.QueryEscape(text), weburl.Escape(text)} {
		if len(form) >= minSecret {
			(*set)[form] = true
		}
	}
}

func (s *secrets) addValue(secret cty.Value) {
	secret, _ = secret.UnmarkDeep()
	for _, part := range cty.DeepValues(secret) {
		if kind := part.Type(); part.IsKnown() && !part.IsNull() && (kind == cty.String || kind == cty.Number) {
			s.values.add(hclsafe.Bytes(primitiveText(part)))
		}
	}
}

func (s *secrets) addHeader(header Header) {
	s.sent.add(header.Value)
	if scheme, credentials, ok := strings.Cut(header.Value, " "); ok && strings.HasSuffix(strings.ToLower(header.Name), "authorization") && scheme != "" {
		s.sent.add(credentials)
	}
}

func (s *secrets) addUser(user *url.Userinfo) {
	password, _ := user.Password()
	s.passwords.add(password)
	s.passwords.add(base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password)))
	if password != "" && len(password) < minSecret {
		s.passwords[wholeMarker+password] = true
	}
}

// wholeMarker starts a short password, which is hidden only where it is the whole text.
const wholeMarker = "\x00"

func (s *secrets) hidePasswords(text string) string {
	if s.passwords[wholeMarker+text] {
		return hiddenText
	}
	return hide(text, s.passwords)
}

// hideValues is for the decoder's own messages, which never quote what is sent.
func (s *secrets) hideValues(text string) string { return hide(text, s.passwords, s.values) }

func hide(text string, sets ...textSet) string {
	found := map[string]bool{}
	for _, set := range sets {
		for secret := range set {
			if strings.Contains(text, secret) {
				found[secret] = true
			}
		}
	}
	// The longest goes first, or a shorter one inside it would leave the rest in view.
	var pairs []string
	for _, secret := range slices.SortedFunc(maps.Keys(found), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		pairs = append(pairs, secret, hiddenText)
	}
	return hidePasswords(strings.NewReplacer(pairs...).Replace(text))
}

// urlPassword also matches the malformed URLs that error messages are about.
var urlPassword = regexp.MustCompile(`(://[^/:\s"]*:|(?:^|")[^/:\s"@]+:)(?:[^/"\n][^"\n]*?|/[^/\s"]*)?@((?:[^\s"@/]*@)*)`)

func hidePasswords(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return urlPassword.ReplaceAllString(text, "${1}"+masked+"@")
}

func isSecretAttribute(name string) bool { return name == "headers" || name == "body" || name == "env" }

// traceSecrets marks the locals and variables that go where nothing is printed.
func (d *decoder) traceSecrets() {
	var pending []*expression
	for _, b := range slices.Concat(d.file.children["target"], d.file.children["server"]) {
		for _, e := range b.ordered {
			if isSecretAttribute(e.name) {
				pending = append(pending, e)
			}
		}
	}
	for len(pending) > 0 {
		e := pending[0]
		if pending = pending[1:]; e == nil || e.secret {
			continue
		}
		e.secret = true
		for _, r := range e.references {
			if v := d.variables[r.name]; r.root == "var" && v != nil {
				v.secret = true
				pending = append(pending, v.attributes["default"])
			} else if r.root == "local" {
				pending = append(pending, d.locals[r.name])
			}
		}
	}
}

func usesSensitive(variables map[string]cty.Value) bool {
	return cty.ObjectVal(variables).ContainsMarked()
}
