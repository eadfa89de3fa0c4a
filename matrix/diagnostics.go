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

const maxDiagnostics = 5

// diagnosticsError is one or more mistakes, each with its place.
type diagnosticsError string

func (e diagnosticsError) Error() string { return string(e) }

// problems collects the mistakes in a file, and what is needed to quote them.
type problems struct {
	diags hcl.Diagnostics
	// plain is a mistake that has no place in a file.
	plain   string
	sources []source
	// secretsKnown says that every variable and local that holds a secret is marked.
	secretsKnown bool
}

func (p *problems) full() bool { return len(p.diags) >= maxDiagnostics }

func (d *decoder) failed() bool { return len(d.problems.diags) > 0 || d.problems.plain != "" }

func (d *decoder) fail(at hcl.Range, summary, detail string, args ...any) {
	if !d.problems.full() {
		d.add(hclsafe.Errorf(at, summary, detail, args...))
	}
}

// add keeps the first error at each place: a second one is its consequence.
func (d *decoder) add(diags hcl.Diagnostics) {
	for _, diag := range diags {
		repeats := func(known *hcl.Diagnostic) bool {
			return *known.Subject == *diag.Subject && diag.Subject.Start.Line > 0 || known.Subject.Overlaps(*diag.Subject) ||
				known.Subject.Filename == diag.Subject.Filename && known.Subject.Start.Line == diag.Subject.Start.Line && known.Detail == diag.Detail
		}
		if !d.problems.full() && !slices.ContainsFunc(d.problems.diags, repeats) {
			d.problems.diags = append(d.problems.diags, diag)
		}
	}
}

// keep counts bytes that stay in use against the memory limit, and reports whether all limits hold.
func (d *decoder) keep(bytes int, at hcl.Range) bool {
	diags := d.evaluator.Keep(bytes, at)
	d.add(diags)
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

func (d *decoder) report() error {
	var messages []string
	if d.problems.plain != "" {
		messages = append(messages, d.problems.plain)
	}
	slices.SortStableFunc(d.problems.diags, func(a, b *hcl.Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Subject.Filename, b.Subject.Filename), cmp.Compare(a.Subject.Start.Line, b.Subject.Start.Line))
	})
	byFile := map[string]*snippets{}
	for _, diag := range d.problems.diags {
		name := diag.Subject.Filename
		lines := []string{hclsafe.Place(diag) + ": " + diag.Summary}
		if i := slices.IndexFunc(d.problems.sources, func(s source) bool { return s.name == name }); i >= 0 && diag.Subject.Start.Line > 0 {
			if byFile[name] == nil {
				byFile[name] = d.newSnippets(d.problems.sources[i])
			}
			number, text := byFile[name].line(*diag.Subject)
			lines = append(lines, fmt.Sprintf("  %d | %s", number, text))
		}
		for line := range strings.Lines(d.secrets.redactInput(diag.Detail)) {
			if line = strings.TrimSpace(line); line != "" {
				lines = append(lines, "  "+human.Shorten(line, 600))
			}
		}
		for i := range lines {
			lines[i] = human.OneLine(lines[i])
		}
		messages = append(messages, strings.Join(lines, "\n"))
	}
	return diagnosticsError(strings.Join(messages, "\n\n"))
}
