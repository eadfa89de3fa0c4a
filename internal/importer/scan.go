package importer

import (
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"benchmatrix/internal/human"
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

// newField registers a field. In its expression, N captures a number.
func newField(t tool, stage int, keyword, expression string) *field {
	f := &field{t, stage, keyword, pattern(expression)}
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
	// unusable is a command that came before it and cannot be applied.
	unusable *command
	// filter is the grep of either command, and passed are the lines known to get through the file's filter.
	filter string
	passed map[*field]bool
	// foreign names the tool that really printed the output, if import does not read it.
	foreign string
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
	if err == nil {
		r.describe("tool", string(p.tool))
		// Parts of a line would keep the whole file in memory.
		r.path, r.origin, r.software = strings.Clone(r.path), strings.Clone(r.origin), strings.Clone(r.software)
	}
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
	emit    func(*runOutput)
	current *runOutput
	command *command
	// afterCommand says that no other text came since the last command line.
	afterCommand bool
}

const (
	// maxLineBytes is the length of the longest line that is looked at.
	maxLineBytes = 64 << 10
	// maxMatches is how many lines of one kind a run may have.
	maxMatches = 200_000
)

// lines reads a text line by line.
type lines struct {
	rest   string
	number int
}

// peek returns the next line, cleaned.
func (l *lines) peek() string {
	line, _, _ := strings.Cut(l.rest, "\n")
	if len(line) > maxLineBytes || !strings.ContainsFunc(line, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
		return ""
	}
	return clean(line)
}

func (l *lines) next() string {
	line := l.peek()
	_, l.rest, _ = strings.Cut(l.rest, "\n")
	l.number++
	return line
}

// scan calls emit for each run that the text shows.
func scan(text string, emit func(*runOutput)) {
	s := scanner{emit: emit}
	for l := (lines{rest: text}); l.rest != ""; {
		line := l.next()
		number := l.number
		if line == "" {
			continue
		}
		if strings.ContainsAny(line, "-/") && commandStart.MatchString(line) {
			ahead := l
			if c := parseCommand(joinContinuations(line, &ahead)); c != nil {
				s.addCommand(c)
				l = ahead
				continue
			}
		}
		if strings.HasSuffix(line, ":") && wrappedLabel.MatchString(line) {
			if next := strings.TrimLeft(l.peek(), "># "); wrappedValue.MatchString(next) {
				line += " " + next
				l.next()
			}
		}
		s.afterCommand = false
		s.addLine(number, line)
	}
	s.finish()
}

func (s *scanner) finish() {
	if s.current != nil {
		s.emit(s.current)
		s.current = nil
	}
}

func (s *scanner) addCommand(c *command) {
	// After a list of commands, nothing says which output is whose.
	if last := s.command; s.afterCommand {
		c.mixed = last.mixed || last.tool == c.tool && !last.unusable && !slices.Equal(last.traits, c.traits)
		c.unusable = c.unusable || c.mixed || last.unusable || last.tool == c.tool && last.id.Key() != c.id.Key()
		c.inLoop = c.inLoop || c.mixed
	}
	s.finish()
	s.command, s.afterCommand = c, true
}

func (s *scanner) addLine(number int, line string) {
	lower := strings.ToLower(line)
	s.markForeign(number, lower)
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
			// What follows a foreign tool's line is its too, up to the head of another run.
			var foreign string
			if s.current != nil && t != ab && !slices.Contains([]*field{wrkRefused, wrkStart, wrkConnections, heyElapsed}, f) {
				foreign = s.current.foreign
			}
			s.start(t, number)
			s.current.foreign = foreign
		}
		if len(s.current.matches[f]) == maxMatches {
			s.current.fail("it has over %s like line %d", human.Plural(maxMatches, "line"), number)
			continue
		}
		s.current.stage = max(s.current.stage, stage)
		s.current.matches[f] = append(s.current.matches[f], match{number, values[1:]})
	}
}

func (s *scanner) start(t tool, line int) {
	s.finish()
	s.current = &runOutput{tool: t, line: line, matches: map[*field][]match{}}
	if c := s.command; c != nil && c.tool == t {
		if s.current.filter = c.filter; c.unusable {
			s.current.unusable = c
		} else {
			s.current.command = c
		}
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
func joinContinuations(line string, rest *lines) string {
	const maxLines = 50
	for taken := 0; strings.HasSuffix(line, `\`) && taken < maxLines && len(line) < maxLineBytes; taken++ {
		line = strings.TrimSuffix(line, `\`) + " " + strings.TrimLeft(rest.next(), "># ")
	}
	return line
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
