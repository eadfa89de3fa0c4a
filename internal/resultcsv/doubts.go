package resultcsv

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// This file warns of what was assumed or ignored in a table that can be read,
// where that could change a verdict. Each kind of doubt gives one warning.

var (
	errorColumns = []string{"bad_status", "bad_body", "timeouts", "conn_errors"}
	// aboutErrors matches the names that people give to a column of errors.
	aboutErrors = regexp.MustCompile(`(^|[^a-z])err(or)?s?($|[^a-z])|fail|timeout|[45]xx|non.?2xx`)
	// synonyms are other names for identity columns.
	synonyms = map[string]string{"connections": "concurrency", "conns": "concurrency", "clients": "concurrency", "users": "concurrency", "url": "target", "path": "target"}
)

func (r *reader) warnOfHeader() {
	var ignored []string
	for _, typed := range r.names {
		name := columnName(typed)
		if isKnown(name) {
			continue
		}
		if meant := r.meant(name); meant != "" {
			ignored = append(ignored, fmt.Sprintf("%q (%s?)", human.Shorten(typed, 40), meant))
		} else if !r.has("status") && aboutErrors.MatchString(name) {
			ignored = append(ignored, fmt.Sprintf("%q (bad_status or conn_errors?)", human.Shorten(typed, 40)))
		}
	}
	if len(ignored) > 0 {
		r.warn(r.line, "these columns are not known, and are ignored: %s.", strings.Join(ignored, ", "))
	}
	if r.has("connections") && !r.has("concurrency") {
		r.warn(r.line, "connections counts those that were opened. For the number of users, name the column concurrency.")
	}
	r.warnOfRemovedColumns()
	number := 0
	for line := range strings.Lines(r.above) {
		if number++; strings.ContainsRune(line, r.separator) && r.looksLikeRow(splitLine(line, r.separator)) {
			r.warn(number, "this looks like a row, but all above the header on line %d is left out. If the table was sorted, move the header to the top.", r.line)
			break
		}
	}
}

// meant returns the absent column that an unknown name is close to, or "".
func (h *header) meant(name string) string {
	if rest, found := strings.CutPrefix(name, "axis"); found && len(rest) > 1 && strings.ContainsAny(rest[:1], "_-:") {
		return axisPrefix + human.Shorten(rest[1:], 40)
	}
	if meant := synonyms[name]; meant != "" && !h.has(meant) {
		return meant
	}
	letters := strings.NewReplacer("_", "", "-", "", "(", "", ")", "", ".", "")
	typed := letters.Replace(name)
	for _, column := range matrix.Columns(nil) {
		if h.has(column.Name) || len(typed) > 40 {
			continue
		}
		known := letters.Replace(column.Name)
		withoutUnit := strings.TrimSuffix(strings.TrimSuffix(column.Name, "_ms"), "_s")
		// Short names are close to any short word, as rate is to date, and p50_ms is to p75_ms.
		maxDistance := min(len(known)/3, 2)
		if len(known) < 6 || strings.ContainsAny(known, "0123456789") {
			maxDistance = 0
		}
		if name == withoutUnit || levenshtein.Distance(typed, known, nil) <= maxDistance {
			return column.Name
		}
	}
	return ""
}

func (h *header) looksLikeRow(values []string) bool {
	return len(values) >= h.width() && slices.ContainsFunc(h.fields, func(f field) bool {
		value := trim(values[f.position])
		return !f.IsIdentity() && f.Kind == matrix.KindNumber && (plain(value, point) != "" || plain(value, comma) != "")
	})
}

// warnOfRemovedColumns is for a table that benchmatrix wrote. One that was typed never had them.
func (r *reader) warnOfRemovedColumns() {
	const maxTypedOutcomes = 20
	outcomes := len(r.fields) - (len(matrix.IdentityColumns(r.axes)) - len(r.absentIdentity))
	written := outcomes > maxTypedOutcomes
	if !r.has("status") && !slices.ContainsFunc(errorColumns, r.has) && (written || r.has("cause") || r.has("elapsed_s") && r.has("repeats")) {
		r.warnings = append(r.warnings, "the columns of status and errors were removed, so a cell that failed may count as ok.")
	}
	if !written {
		return
	}
	if !r.has("cause") && !r.has("lower_bound") {
		r.warnings = append(r.warnings, "the columns cause and lower_bound were removed, so a cell that the client limited counts as exact.")
	}
	if len(r.absentIdentity) > 0 {
		var names []string
		for _, column := range r.absentIdentity {
			names = append(names, column.Name)
		}
		r.warnings = append(r.warnings, "these identity columns are absent, and take their defaults: "+strings.Join(names, ", ")+".")
	}
}

// warnOfRows also fails the rows that have errors and no status.
func (r *reader) warnOfRows(rows []matrix.Row) {
	warnOf := func(problem string, has func(i int) bool) {
		first, n := 0, 0
		for i := range slices.Backward(rows) {
			if has(i) {
				first, n = i, n+1
			}
		}
		if n > 1 {
			problem += " The same holds for " + human.Plural(n-1, "more row") + "."
		}
		if n > 0 {
			r.warn(r.records[first].line, "%s", problem)
		}
	}
	for _, name := range []string{"matrix", "target", "keepalive", "protocol", "status"} {
		f, present := r.find(name)
		blank := func(row record) bool { return trim(row.values[f.index]) == "" }
		if present && slices.ContainsFunc(r.records, func(row record) bool { return !blank(row) }) {
			warnOf(name+" is empty here, unlike in other rows, and takes its default.", func(i int) bool { return blank(r.records[i]) })
		}
	}
	warnOf("the row has errors and no status, so it counts as failed.", func(i int) bool { return rows[i].Status == "" && hasErrors(&rows[i]) })
	// A row within its max_error_pct has a note about its errors.
	warnOf("the status is ok, though the row has errors. It is read as ok.", func(i int) bool {
		return rows[i].Status == matrix.StatusOK && hasErrors(&rows[i]) && rows[i].Note == ""
	})
	warnOf("sent is less than ok and the errors together: one of them was changed.", func(i int) bool {
		return rows[i].Sent.Known && float64(rows[i].Sent.Value) < float64(rows[i].OK.Value)+countErrors(&rows[i])
	})
	warnOf("rps lies outside its rps_runs: one of them was changed.", func(i int) bool {
		row := &rows[i]
		return row.Status != matrix.StatusFailed && row.RPS.Known && len(row.RPSRuns) > 0 &&
			(row.RPS.Value < 0.95*slices.Min(row.RPSRuns)-0.5 || row.RPS.Value > 1.05*slices.Max(row.RPSRuns)+0.5)
	})
	for i := range rows {
		if rows[i].Status == "" && hasErrors(&rows[i]) {
			rows[i].Status = matrix.StatusFailed
		}
	}
}

func countErrors(row *matrix.Row) float64 {
	return float64(row.BadStatus.Value) + float64(row.BadBody.Value) + float64(row.Timeouts.Value) + float64(row.ConnErrors.Value)
}

func hasErrors(row *matrix.Row) bool {
	return countErrors(row) > 0 || row.OK.Known && row.OK.Value < row.Sent.Value ||
		slices.Contains(row.Causes, matrix.CauseCheckFailed) || slices.Contains(row.Causes, matrix.CauseServerDown)
}
