package load

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"

	"benchmatrix/internal/human"
)

const (
	// maxCaptures is as many as a draft has bits for.
	maxCaptures = 64
	// maxCaptured bounds a value, which each user keeps.
	maxCaptured = 64_000
)

// capture is a Capture, prepared.
type capture struct {
	// index is its place in a session.
	index        int
	path, header string
	regex        *regexp.Regexp
	// The failures quote nothing of the reply.
	missing, tooLong *Failure
}

func (b *scriptBuilder) addCaptures(r *resource, specs []Capture) (err error) {
	if len(specs) > maxCaptures {
		return fmt.Errorf("a step has over %d captures", maxCaptures)
	}
	for _, spec := range specs {
		c := capture{
			index: slices.Index(b.captures, spec.Name), path: spec.JSON, header: spec.Header,
			missing: newFailure(FaultContent, fmt.Sprintf("no value for capture %q", spec.Name)),
			tooLong: newFailure(FaultContent, fmt.Sprintf("a value of over %s for capture %q", human.Bytes(maxCaptured), spec.Name)),
		}
		if spec.Regex != "" {
			if c.regex, err = regexp.Compile(spec.Regex); err != nil {
				return fmt.Errorf("the regex of capture %q is not valid", spec.Name)
			}
		}
		r.captures = append(r.captures, c)
		r.readsFields, r.readsBody = r.readsFields || c.header != "", r.readsBody || c.header == ""
	}
	return nil
}

// takeFields takes the cookies and the captured headers of any reply, also of a redirect.
func (l *loop) takeFields(fetched *resource, k *kept) {
	if len(k.cookies) > 0 && l.job.Target.Cookies {
		l.setCookies(k.cookies, fetched.draft)
	}
	// Of a repeated field, the first counts.
	for _, field := range slices.Backward(k.fields) {
		if l.store(&fetched.captures[field.capture], field.value) == nil {
			fetched.draft.captured |= 1 << field.capture
		}
	}
}

// takeCaptures takes the values from a good reply's body, and fails it if any capture has none.
func (l *loop) takeCaptures(fetched *resource, body []byte) *Failure {
	for i := range fetched.captures {
		c := &fetched.captures[i]
		if fetched.draft.captured&(1<<i) != 0 {
			continue
		}
		if failure := l.store(c, c.find(body)); failure != nil {
			return failure
		}
	}
	return nil
}

func (c *capture) find(body []byte) string {
	switch {
	case c.regex != nil:
		if match := c.regex.FindSubmatch(body); match != nil {
			return string(match[min(1, len(match)-1)])
		}
	// gjson would also find a value in a page that only has some JSON in it.
	case c.path != "" && gjson.ValidBytes(body):
		result := gjson.GetBytes(body, c.path)
		if result.Type == gjson.Number && result.Raw != "" {
			return result.Raw // A long id must keep all its digits.
		}
		return result.String()
	}
	return ""
}

func (l *loop) store(c *capture, value string) *Failure {
	switch {
	case value == "":
		return c.missing
	case len(value) > maxCaptured:
		return c.tooLong
	}
	captured := l.values.session().captured
	captured[c.index] = append(captured[c.index][:0], value...)
	return nil
}
