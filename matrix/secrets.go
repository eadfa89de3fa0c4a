package matrix

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/placeholder"
	"benchmatrix/internal/weburl"
)

const (
	hiddenText = "(sensitive)"
	// minSecret keeps a value such as "1" from hiding every 1 in a message.
	minSecret = 4
	// secretSize is about the bytes that the forms of a short secret take.
	secretSize = 1024
	// maxEncoded is the size of the longest secret of which further forms are kept.
	maxEncoded = 16 << 10
)

// Redact removes the plan's secrets from outside text, such as a server's output
// or replies. It hides what RedactInput hides, and also bodies, servers' env and
// the values of all headers but those that hold no secret, such as Host.
// It cannot recognise one of under four bytes, unless it is the password in a URL.
// Like RedactInput, it writes the placeholders of server.port, each.* and captured.* as those names, and the
// temporary folder of an old side as the working tree.
func (p *Plan) Redact(text string) string { return p.secrets.redact(text, sentText) }

// RedactInput removes secrets from text that is made of the matrix file's own
// values, such as a URL, an error or a warning. It hides sensitive variables, URL
// passwords, credentials such as an Authorization header, the values of env(), and those
// of variables that go into a header, a body or a server's env. It leaves harmless
// values, such as "true" or a port from env().
func (p *Plan) RedactInput(text string) string { return p.secrets.redactInput(text) }

// secrecy says how widely a text is hidden. Each level includes those before it.
type secrecy int

const (
	// sentText may be a common word, so it is not hidden in our own messages.
	sentText secrecy = iota + 1
	// secretInput is also hidden in URLs and in our own messages.
	secretInput
	// envValue and urlPassword are also hidden in the values of variables.
	envValue
	urlPassword
)

// secrets is the set of texts that are never printed.
type secrets struct {
	// mutex is needed because a check may read env() during a run.
	mutex  sync.RWMutex
	levels map[string]secrecy
	forms  matcher
	// withPort lists the texts that are sent with a port filled in.
	withPort []string
	// servers writes the placeholders of each servers.NAME in use as those names.
	servers map[string]*strings.Replacer
	// copy is the temporary folder of an old side, which is shown as workTree.
	copy, workTree string
}

func newSecrets() *secrets {
	return &secrets{levels: map[string]secrecy{}, servers: map[string]*strings.Replacer{}}
}

func (s *secrets) addServer(name string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.servers[name] == nil {
		s.servers[name] = fillServer(name, serversPrefix+name+".dir", serversPrefix+name+".port")
	}
}

// nameServers makes a text with the placeholders of servers.NAME fit to be shown.
func (s *secrets) nameServers(text string) string {
	if s == nil {
		return text
	}
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	for _, replacer := range s.servers {
		text = replacer.Replace(text)
	}
	return text
}

