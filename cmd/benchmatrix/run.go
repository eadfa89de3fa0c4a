package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"benchmatrix/exec"
	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

type runFlags struct {
	file    planFlags
	table   tableFlags
	options exec.Options

	baseline string
	compare  compare.Options
	quiet    bool
	// held are the warnings of a quiet run, for its mail.
	held []string
}

func runCommand(c *console) *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run FILE",
		Short: "Measure the cells, write a run folder and print the table",
		Long: `Run measures each cell of a matrix file, with cooldowns and limit checks, and
prints the table. The run folder gets results.csv, results.md, report.html,
run.json and a journal that survives a crash. The exit status is 1 if a cell
failed or was skipped, or got worse than in the baseline.`,
		Example: `  benchmatrix run bench.hcl
  benchmatrix run bench.hcl --base-url http://127.0.0.1:8080 --label before
  benchmatrix run bench.hcl --resume
  benchmatrix run bench.hcl --quiet --baseline results/bench`,
		Args: arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error { return f.run(command.Context(), c, args[0]) },
	}
	f.file.addAll(command)
	f.table.add(command)
	flags := command.Flags()
	flags.StringVar(&f.options.Out, "out", "", "the run folder `DIR` (default results/<file stem>/<UTC time>)")
	flags.StringVar(&f.options.Label, "label", "", "name the run `TEXT`")
	flags.BoolVar(&f.options.Resume, "resume", false, "continue the unfinished run in --out, or the newest one")
	flags.StringVar(&f.options.Lock, "lock", "", "also exclude any other run that names this `PATH`")
	flags.StringVar(&f.baseline, "baseline", "", "end with a diff against this `RESULT`, or folder of earlier runs")
	addThresholdFlag(command, &f.compare.ThresholdPct)
	flags.BoolVar(&f.quiet, "quiet", false, "for cron: print nothing unless the exit status is not 0")
	addFleet(command, &f.options)
	return command
}

func (f *runFlags) run(ctx context.Context, c *console, file string) error {
	layout, err := f.table.options(c)
	if err != nil {
		return err
	}
	unfiltered := f.file
	unfiltered.only = nil
	whole, err := unfiltered.load(file)
	if err != nil {
		return err
	}
	plan, err := whole.Filter(f.file.only)
	if err != nil {
		return badInput(err)
	}
	base, err := readBaseline(f.baseline, plan, f.options, f.warner(c.warn))
	if err != nil {
		return badInput(err)
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	result, err := f.measure(ctx, c, plan, layout)
	if err != nil {
		return err
	}
	diffs := sideBySideDiffs(plan, result, f.compare)
	var diff *matrix.Diff
	if len(base.runs) > 0 {
		if diff, err = compare.Diff(base.runs, result, f.compare); err != nil {
			return cannotRun(err)
		}
		diffs = append(diffs, diff)
	}
	well := result.Count(matrix.StatusOK) == len(result.Rows) && (diff == nil || !diff.Regressed())
	if !f.quiet {
		err = writeAfterTable(c, diffs, layout)
		c.tell("Saved in %s", result.Path)
	} else if !well {
		err = f.mail(whole, result, base, diff).Write(c.stdout)
	}
	if err == nil && !well {
		return errNotWell
	}
	return cannotRun(err)
}

// measure runs the plan and prints its table, also that of a run which was cut short.
func (f *runFlags) measure(ctx context.Context, c *console, plan *matrix.Plan, layout output.Options) (*matrix.Result, error) {
	display := c.progress()
	if f.options.Warn = f.warner(display.Warn); !f.quiet {
		f.options.Progress = display.Update
	}
	shrink()
	result, runErr := exec.Run(ctx, plan, f.options)
	display.Close()
	if result == nil {
		return nil, execError(runErr)
	}
	if !f.quiet {
		if err := output.Write(c.stdout, result, layout); err != nil && runErr == nil {
			return nil, cannotRun(err)
		}
	}
	if runErr != nil && !result.Run.Finished.IsZero() {
		return nil, execError(fmt.Errorf("%w\nAll cells are measured, and saved in %s", runErr, result.Path))
	} else if runErr != nil {
		return nil, execError(fmt.Errorf("%w\nThe finished cells are in %s. Continue with --resume.", runErr, result.Path)) //nolint:staticcheck // It is for people.
	}
	return result, nil
}

func (f *runFlags) warner(aloud func(string)) func(string) {
	if f.quiet {
		return func(text string) { f.held = append(f.held, text) }
	}
	return aloud
}
