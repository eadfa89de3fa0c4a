package starter

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"mime/multipart"
	"net/url"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/human"
)

type harLog struct {
	Creator struct{ Name string }
	Entries []*harEntry
}

// harEntry has the fields of HAR 1.2 that matter here. Those with an underscore are Chrome's or Safari's.
type harEntry struct {
	StartedDateTime string
	FromCache       string `json:"_fromCache"`
	FetchType       string `json:"_fetchType"`
	Request         struct {
		Method, URL      string
		Headers, Cookies []nameValue
		BodySize         float64
		PostData         harBody
	}
	Response struct {
		Status           int
		Headers, Cookies headerList
		Content          struct{ MimeType string }
		Error            string `json:"_error"`
	}
}

type harBody struct {
	MimeType, Text string
	Params         []harParam
}

type harParam struct{ Name, Value, FileName string }

// parseHAR returns the entries in the order of their start. Its errors quote nothing.
func parseHAR(content string) (harLog, error) {
	var har struct{ Log harLog }
	err := json.Unmarshal([]byte(content), &har)
	lineOf := func(offset int64) int { return 1 + strings.Count(content[:min(int(offset), len(content))], "\n") }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return harLog{}, fmt.Errorf("its JSON is cut off or not valid on line %d. Export the HAR file again", lineOf(syntax.Offset))
	} else if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return harLog{}, fmt.Errorf("on line %d, %s is not of the type that a HAR file has there", lineOf(kind.Offset), human.OneLine(kind.Field))
	}
	har.Log.Entries = slices.DeleteFunc(har.Log.Entries, func(e *harEntry) bool { return e == nil })
	started := map[*harEntry]time.Time{}
	var last time.Time
	for _, e := range har.Log.Entries {
		if at, err := time.Parse(time.RFC3339, e.StartedDateTime); err == nil {
			last = at
		}
		started[e] = last
	}
	slices.SortStableFunc(har.Log.Entries, func(a, b *harEntry) int { return started[a].Compare(started[b]) })
	return har.Log, err
}

// cookiesSet returns the names of the cookies that the reply sets.
func (e *harEntry) cookiesSet() (names []string) {
	for _, c := range e.Response.Cookies {
		names = append(names, c.Name)
	}
	for _, h := range e.Response.Headers {
		if strings.EqualFold(h.Name, "Set-Cookie") {
			// Firefox joins several with line ends.
			for line := range strings.Lines(h.Value) {
				name, _, _ := strings.Cut(line, "=")
				names = append(names, strings.TrimSpace(name))
			}
		}
	}
	return names
}

// content returns the body, which a HAR file has as text or as a form's fields.
func (b harBody) content(contentType string) string {
	if b.Text != "" || len(b.Params) == 0 {
		return b.Text
	}
	var body strings.Builder
	form := multipart.NewWriter(&body)
	if _, parameters, _ := mime.ParseMediaType(cmp.Or(contentType, b.MimeType)); form.SetBoundary(parameters["boundary"]) == nil {
		for _, p := range b.Params {
			_ = form.WriteField(p.Name, p.Value) // A strings.Builder does not fail.
		}
		form.Close()
		return body.String()
	}
	var pairs []string
	for _, p := range b.Params {
		pairs = append(pairs, url.QueryEscape(p.Name)+"="+url.QueryEscape(p.Value))
	}
	return strings.Join(pairs, "&")
}
