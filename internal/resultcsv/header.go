package resultcsv

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

const (
	axisPrefix = "axis."
	// maxTitleLines is how many lines with text may stand above the header.
	maxTitleLines = 100
	maxAxes       = 100
)

// header is the line that names the columns.
type header struct {
	line int
	// end is the offset of the text that follows it.
	end       int
	separator rune
	names     []string
	// fields are the known columns, in the order of results.csv.
	fields []field
	axes   []string
	// original says that it is the line which benchmatrix writes.
	original bool
	// short says that it is one which benchmatrix writes for --columns.
	short bool
	// above is the text before it.
	above string
}

type field struct {
	matrix.Column
	// position is its place in the file, and index its place in a record.
	position, index int
}

var (
	fixedColumns = columnsByName(matrix.Columns([]string{matrix.StreamsAxis}))
	separatorTag = regexp.MustCompile(`(?i)^"?sep=([^"\pL\pN\x{FFFD}])"?[,;\t ]*$`)
)

func columnsByName(columns []matrix.Column) map[string]matrix.Column {
	byName := map[string]matrix.Column{}
	for _, column := range columns {
		byName[column.Name] = column
	}
	return byName
}

// otherTables have the identity columns too, and are recognised by two columns of their own.
var otherTables = []struct{ first, second, source string }{
	{"metric", "verdict", "diff"},
	{"metric", "change_pct", "history"},
	{"percentile", "latency_ms", "report --view percentiles"},
	{"finding", "value", "report --view findings"},
	{"repeat", "start_s", "report --view intervals"},
	{"request", "once", "report --view requests"},
}

// findHeader finds the line with the most known names, as a title may have some too.
func findHeader(text string) (*header, error) {
	separators := []rune{',', ';', '\t', '|'}
	var best, first header
	maxKnown, number, offset, tried := 0, 0, 0, 0
	for line := range strings.Lines(text) {
		start := offset
		number, offset = number+1, offset+len(line)
		line = strings.TrimSuffix(line, "\n")
		if strings.Trim(line, " \t,;") == "" {
			continue
		}
		if tag := separatorTag.FindStringSubmatch(line); tag != nil && tried == 0 {
			separators = slices.Insert(separators, 0, []rune(tag[1])[0])
			continue
		}
		if tried++; tried == 1 {
			first = header{line: number, names: []string{line}}
		}
		for _, separator := range separators {
			if strings.Count(line, string(separator)) >= maxColumns {
				return nil, tooWide(number)
			}
			names := splitLine(line, separator)
			if known := countKnown(names); known > maxKnown {
				maxKnown, best = known, header{line: number, end: offset, separator: separator, names: names, above: text[:start]}
			}
		}
		if tried > maxTitleLines || maxKnown > len(fixedColumns)/2 {
			break
		}
	}
	switch {
	case tried == 0:
		return nil, errors.New("the file is empty")
	case maxKnown < 2:
		return nil, lineError(first.line, "this is not a table of results: no line names columns such as target, concurrency and rps. It starts with %q",
			human.Shorten(first.names[0], 60))
	}
	return &best, best.resolve()
}

// columnName returns a name as results.csv spells it. An axis keeps its letter case.
func columnName(typed string) string {
	typed = trim(typed)
	lower := strings.ToLower(typed)
	if len(typed) > len(axisPrefix) && strings.EqualFold(typed[:len(axisPrefix)], axisPrefix) {
		if strings.HasPrefix(typed, axisPrefix) {
			return typed
		}
		// Whatever changed the prefix has changed the name too.
		return lower
	}
	return strings.ReplaceAll(lower, " ", "_")
}

func isAxis(name string) bool {
	return len(name) > len(axisPrefix) && strings.HasPrefix(name, axisPrefix) && name != axisPrefix+matrix.StreamsAxis
}

func isKnown(name string) bool {
	_, fixed := fixedColumns[name]
	return fixed || isAxis(name)
}

func countKnown(names []string) int {
	known := map[string]bool{}
	for _, typed := range names {
		if name := columnName(typed); isKnown(name) {
			known[name] = true
		}
	}
	return len(known)
}

// resolve finds the columns, and refuses a table of something else.
func (h *header) resolve() error {
	indexes := map[string]int{}
	for i, typed := range h.names {
		name := columnName(typed)
		if earlier, twice := indexes[name]; twice && isKnown(name) {
			return lineError(h.line, "columns %d and %d are both named %s: remove or rename one", earlier+1, i+1, name)
		}
		if indexes[name] = i; isAxis(name) {
			h.axes = append(h.axes, name[len(axisPrefix):])
		} else if name == "streams" {
			h.axes = slices.Insert(h.axes, 0, matrix.StreamsAxis)
		}
	}
	if len(h.axes) > maxAxes {
		return lineError(h.line, "there are over %d axis columns", maxAxes)
	}
	columns := matrix.Columns(h.axes)
	for _, column := range columns {
		if index, present := indexes[column.Name]; present {
			h.fields = append(h.fields, field{column, index, len(h.fields)})
		}
	}
	// An earlier release's header ends sooner, but not before that of release 1.
	if len(h.names) >= slices.IndexFunc(columns, func(c matrix.Column) bool { return c.Name == "lower_bound" }) {
		columns = columns[:min(len(columns), len(h.names))]
	}
	h.original = h.separator == ',' && slices.EqualFunc(h.names, columns, func(name string, c matrix.Column) bool { return name == c.Name })
	identity := matrix.IdentityColumns(h.axes)
	h.short = h.separator == ',' && len(h.names) == len(h.fields) && len(h.names) > len(identity) &&
		!slices.ContainsFunc(h.fields, func(f field) bool { return h.names[f.position] != f.Name }) &&
		slices.EqualFunc(h.names[:len(identity)], identity, func(name string, c matrix.Column) bool { return name == c.Name })
	for _, other := range otherTables {
		_, first := indexes[other.first]
		_, second := indexes[other.second]
		// A result may have gained such columns from its user, but those tables have no elapsed_s.
		if first && second && !h.has("elapsed_s") && (!h.has("rps") || other.first == "repeat" || other.first == "request") {
			return lineError(h.line, "this is the output of %q, not a result: give the run folder or its results.csv", other.source)
		}
	}
	switch {
	case !h.fields[0].IsIdentity():
		return lineError(h.line, "no column says which cell a row is: add one such as target or concurrency")
	case h.fields[len(h.fields)-1].IsIdentity():
		return lineError(h.line, "no column holds an outcome, such as status or rps: this is a grid, another table or a file that is cut off")
	}
	return nil
}

func (h *header) find(name string) (field, bool) {
	if i := slices.IndexFunc(h.fields, func(f field) bool { return f.Name == name }); i >= 0 {
		return h.fields[i], true
	}
	return field{}, false
}

func (h *header) has(name string) bool {
	_, present := h.find(name)
	return present
}

// width leaves out the empty columns that a spreadsheet adds on the right.
func (h *header) width() int {
	width := len(h.names)
	for trim(h.names[width-1]) == "" {
		width--
	}
	return width
}

// lastField is the known column that stands furthest right.
func (h *header) lastField() field {
	return slices.MaxFunc(h.fields, func(a, b field) int { return cmp.Compare(a.position, b.position) })
}
