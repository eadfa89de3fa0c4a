package main

import (
	"cmp"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"benchmatrix/exec"
	"benchmatrix/output"
)

type reportFlags struct {
	table tableFlags
	only  []string
}

func reportCommand(c *console) *cobra.Command {
	var f reportFlags
	command := &cobra.Command{
		Use:   "report RESULT",
		Short: "Print a stored result",
		Long: `Report prints a run folder, also that of a run which was killed or is still under
way, or a results.csv, also one that a spreadsheet has saved. REV:PATH reads
either from git. The exit status is 0 whatever the cells say.`,
		Example: `  benchmatrix report results/bench/latest
  benchmatrix report results/bench/latest --view grid --metric p99
  benchmatrix report results/bench/latest --view requests
  benchmatrix report results/bench/latest --view tuning
  benchmatrix report results/bench/latest --columns rps,p99_ms --sort -rps
  benchmatrix report results.csv --only status=failed --format markdown`,
		Args: arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if flags := command.Flags(); flags.Changed("metric") && !flags.Changed("view") {
				f.table.View = output.ViewGrid
			} else if !flags.Changed("view") && len(f.only) == 0 {
				// This leaves out a tuning's dropped candidates, as run does.
				f.table.View = ""
			}
			return f.run(c, args[0])
		},
	}
	command.Flags().StringVar((*string)(&f.table.View), "view", "cells", "show the `VIEW`: cells, grid, detail, percentiles, findings, intervals, requests or tuning")
	command.Flags().StringVar(&f.table.Metric, "metric", "rps", "fill the grid with the outcome `COLUMN`")
	completeWith(command, "view", "cells", "grid", "detail", "percentiles", "findings", "intervals", "requests", "tuning")
	completeWith(command, "metric", "rps", "mb_per_s", "mean_ms", "p50_ms", "p90_ms", "p99_ms", "max_ms", "capacity")
	f.table.addWithExports(command)
	f.table.addSelection(command)
	addOnly(command, &f.only)
	return command
}

func (f *reportFlags) run(c *console, path string) error {
	layout, err := f.table.options(c)
	if err != nil {
		return err
	}
	// A long run's journal is large, and these views show nothing of it.
	view := cmp.Or(output.View(strings.ToLower(string(layout.View))), output.ViewCells)
	noDetails := view == output.ViewGrid || view == output.ViewTuning || view == output.ViewCells && (isForPrograms(layout.Format) || layout.Columns != "")
	result, err := exec.Read(path, exec.ReadOptions{Only: f.only, NoDetails: noDetails, Warn: c.warn})
	if err != nil {
		return badInput(err)
	}
	if err := layout.ValidateFor(result.Axes); err != nil {
		return badInput(err)
	}
	if view == output.ViewRequests && isForPrograms(layout.Format) {
		if why := output.WhyNoRequests(result); why != "" {
			c.warn(why)
		}
	}
	if err = output.Write(c.stdout, result, layout); errors.Is(err, output.ErrNoTuning) {
		return badInput(err)
	}
	return cannotRun(err)
}
