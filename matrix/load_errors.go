package matrix

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
)

const maxProblems = 5

// loadError is one or more mistakes, each with its place.
type loadError string

func (e loadError) Error() string { return string(e) }

type problems struct {
	diags hcl.Diagnostics
	// plain is a mistake that has no place in a file.
	plain   string
	sources []source
	// secretsKnown says that every variable and local that holds a secret is marked.
	secretsKnown bool
}

func (p *problems) full() bool { return len(p.diags) >= maxProblems }

func (l *loader) failed() bool { return len(l.problems.diags) > 0 || l.problems.plain != "" }

func (l *loader) fail(at hcl.Range, summary, detail string, args ...any) {
	if !l.problems.full() {
		l.add(hclsafe.Errorf(at, summary, detail, args...))
	}
}

// add keeps the first error at each place: a second one is its consequence.
func (l *loader) add(diags hcl.Diagnostics) {
	for _, diag := range diags {
		repeats := func(known *hcl.Diagnostic) bool {
			return *known.Subject == *diag.Subject && diag.Subject.Start.Line > 0 || known.Subject.Overlaps(*diag.Subject) ||
				known.Subject.Filename == diag.Subject.Filename && known.Subject.Start.Line == diag.Subject.Start.Line && known.Detail == diag.Detail
		}
		if !l.problems.full() && !slices.ContainsFunc(l.problems.diags, repeats) {
			l.problems.diags = append(l.problems.diags, diag)
		}
	}
}

// spend counts the loader's own work against the limits, and reports whether they hold.
func (l *loader) spend(bytes int, at hcl.Range) bool {
	diags := l.evaluator.Spend(bytes, at)
	l.add(diags)
	return !diags.HasErrors()
}

var quotedValue = regexp.MustCompile("\"(?:[^\"\\\\]|\\\\.)*\"|`[^`]*`|'.'")

// withoutValues removes what hcl and cty quote in an error, which may be a value.
func withoutValues(diags hcl.Diagnostics, secret bool) hcl.Diagnostics {
	for _, diag := range diags {
		if !secret || hclsafe.IsOwn(diag) {
			continue
		}
		// Before the colon stands the name of the function or its parameter.
		start := strings.Index(diag.Detail, ": ") + 1
		diag.Detail = diag.Detail[:start] + quotedValue.ReplaceAllString(diag.Detail[start:], hiddenText)
	}
	return diags
}

func (l *loader) report() error {
	var messages []string
	if l.problems.plain != "" {
		messages = append(messages, l.problems.plain)
	}
	slices.SortStableFunc(l.problems.diags, func(a, b *hcl.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Subject.Filename, b.Subject.Filename), cmp.Compare(a.Subject.Start.Line, b.Subject.Start.Line))
	})
	quoters := map[string]*quoter{}
	for _, diag := range l.problems.diags {
		name := diag.Subject.Filename
		lines := []string{hclsafe.Place(diag) + ": " + diag.Summary}
		if i := slices.IndexFunc(l.problems.sources, func(s source) bool { return s.name == name }); i >= 0 && diag.Subject.Start.Line > 0 {
			if quoters[name] == nil {
				quoters[name] = l.newQuoter(l.problems.sources[i])
			}
			number, text := quoters[name].line(*diag.Subject)
			lines = append(lines, fmt.Sprintf("  %d | %s", number, text))
		}
		for line := range strings.Lines(l.secrets.hideValues(diag.Detail)) {
			if line = strings.TrimSpace(line); line != "" {
				lines = append(lines, "  "+shorten(line, 600))
			}
		}
		for i := range lines {
			lines[i] = human.OneLine(lines[i])
		}
		messages = append(messages, strings.Join(lines, "\n"))
	}
	return loadError(strings.Join(messages, "\n\n"))
}
