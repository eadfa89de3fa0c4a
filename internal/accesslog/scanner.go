package accesslog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine is how much of a line is read. The fields that matter come first.
const maxLine = 128 << 10

// ErrNotLog says that no line of a file is that of an access log.
var ErrNotLog = errors.New("it is no access log in the common or combined format of nginx and Apache")

// scanner yields the records with the wanted methods, and counts the other lines.
type scanner struct {
	lines   *bufio.Scanner
	methods []string
	parser  parser
	// line is the number of the last line read, and hasEnd says that a line end followed it.
	line   int64
	hasEnd bool
	// skipping says that the rest of an over-long line is still to come.
	skipping bool
	// opening is the start of the first line that is no log line.
	opening  string
	logLines int64
	leftOut  omissions
}

func newScanner(r io.Reader, methods []string) (*scanner, error) {
	buffered := bufio.NewReaderSize(r, 64<<10)
	magic, err := buffered.Peek(2)
	if r = buffered; string(magic) == "\x1f\x8b" {
		r, err = gzip.NewReader(buffered)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, explainRead(err)
	}
	s := &scanner{lines: bufio.NewScanner(transform.NewReader(r, unicode.BOMOverride(transform.Nop))), methods: methods}
	s.lines.Buffer(make([]byte, maxLine), maxLine)
	s.lines.Split(s.split)
	return s, nil
}

// split ends a line at LF, CRLF or CR, and drops what is past maxLine.
func (s *scanner) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	line, _, hasLF := bytes.Cut(data, []byte("\n"))
	line, afterCR, hasCR := bytes.Cut(line, []byte("\r"))
	switch advance = len(line); {
	case hasCR && len(bytes.TrimLeft(afterCR, "\r")) > 0:
		advance++
	case hasLF:
		advance += len(afterCR) + 1
		if hasCR {
			advance++
		}
	case len(data) == maxLine || atEOF && len(data) > 0:
		advance = len(data)
	default:
		return 0, nil, nil
	}
	if s.skipping {
		line = line[:0]
	} else {
		s.line++
	}
	s.hasEnd = hasLF || hasCR
	s.skipping = !s.hasEnd
	return advance, line, nil
}

// next returns the next record and the index of its method, or io.EOF.
func (s *scanner) next() (record, int, error) {
	for s.lines.Scan() {
		line := s.lines.Bytes()
		rec, why := s.parser.parse(line)
		switch {
		case why != notLogLine:
			s.logLines++
		case len(bytes.TrimSpace(line)) == 0:
			continue
		case len(line) == maxLine && bytes.Contains(line, []byte(`] "`)):
			why = tooLong
		case !s.hasEnd && len(line) < maxLine && s.logLines > 0:
			why = cutShort
		case s.opening == "":
			s.opening = string(line[:min(len(line), 100)])
		}
		if why == kept {
			if method := slices.IndexFunc(s.methods, func(m string) bool { return m == string(rec.method) }); method >= 0 {
				return rec, method, nil
			}
			why = methodReason(rec.method)
		}
		s.leftOut.add(why, s.line)
	}
	if err := s.lines.Err(); err != nil {
		return record{}, 0, explainRead(err)
	}
	return record{}, 0, io.EOF
}

func explainRead(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("its gzip data is cut off: copy the file again")
	case errors.Is(err, gzip.ErrChecksum) || errors.Is(err, gzip.ErrHeader):
		return fmt.Errorf("its gzip data is damaged: %w", err)
	default:
		return fmt.Errorf("it cannot be read: %w", err)
	}
}

// lookalikes are the files that are taken for an access log, by how they start.
var lookalikes = []struct {
	start *regexp.Regexp
	what  string
}{
	{regexp.MustCompile(`^\s*\{`), "JSON lines"},
	{regexp.MustCompile(`^(\d{4}/\d\d/\d\d [\d:]+ \[\w+\]|\[\w{3} \w{3} )`), "an error log"},
	{regexp.MustCompile(`^#(Software|Version|Fields):`), "a log in the W3C's format"},
	{regexp.MustCompile(`^(BZh\d|.7zXZ|\(./.|PK\x03\x04)`), "an archive other than gzip, so unpack it"},
	{regexp.MustCompile(`^\x00?([^\x00]\x00){4}`), "UTF-16, so save it as UTF-8"},
}

// explainEmpty says why a file gave no record. It quotes no line, as a line may hold a token.
func (s *scanner) explainEmpty() error {
	summary := Summary{LeftOut: s.leftOut.list()}
	switch {
	case len(summary.LeftOut) == 0:
		return errors.New("it is empty")
	case s.logLines > 0:
		return fmt.Errorf("it has no %s request; %s", strings.Join(s.methods, " or "), summary.DescribeLeftOut())
	}
	for _, other := range lookalikes {
		if other.start.MatchString(s.opening) {
			return fmt.Errorf("%w: it looks like %s", ErrNotLog, other.what)
		}
	}
	return ErrNotLog
}
