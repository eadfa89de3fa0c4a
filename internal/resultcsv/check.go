package resultcsv

import (
	"math"
	"slices"
	"strings"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// check refuses rows that are each valid, but together are no complete result.
func (r *reader) check(rows []matrix.Row) error {
	if r.isPlan(rows) {
		return lineError(r.line, `this is the output of "plan", not a result: give the run folder or its results.csv`)
	}
	if err := r.checkEnd(rows); err != nil {
		return err
	}
	lines := make(map[string]int, len(rows))
	for i := range rows {
		from := &r.records[i]
		if !slices.ContainsFunc(r.fields, func(f field) bool { return f.IsIdentity() && trim(from.values[f.index]) != "" }) {
			return lineError(from.line, "the row names no cell: remove it if it holds totals")
		}
		key := rows[i].Key()
		if earlier, twice := lines[key]; twice {
			return lineError(from.line, "this is the same cell as on line %d (%s): remove one, or add the column that tells them apart",
				earlier, strings.TrimPrefix(rows[i].String(), ", "))
		}
		lines[key] = from.line
		if a, b := contradiction(&rows[i]); a != "" && !r.untouched {
			return lineError(from.line, "%s does not fit %s: a spreadsheet has taken a decimal point for a thousands separator. Import the original with English number settings", a, b)
		}
	}
	return nil
}

func (r *reader) isPlan(rows []matrix.Row) bool {
	hasFigures := slices.ContainsFunc(r.fields, func(f field) bool { return !f.IsIdentity() && f.Kind != matrix.KindText })
	return !hasFigures && !slices.ContainsFunc(rows, func(row matrix.Row) bool {
		return row.Status != matrix.StatusPending && row.Status != matrix.StatusSkipped
	})
}

// checkEnd refuses a file that is cut off within its last field. A missing line
// end does not prove that, as some editors and spreadsheets save a file without one.
func (r *reader) checkEnd(rows []matrix.Row) error {
	f, row, last := r.lastField(), &rows[len(rows)-1], &r.records[len(rows)-1]
	if !last.unterminated || f.position != last.width-1 {
		return nil
	}
	value := trim(last.values[f.index])
	var cut bool
	switch {
	case f.Name == "instance":
		// Cells are compared in pairs, so a row above has a value too.
		cut = value == "" && slices.ContainsFunc(rows, func(other matrix.Row) bool {
			return other.Matrix == row.Matrix && other.Repeats == row.Repeats && row.Repeats.Value > 1 && other.Instance != ""
		})
	case f.Name == "tier_cpu_pct":
		// It names two tiers or more, and the same ones for the same target.
		cut = len(row.TierCPU) == 1 || slices.ContainsFunc(rows, func(other matrix.Row) bool {
			return other.Matrix == row.Matrix && other.Target == row.Target && row.ServerCPUPct.Known && r.untouched && len(other.TierCPU) > len(row.TierCPU)
		})
	case value == "":
	case f.Name == "note":
		cut = r.untouched && !strings.ContainsAny(value[len(value)-1:], ".!?)")
	case f.Kind == matrix.KindBool || f.Name == "status" || f.Name == "protocol" || f.Name == "instance":
		return nil
	case f.Kind == matrix.KindNumbers:
		cut = row.Status == matrix.StatusOK && int64(len(strings.Fields(f.Text(row)))) < row.Repeats.Value
	case f.Name == "rps" && row.ElapsedS.Value > 0:
		cut = row.RPS.Value < float64(row.OK.Value)/row.ElapsedS.Value/5
	}
	if cut {
		return lineError(last.line, "the file is cut off within %s, at %q. If that is all of it, end the line", f.Name, human.Shorten(value, 60))
	}
	if f.Name != "note" && value != "" {
		r.warn(last.line, "the file has no line end after %s %q. Check that it is not cut off there.", f.Name, human.Shorten(value, 60))
	}
	return nil
}

// contradiction names two figures that are apart by the thousandfold which
// "128.625" gains where the point separates thousands.
func contradiction(row *matrix.Row) (a, b string) {
	thousandfold := func(a, b float64) bool { return math.Abs(math.Abs(math.Log10(a/b))-3) < 0.01 }
	if thousandfold(row.RPS.Value*row.ElapsedS.Value, float64(row.OK.Value)) {
		return "rps", "ok / elapsed_s"
	}
	if thousandfold(row.MBPerS.Value*row.ElapsedS.Value*1e6, float64(row.Bytes.Value)) {
		return "mb_per_s", "bytes / elapsed_s"
	}
	// These figures differ by themselves, but never a hundredfold in this direction.
	const maxRatio = 100
	if len(row.RPSRuns) > 0 && slices.Max(row.RPSRuns) > 0 && row.RPS.Value > maxRatio*slices.Max(row.RPSRuns) {
		return "rps", "rps_runs"
	}
	for i, lower := range risingLatencies {
		low, _ := lower.Number(row)
		for _, higher := range risingLatencies[i+1:] {
			if high, _ := higher.Number(row); high > 0 && low > maxRatio*high {
				return lower.Name, higher.Name
			}
		}
	}
	return "", ""
}

var risingLatencies = []matrix.Column{
	fixedColumns["min_ms"], fixedColumns["p50_ms"], fixedColumns["p90_ms"], fixedColumns["p95_ms"],
	fixedColumns["p99_ms"], fixedColumns["p999_ms"], fixedColumns["max_ms"],
}
