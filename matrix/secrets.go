package matrix

import (
	"cmp"
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/weburl"
)

const (
	hiddenText = "(sensitive)"
	// minSecret keeps a value such as "1" from hiding every 1 in a message.
	minSecret = 4
)

// Redact removes the plan's secrets from outside text, such as a server's output
// or replies. It hides what RedactInput hides, and also bodies, servers' env and
// the values of all headers but those that hold no secret, such as Host.
// It cannot recognise one of under four bytes, unless it is the password in a URL.
// Like RedactInput, it writes the placeholder of server.port as that name, and the
// temporary folder of an old side as the working tree.
func (p *Plan) Redact(text string) string { return p.secrets.redact(text, sentText) }

// RedactInput removes secrets from text that is made of the matrix file's own
// values, such as a URL, an error or a warning. It hides sensitive variables, URL
// passwords, credentials such as an Authorization header, and the values of env()
// and of variables that go into a header, a body or a server's env.
func (p *Plan) RedactInput(text string) string { return p.secrets.redactInput(text) }

// secrecy says how widely a text is hidden. Each level includes those before it.
type secrecy int

const (
	// suspectText comes from an environment variable that looks like a credential. It
	// is hidden in the lines that differ between two sides only.
	suspectText secrecy = iota + 1
	// sentText may be a common word, so it is not hidden in our own messages.
	sentText
	// secretInput is also hidden in URLs and in our own messages.
	secretInput
	// urlPassword is also hidden in the values of other variables.
	urlPassword
)

// secrets is the set of texts that are never printed.
type secrets struct {
	// mutex is needed because a check may read env() during a run.
	mutex  sync.RWMutex
	levels map[string]secrecy
	// copy is the temporary folder of an old side, which is shown as workTree.
	copy, workTree string
}

func newSecrets() *secrets { return &secrets{levels: map[string]secrecy{}} }

func (s *secrets) add(text string, level secrecy) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// A port is no secret, and all that is left of such a text would match too much.
	if holdsPort(text) && len(fillPort("")(text)) < minSecret {
		return
	}
	if text != "" && s.levels[text] < level {
		s.levels[text] = level
	}
}

// addValue adds each text and number in a value. In an object of headers, it skips the public ones.
func (s *secrets) addValue(secret cty.Value, isHeaders bool) {
	switch secret, _ = secret.Unmark(); {
	case !secret.IsKnown() || secret.IsNull() || secret.Type() == cty.Bool:
	case secret.Type().IsPrimitiveType():
		s.add(hclsafe.Bytes(primitiveText(secret)), secretInput)
	default:
		for key, element := range secret.Elements() {
			if !isHeaders || isList(secret.Type()) || !isPublicHeader(key.AsString()) {
				s.addValue(element, isHeaders)
			}
		}
	}
}

// addNamed adds the value of a header or of a variable in a server's env.
func (s *secrets) addNamed(name, text string) {
	if weburl.IsCredential(name, text) {
		s.add(text, secretInput)
	} else {
		s.add(text, sentText)
	}
}

func (s *secrets) addHeader(header Header) {
	if !isPublicHeader(header.Name) {
		s.addNamed(header.Name, header.Value)
	}
	if _, credentials, ok := strings.Cut(header.Value, " "); ok && strings.HasSuffix(strings.ToLower(header.Name), "authorization") {
		s.add(credentials, secretInput)
	}
}

func (s *secrets) addUser(user *url.Userinfo) {
	password, _ := user.Password()
	s.add(password, urlPassword)
	s.add(base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)), urlPassword)
}

func (s *secrets) redactInput(text string) string { return s.redact(text, secretInput) }

// redactPasswords also hides a short password, if that is all of the text.
func (s *secrets) redactPasswords(text string) string {
	if s.levels[text] == urlPassword {
		return hiddenText
	}
	return s.redact(text, urlPassword)
}

// passwordInURL also matches the malformed URLs that error messages are about.
var passwordInURL = regexp.MustCompile(`(://[^/:\s"]*:|(?:^|")[^/:\s"@]+:)(?:[^/"\n][^"\n]*?|/[^/\s"]*)?@((?:[^\s"@/]*@)*)`)

// redact hides the secrets of a level and above, and the password of any URL.
func (s *secrets) redact(text string, minLevel secrecy) string {
	text = s.inWorkTree(text)
	found := s.find(text, minLevel)
	// The longest goes first, or a shorter one inside it would leave the rest in view.
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, secret := range found {
		pairs = append(pairs, secret, hiddenText)
	}
	if text = strings.NewReplacer(pairs...).Replace(text); strings.Contains(text, "@") {
		text = passwordInURL.ReplaceAllString(text, "${1}"+masked+"@")
	}
	return namePort(text)
}

// inWorkTree replaces the path of an old side's folder, which is another in each run.
func (s *secrets) inWorkTree(text string) string {
	if s == nil || s.copy == "" {
		return text
	}
	return strings.ReplaceAll(text, s.copy, s.workTree)
}

// find returns the secrets in text, also in the forms in which they are likely to come back.
func (s *secrets) find(text string, minLevel secrecy) (found []string) {
	if s == nil { // The plan was not made by Load.
		return nil
	}
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	for secret, level := range s.levels {
		if level >= minLevel && len(secret) < 2*len(text) && holdsPort(secret) {
			// It was sent with a port filled in.
			if atAnyPort, err := regexp.Compile(strings.ReplaceAll(regexp.QuoteMeta(secret), weburl.PortPlaceholder, `\d+`)); err == nil {
				found = append(found, atAnyPort.FindAllString(text, -1)...)
			}
		}
		trimmed := strings.TrimSpace(secret)
		if level < minLevel || len(secret) < minSecret || len(trimmed) > len(text) {
			continue
		}
		quoted := strconv.Quote(secret)
		for _, form := range []string{secret, trimmed, quoted[1 : len(quoted)-1], url.QueryEscape(secret), weburl.Escape(secret)} {
			if len(form) >= minSecret && strings.Contains(text, form) {
				found = append(found, form)
			}
		}
	}
	return found
}
