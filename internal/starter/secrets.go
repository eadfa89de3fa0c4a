package starter

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"benchmatrix/internal/lazy"
)

const (
	// minStray is the length from which a credential is also looked for outside its own field.
	// Shorter text, such as a cookie's "true", turns up by chance.
	minStray = 8
	// maxVariables is more than anyone sets by hand.
	maxVariables = 200
)

var errTooManySecrets = fmt.Errorf("it has more than %d different credentials", maxVariables)

// secrets turns credentials into sensitive variables.
type secrets struct {
	variables []variable
	// known has each credential that was seen, the longest first, whether or not a variable holds it.
	known []variable
}

type variable struct{ name, description, value string }

var notInIdentifier = lazy.Regexp(`[^a-z0-9]+`)

// unique numbers a name that is taken.
func unique(name, separator string, isTaken func(string) bool) string {
	candidate := name
	for n := 2; isTaken(candidate); n++ {
		candidate = fmt.Sprint(name, separator, n)
	}
	return candidate
}

// refer returns the variable that holds a value, and declares it if it is new.
func (s *secrets) refer(v variable) string {
	if i := slices.IndexFunc(s.variables, func(old variable) bool { return old.value == v.value }); i >= 0 {
		return "var." + s.variables[i].name
	}
	if len(s.variables) > maxVariables {
		return "null" // The file is refused.
	}
	s.remember(v)
	name := strings.Trim(notInIdentifier().ReplaceAllString(strings.ToLower(v.name), "_"), "_")
	if name == "" || name[0] <= '9' || len(name) > 40 {
		name = "secret"
	}
	v.name = unique(name, "_", func(name string) bool {
		return slices.ContainsFunc(s.variables, func(old variable) bool { return old.name == name })
	})
	s.variables = append(s.variables, v)
	return "var." + v.name
}

// remember notes a credential, to find it where no name gives it away.
func (s *secrets) remember(v variable) {
	if len(v.value) >= minStray && len(s.known) < 10*maxVariables && !slices.ContainsFunc(s.known, func(old variable) bool { return old.value == v.value }) {
		at, _ := slices.BinarySearchFunc(s.known, v, func(a, b variable) int { return len(b.value) - len(a.value) })
		s.known = slices.Insert(s.known, at, v)
	}
}

var plainName = lazy.Regexp(`^[\w.:\[\]-]{1,40}$`)

// shown returns a name from the input for a message. Anything odd may be a value in the wrong place.
func shown(name string) string { return cmp.Or(plainName().FindString(name), "(unnamed)") }

// hideFields puts variables in the place of the credentials among the fields of a URL or a body.
func (s *secrets) hideFields(t text, place string) text {
	return t.mapLiterals(func(content string) text {
		var parts []text
		end := 0
		for _, f := range credentialsIn(content, 0) {
			description := fmt.Sprintf("the value of %s in %s, without escapes", shown(f.name), place)
			parts = append(parts, literal(content[end:f.start]), expression(fmt.Sprintf(f.escape, s.refer(variable{f.name, description, f.value}))))
			end = f.end
		}
		return join(append(parts, literal(content[end:]))...)
	})
}

// hideStrays replaces web tokens, and the credentials that are known from other places.
func (s *secrets) hideStrays(t text) text {
	for _, p := range t {
		for _, token := range webToken().FindAllString(p.literal, maxVariables+1) {
			s.remember(variable{"token", "a JSON web token", token})
		}
	}
	for _, v := range slices.Clone(s.known) {
		for _, form := range [][2]string{{v.value, asIs}, {url.QueryEscape(v.value), asForm}} {
			if !slices.ContainsFunc(t, func(p piece) bool { return strings.Contains(p.literal, form[0]) }) {
				continue
			}
			reference := expression(fmt.Sprintf(form[1], s.refer(v)))
			t = t.mapLiterals(func(content string) text {
				var parts []text
				for between := range strings.SplitSeq(content, form[0]) {
					parts = append(parts, reference, literal(between))
				}
				return join(parts[1:]...)
			})
		}
	}
	return t
}

// hideHeader returns a header's value, or the variable that holds it.
func (s *secrets) hideHeader(name, value string) text {
	if value == "" {
		return nil
	}
	if !isCredential(name, value) {
		return s.hideFields(literal(value), "the header "+shown(name))
	}
	description := "the whole value of the header " + shown(name)
	if strings.EqualFold(name, "Cookie") {
		var pairs []string
		for _, c := range splitCookies(value) {
			// Settings such as a language or a host's name are cookies too, but shorter than a token.
			if pairs = append(pairs, shown(c.Name)+"=..."); len(c.Value) >= 2*minStray || isCredential(c.Name, "") {
				s.remember(variable{c.Name, "the value of the cookie " + shown(c.Name), c.Value})
			}
		}
		description = `the cookies, as "` + strings.Join(pairs, "; ") + `"`
	} else if scheme, token, _ := strings.Cut(value, " "); slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
		s.remember(variable{"token", "the token of the header " + shown(name), token})
		description += `, as "` + scheme + ` ..."`
	}
	return expression(s.refer(variable{name, description, value}))
}
