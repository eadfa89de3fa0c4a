package main

import (
	"fmt"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// sideBySideDiffs has one for each matrix with compare, unless --only has left it one value.
func sideBySideDiffs(plan *matrix.Plan, result *matrix.Result, options compare.Options) (diffs []*matrix.Diff) {
	for _, m := range plan.Matrices {
		if m.Compare == "" {
			continue
		}
		ofMatrix := *result
		ofMatrix.Rows = slices.DeleteFunc(slices.Clone(result.Rows), func(row matrix.Row) bool { return row.Matrix != m.Name })
		if diff, err := compare.DiffBy(&ofMatrix, m.Compare, options); err == nil {
			diffs = append(diffs, diff)
		}
	}
	return diffs
}

// writeAfterTable keeps stdout to one table or page where a program will read it.
func writeAfterTable(c *console, diffs []*matrix.Diff, layout output.Options) error {
	w := c.stdout
	if format, _ := output.ParseFormat(string(layout.Format)); format != output.FormatTable && format != output.FormatMarkdown {
		w, layout = c.stderr, output.Options{Width: c.stderrTerminal.width(), Color: c.stderrTerminal.color()}
	}
	for _, diff := range diffs {
		fmt.Fprintln(w)
		if err := output.WriteDiff(w, diff, layout); err != nil && w == c.stdout {
			return err
		}
	}
	return nil
}

func (f *runFlags) mail(whole *matrix.Plan, result *matrix.Result, base baseline, diff *matrix.Diff) output.Mail {
	folder := shellWord(absolute(result.Path))
	details := []string{programWord(), "report", folder}
	if diff != nil && diff.Regressed() {
		details = []string{programWord(), "diff", shellWord(base.path), folder}
		if f.compare.ThresholdPct != compare.DefaultThresholdPct {
			details = append(details, "--threshold", fmt.Sprint(f.compare.ThresholdPct))
		}
		for _, filter := range f.file.only {
			details = append(details, "--only", shellWord(filter))
		}
	}
	return output.Mail{
		Result: result, Diff: diff, Warnings: f.held, Details: strings.Join(details, " "),
		Rerun: func(cell *matrix.Identity) string { return f.rerunCommand(whole, cell) },
	}
}
