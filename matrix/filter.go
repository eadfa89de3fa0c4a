package matrix

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
)

// Filter returns the plan with only the cells that match. Each filter is
// COLUMN=V[,V]: a cell must have one of the values, in every column that is named.
// An empty value matches a column that is not set.
func (p *Plan) Filter(only []string) (*Plan, error) {
	if len(only) == 0 {
		return p, nil
	}
	var cells []*Cell
	for i := range p.Matrices {
		for j := range p.Matrices[i].Cells {
			cells = append(cells, &p.Matrices[i].Cells[j])
		}
	}
	var row Row
	kept, err := applyFilters(only, IdentityColumns(p.Axes), len(cells), func(i int) *Row {
		row.Identity = cells[i].ID
		return &row
	})
	if err != nil {
		return nil, err
	}
	narrowed := *p
	narrowed.Only, narrowed.Matrices = slices.Concat(p.Only, only), nil
	for _, m := range p.Matrices {
		all := m.Cells
		m.Cells = keep(all, kept)
		if kept = kept[len(all):]; len(m.Cells) > 0 {
			narrowed.Matrices = append(narrowed.Matrices, m)
		}
	}
	filters, _ := parseFilters(only, IdentityColumns(p.Axes)) // They have been applied.
	for _, m := range narrowed.Matrices {
		for _, f := range filters {
			if name := strings.TrimPrefix(f.column.Name, axisPrefix); m.Tune != nil && f.column.Kind == KindAxis && m.Cells[0].ID.Axis(name) != "" {
				return nil, fmt.Errorf("--only cannot choose among the values of %s, as matrix %q tunes it. Take its values from a variable, and use --var", name, m.Name)
			}
		}
	}
	return &narrowed, nil
}

// Filter is like Plan.Filter, but also takes outcome columns. Asking for a status, a cause
// or a lower_bound that no cell has gives an empty result, and no error.
func (r *Result) Filter(only []string) (*Result, error) {
	if len(only) == 0 {
		return r, nil
	}
	kept, err := applyFilters(only, Columns(r.Axes), len(r.Rows), func(i int) *Row { return &r.Rows[i] })
	if err != nil {
		return nil, err
	}
	narrowed := *r
	narrowed.Rows = keep(r.Rows, kept)
	return &narrowed, nil
}

func keep[T any](items []T, kept []bool) []T {
	var chosen []T
	for i := range items {
		if kept[i] {
			chosen = append(chosen, items[i])
		}
	}
	return chosen
}

type filter struct {
	column Column
	values []string
}

func parseFilters(only []string, columns []Column) ([]filter, error) {
	var filters []filter
	for _, text := range only {
		name, list, ok := strings.Cut(text, "=")
		if !ok {
			return nil, fmt.Errorf("--only %s: write COLUMN=VALUE, as in concurrency=10,100", human.OneLine(text))
		}
		column, err := findColumnOrAttribute(columns, name)
		if err != nil {
			return nil, fmt.Errorf("--only %s: %w", human.OneLine(text), err)
		}
		// The whole list counts as a value too, for a name with a comma in it.
		values := append(strings.Split(list, ","), list)
		for i := range values {
			values[i] = strings.TrimSpace(values[i])
		}
		if i := slices.IndexFunc(filters, func(f filter) bool { return f.column.Name == column.Name }); i >= 0 {
			filters[i].values = append(filters[i].values, values...)
		} else {
			filters = append(filters, filter{column, values})
		}
		if column.Kind == KindInteger && slices.ContainsFunc(values[1:], func(v string) bool { return len(v) == 3 && v[0] == '0' }) {
			return nil, fmt.Errorf("--only %s: a comma separates values; write a number without one, as in 10000", human.OneLine(text))
		}
	}
	return filters, nil
}

// findColumnOrAttribute also takes the attributes duration and think for their columns.
func findColumnOrAttribute(columns []Column, name string) (Column, error) {
	column, err := FindColumn(columns, name)
	if err != nil {
		if inSeconds, unitErr := FindColumn(columns, strings.TrimSpace(name)+"_s"); unitErr == nil {
			return inSeconds, nil
		}
	}
	return column, err
}

