package main

import (
	"errors"

	"github.com/spf13/cobra"

	"benchmatrix/exec"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

type diffFlags struct {
	table   tableFlags
	options exec.DiffOptions
	by      string
}

func diffCommand(c *console) *cobra.Command {
	var f diffFlags
	command := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Say what changed between two results, and what is only noise",
		Long: `Diff compares rps, p50, p99, capacity and status of the cells that two results
share. Each is a run folder or a results.csv, also in git as REV:PATH. OLD may
also be a folder of earlier runs, whose noise then counts. With --by it takes one
result, and compares each value of a column with the first. The exit status is 1
if something is worse or broke.`,
		Example: `  benchmatrix diff baseline.csv results/bench/latest
  benchmatrix diff HEAD:bench/results.csv results/bench/latest
  benchmatrix diff results/bench results/bench/latest --format markdown
  benchmatrix diff results/bench/latest --by keepalive`,
		Args: func(command *cobra.Command, args []string) error {
			switch {
			case f.by == "":
				return arguments(2, 2)(command, args)
			case len(args) != 1:
				return errors.New("--by compares within one result: benchmatrix diff RESULT --by COLUMN")
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error { return f.run(c, args) },
	}
	flags := command.Flags()
	flags.StringVar(&f.by, "by", "", "compare along the identity `COLUMN` of one result")
	f.options.ThresholdPct = addThreshold(command)
	flags.StringSliceVar(&f.options.Ignore, "ignore", nil, "match cells without these `COLUMN[,COLUMN]`")
	flags.BoolVar(&f.options.Raw, "raw", false, "judge by the threshold alone, with no statistics")
	addOnly(command, &f.options.Only)
	f.table.addWithExports(command)
	return command
}

func (f *diffFlags) run(c *console, paths []string) error {
	layout, err := f.table.options(c)
	if err != nil {
		return err
	}
	var diff *matrix.Diff
	if f.options.Warn = c.warn; f.by != "" {
		diff, err = exec.DiffBy(paths[0], f.by, f.options)
	} else {
		diff, err = exec.Diff(paths[0], paths[1], f.options)
	}
	if err != nil {
		return badInput(err)
	}
	if err := output.WriteDiff(c.stdout, diff, layout); err != nil {
		return cannotRun(err)
	}
	if diff.Regressed() {
		return errNotWell
	}
	return nil
}
