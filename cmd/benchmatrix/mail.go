package main

import (
	"fmt"
	"strings"

	"benchmatrix/exec"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// mail returns what a quiet run prints when it has not passed.
func (f *runFlags) mail(unfiltered *matrix.Plan, result *matrix.Result, base exec.Baseline, diff, against *matrix.Diff) output.Mail {
	folder := shellWord(absolute(result.Path))
	details := []string{programWord(), "report", folder}
	if diff.Regressed() || against.Regressed() {
		if details = []string{programWord(), "diff", shellWord(base.Path), folder}; against.Regressed() {
			details = []string{programWord(), "diff", folder, "--by", matrix.SideAxis}
		}
		if pct := *f.diff.ThresholdPct; pct != exec.DefaultThresholdPct {
			details = append(details, "--threshold", fmt.Sprint(pct))
		}
		for _, filter := range f.file.only {
			details = append(details, "--only", shellWord(filter))
		}
	}
	return output.Mail{
		Result: result, Diff: diff, Against: against, Warnings: f.warnings, Details: strings.Join(details, " "),
		Rerun: func(cell *matrix.Identity) string { return f.rerunCommand(unfiltered, cell) },
	}
}