func (s *secrets) add(text string, level secrecy) {
	// A placeholder is no secret, and is never sent. The text around it is.
	if literals, values := placeholder.Split(text); len(values) > 0 {
		for _, literal := range literals {
			s.add(literal, level)
		}
		return
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// A port is no secret, and all that is left of such a text would match too much.
	rest := weburl.AnyPortPlaceholder.ReplaceAllString(fillPort("")(text), "")
	if rest != text && len(rest) < minSecret {
		return
	}
	if isCommonWord(text) && level != urlPassword {
		level = min(level, sentText)
	}
	if text == "" || s.levels[text] >= level {
		return
	}
	if s.levels[text] == 0 && rest != text {
		s.withPort = append(s.withPort, text)
	}
	s.levels[text] = level
	s.forms.add(text, level)
	s.forms.add(strings.TrimSpace(text), level)
	if len(text) <= maxEncoded {
		// A URL keeps the escapes that it has, and gains others.
		unescaped, _ := unescape(text)
		s.forms.add(unescaped, level)
	}
}

// addInput adds a value that was given to the file, with its parts and its forms in base64.
func (s *secrets) addInput(text string, level secrecy) {
	s.add(text, level)
	if len(text) < minSecret || len(text) > maxEncoded || isCommonWord(text) {
		return
	}
	for _, form := range append(partsOf(text), base64Forms(strings.TrimSpace(text))...) {
		if len(form) >= minSecret {
			s.add(form, level)
		}
	}
}

// addSent adds a body, or a value that does not look like a credential.
func (s *secrets) addSent(text string) {
	const minLiteral = 8 // Less than that beside a placeholder is syntax, such as "Bearer ".
	literals, values := placeholder.Split(text)
	for _, literal := range literals {
		if !isHarmless(literal) && (len(values) == 0 || len(literal) >= minLiteral) {
			s.add(literal, sentText)
		}
	}
}

// addColumn adds the values of a column of data as sent text. They are many, so it keeps one form of each.
func (s *secrets) addColumn(texts []string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, text := range texts {
		s.forms.add(text, sentText)
	}
}

// eachText visits each text and number in a value. In an object of headers, it skips the public ones.
func eachText(secret cty.Value, isHeaders bool, visit func(string)) {
	switch secret, _ = secret.Unmark(); {
	case !secret.IsKnown() || secret.IsNull() || secret.Type() == cty.Bool:
	case secret.Type().IsPrimitiveType():
		visit(hclsafe.Bytes(primitiveText(secret)))
	default:
		for key, element := range secret.Elements() {
			if !isHeaders || isList(secret.Type()) || !isPublicHeader(key.AsString()) {
				eachText(element, isHeaders, visit)
			}
		}
	}
}

// addNamed adds the value of a header or of a variable in a server's env.
func (s *secrets) addNamed(name, text string) {
	if weburl.IsCredential(name, text) && !placeholder.In(text) {
		s.add(text, secretInput)
	} else {
		s.addSent(text)
	}
}

func (s *secrets) addHeader(header Header) {
	if !isPublicHeader(header.Name) {
		s.addNamed(header.Name, header.Value)
	}
	if _, credentials, ok := strings.Cut(header.Value, " "); ok && strings.HasSuffix(strings.ToLower(header.Name), "authorization") {
		s.addNamed(header.Name, credentials)
	}
}

func (s *secrets) addUser(user *url.Userinfo) {
	password, _ := user.Password()
	s.add(password, urlPassword)
	s.add(base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)), urlPassword)
}

func (s *secrets) redactInput(text string) string { return s.redact(text, secretInput) }

// redactVariable also hides a short password, if that is all of the text.
func (s *secrets) redactVariable(text string) string {
	if s.levels[text] == urlPassword {
		return hiddenText
	}
	return s.redact(text, envValue)
}

// passwordInURL also matches the malformed URLs that error messages are about.
var passwordInURL = regexp.MustCompile(`(://[^/:\s"]*:|(?:^|")[^/:\s"@]+:)(?:[^/"\n][^"\n]*?|/[^/\s"]*)?@((?:[^\s"@/]*@)*)`)

// portInURL tells a port, with an @ somewhere behind it, from a password.
var portInURL = regexp.MustCompile(`^://[^/:]*:(\d{1,5}|` + weburl.AnyPortPlaceholder.String() + `)(/|:? )[^:]*$`)

// redact hides the secrets of a level and above, and the password of any URL.
func (s *secrets) redact(text string, minLevel secrecy) string {
	text = placeholder.Show(s.inWorkTree(text))
	if text = hideSpans(text, s.find(text, minLevel)); strings.Contains(text, "@") {
		text = passwordInURL.ReplaceAllStringFunc(text, func(match string) string {
			if portInURL.MatchString(match) {
				return match
			}
			return passwordInURL.ReplaceAllString(match, "${1}"+masked+"@")
		})
	}
	return s.nameServers(namePort(text))
}

// inWorkTree replaces the path of an old side's folder, which is another in each run.
func (s *secrets) inWorkTree(text string) string {
	if s == nil || s.copy == "" {
		return text
	}
	return strings.ReplaceAll(text, s.copy, s.workTree)
}

// find returns the places of the secrets in text, also in the forms in which they are likely to come back.
func (s *secrets) find(text string, minLevel secrecy) []span {
	if s == nil { // The plan was not made by Load.
		return nil
	}
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	found := s.forms.find(text, minLevel)
	for _, secret := range s.withPort {
		isAbsent := func(part string) bool { return !strings.Contains(text, part) }
		if slices.ContainsFunc(weburl.AnyPortPlaceholder.Split(secret, -1), isAbsent) || s.levels[secret] < minLevel {
			continue
		}
		if atAnyPort, err := regexp.Compile(weburl.AnyPortPlaceholder.ReplaceAllLiteralString(regexp.QuoteMeta(secret), `\d+`)); err == nil {
			for _, at := range atAnyPort.FindAllStringIndex(text, -1) {
				found = append(found, span{at[0], at[1]})
			}
		}
	}
	return found
}
