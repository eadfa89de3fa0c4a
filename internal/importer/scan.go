package importer

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

type tool string

const (
	ab  tool = "ab"
	wrk tool = "wrk"
	hey tool = "hey"
)

// A field is one kind of line that a tool prints. Patterns are not anchored, so
// that any quoting, timestamp or log prefix may come before them.
type field struct {
	tool tool
	// stage orders the parts of a tool's output: a field of an earlier stage, or
	// the same field again, starts the next run.
	stage int
	// keyword is lower-case text that each such line has. It saves trying the pattern.
	keyword string
	pattern func() *regexp.Regexp
}

// continuing is the stage of a field that is too common in prose to start a run.
const continuing = -1

var fields []*field

// newField registers a field. In its pattern, N captures a number.
func newField(t tool, stage int, keyword, pattern string) *field {
	// Compiled on first use, so that other commands start no slower.
	f := &field{t, stage, keyword, sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)` + strings.ReplaceAll(pattern, "N", `(\d(?:[\d.,]*\d)?)`))
	})}
	fields = append(fields, f)
	return f
}

// labelled is a field of the form "Label: value".
func labelled(t tool, stage int, label, value string) *field {
	return newField(t, stage, label, `(?:^|[^a-z(])`+regexp.QuoteMeta(label)+` ?: ?`+value)
}

// match is a line with what its pattern captured.
type match struct {
	line   int
	values []string
}

// runOutput holds the lines that a tool printed for one run.
type runOutput struct {
	tool        tool
	line, stage int
	matches     map[*field][]match
	// command is nil unless one of this tool came before the output.
	command *command
	// err is the first number that could not be read.
	err error
}

func (p *runOutput) has(f *field) bool { return len(p.matches[f]) > 0 }

// values returns what the first line of a field captured, or nil.
func (p *runOutput) values(f *field) []string {
	if !p.has(f) {
		return nil
	}
	return p.matches[f][0].values
}

func (p *runOutput) text(f *field) string {
	if values := p.values(f); len(values) > 0 {
		return values[0]
	}
	return ""
}

func (p *runOutput) interpret() (*run, error) {
	read := map[tool]func() (*run, error){ab: p.readAB, wrk: p.readWrk, hey: p.readHey}[p.tool]
	r, err := read()
	if p.err != nil {
		return nil, p.err
	}
	return r, err
}

func (p *runOutput) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

type scanner struct {
	runs    []*runOutput
	current *runOutput
	command *command
	// afterCommand says that no other text came since the last command line.
	afterCommand bool
}

// scan splits text into the runs that it shows.
func scan(text string) []*runOutput {
	var s scanner
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		number, line := i+1, clean(lines[i])
		if !strings.ContainsFunc(line, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
			continue
		}
		if commandStart.MatchString(line) {
			joined, taken := joinContinuations(line, lines[i+1:])
			if c := parseCommand(joined); c != nil {
				s.addCommand(c)
				i += taken
				continue
			}
		}
		if i+1 < len(lines) && strings.HasSuffix(line, ":") && wrappedLabel.MatchString(line) {
			if next := strings.TrimLeft(clean(lines[i+1]), "># "); wrappedValue.MatchString(next) {
				line, i = line+" "+next, i+1
			}
		}
		s.afterCommand = false
		s.addLine(number, line)
	}
	return s.runs
}

func (s *scanner) addCommand(c *command) {
	// After a list of commands, nothing says which output is whose.
	if s.afterCommand && (s.command.unusable || s.command.tool == c.tool && s.command.id.Key() != c.id.Key()) {
		c.unusable = true
	}
	s.current, s.command, s.afterCommand = nil, c, true
}

func (s *scanner) addLine(number int, line string) {
	lower := strings.ToLower(line)
	for _, f := range fields {
		if !strings.Contains(lower, f.keyword) {
			continue
		}
		t, stage := f.tool, f.stage
		if f == ratePerSec && s.current != nil && s.current.tool == hey && !s.current.has(f) {
			t, stage = hey, s.current.stage
		}
		continues := s.current != nil && s.current.tool == t
		if stage == continuing && !continues {
			continue
		}
		values := f.pattern().FindStringSubmatch(line)
		if values == nil {
			continue
		}
		if stage != continuing && (!continues || stage < s.current.stage || s.current.has(f)) {
			s.start(t, number)
		}
		s.current.stage = max(s.current.stage, stage)
		s.current.matches[f] = append(s.current.matches[f], match{number, values[1:]})
	}
}

func (s *scanner) start(t tool, line int) {
	s.current = &runOutput{tool: t, line: line, matches: map[*field][]match{}}
	s.runs = append(s.runs, s.current)
	if c := s.command; c != nil && c.tool == t && !c.unusable {
		s.current.command = c
	}
	if s.command != nil && !s.command.inLoop {
		s.command = nil
	}
}

var (
	escapeCodes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b]*(\a|\x1b\\)|[()].|.)`)
	// htmlTags are those of ab -w, and of a web page around saved output.
	htmlTags = regexp.MustCompile(`(?i)</?(table|tr|th|td|br|p|pre|code|span|div|b|strong)\b[^<>]*>`)
	// Mail and blogs break a line at the wide gap after its label.
	wrappedLabel = regexp.MustCompile(`(?i)(path|port|level|tests|requests|responses|errors|transferred|second|sec):$`)
	wrappedValue = regexp.MustCompile(`^(/\S|[\d.,]+( |$))`)
	markdown     = strings.NewReplacer("**", "", "`", " ", `\[`, "[", `\]`, "]")
)

// clean removes colours and markup, and makes each run of blanks one space.
func clean(line string) string {
	if strings.Contains(line, "\x1b") {
		line = escapeCodes.ReplaceAllString(line, "")
	}
	if strings.Contains(line, "<") && htmlTags.MatchString(line) {
		line = html.UnescapeString(htmlTags.ReplaceAllString(line, " "))
	}
	blank := func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) || unicode.Is(unicode.Cf, r) }
	return strings.Join(strings.FieldsFunc(markdown.Replace(line), blank), " ")
}

// joinContinuations joins the lines of a command that end in a backslash.
func joinContinuations(line string, next []string) (joined string, taken int) {
	const maxLines = 50
	for ; strings.HasSuffix(line, `\`) && taken < min(len(next), maxLines); taken++ {
		line = strings.TrimSuffix(line, `\`) + " " + strings.TrimLeft(clean(next[taken]), "># ")
	}
	return line, taken
}

// before returns the lines of a field that come before the first of another.
func (p *runOutput) before(f, end *field) []match {
	return slices.DeleteFunc(slices.Clone(p.matches[f]), func(m match) bool {
		return p.has(end) && m.line > p.matches[end][0].line
	})
}

// after returns the lines of a field that come after a heading.
func (p *runOutput) after(f, heading *field) []match {
	if !p.has(heading) {
		return nil
	}
	return p.matches[f][len(p.before(f, heading)):]
}