// applyFilters reports for each of count rows whether it matches.
func applyFilters(only []string, columns []Column, count int, row func(int) *Row) ([]bool, error) {
	filters, err := parseFilters(only, columns)
	if err != nil {
		return nil, err
	}
	// Those that may match nothing go last, so that the others are still checked.
	filters = slices.Concat(
		slices.DeleteFunc(slices.Clone(filters), filter.mayMatchNothing),
		slices.DeleteFunc(filters, func(f filter) bool { return !f.mayMatchNothing() }))
	kept := slices.Repeat([]bool{true}, count)
	for n, f := range filters {
		var present []string
		texts, seen := make([]string, count), map[string]bool{}
		for i := range count {
			if texts[i] = f.column.Text(row(i)); kept[i] && !seen[texts[i]] {
				seen[texts[i]] = true
				present = append(present, texts[i])
			}
		}
		matching := f.matching(present)
		if len(matching) == 0 && !f.mayMatchNothing() {
			return nil, f.noMatch(only, present, n > 0)
		}
		for i := range kept {
			kept[i] = kept[i] && matching[texts[i]]
		}
	}
	return kept, nil
}

// matching returns the present values that the filter asks for. It prefers the exact text,
// so that "1.10" and "1.1", or "a" and "A", stay apart.
func (f filter) matching(present []string) map[string]bool {
	matching := map[string]bool{}
	for _, wanted := range f.values {
		exact := slices.Contains(present, wanted) && f.column.Name != "cause"
		for _, text := range present {
			if text == wanted || !exact && f.means(wanted, text) {
				matching[text] = true
			}
		}
	}
	return matching
}

// means reports whether a wanted value is another way to write text, or one of its causes.
func (f filter) means(wanted, text string) bool {
	if f.column.Name == "cause" {
		return slices.Contains(strings.Fields(text), strings.ToLower(wanted))
	}
	have, isNumber := parseDecimal(text)
	if !isNumber || f.column.Kind == KindText {
		return strings.EqualFold(wanted, text)
	}
	if span, err := time.ParseDuration(wanted); err == nil && strings.HasSuffix(f.column.Name, "_s") {
		return float64(span)/float64(time.Second) == have
	}
	want, ok := parseDecimal(wanted)
	return ok && want == have
}

// knownCauses tells a cause that no cell has from a misspelt one.
var knownCauses = []Cause{
	CauseClientNofile, CauseClientPorts, CauseClientMemory, CauseClientCPU, CauseClientPaused, CauseFileTable, CauseSocketMemory,
	CauseConntrack, CauseListenOverflow, CauseServerNofile, CauseServerNproc, CauseServerWorkers, CauseServerCPU,
	CauseServerDown, CauseWorkerLost, CauseErrorResponses, CauseCheckFailed, CauseGoalMissed,
}

// mayMatchNothing reports whether the filter asks for valid values of an outcome
// that a healthy run lacks. No match is then an answer, and no mistake.
func (f filter) mayMatchNothing() bool {
	return !slices.ContainsFunc(f.values, func(value string) bool {
		switch {
		case strings.Contains(value, ","):
			return false // The values of the list are there one by one too.
		case f.column.Name == "cause":
			return value != "" && !slices.Contains(knownCauses, Cause(strings.ToLower(value)))
		default:
			return f.column.Name != "status" && f.column.Name != "lower_bound" || f.column.Set(&Row{}, value) != nil
		}
	})
}

func (f filter) noMatch(only, present []string, narrowed bool) error {
	shown := make([]string, len(present))
	for i, text := range present {
		shown[i] = cmp.Or(text, "(not set)")
	}
	among := ""
	if narrowed {
		among = " among the cells that the other filters leave"
	}
	return errors.New(human.OneLine(fmt.Sprintf("no cell matches --only %s: the values of %s%s are %s",
		strings.Join(only, " --only "), f.column.Name, among, cmp.Or(hclsafe.List(shown), "none"))))
}
