package main

import (
	"context"
	"errors"
	"fmt"
	"sync"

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
	diff     exec.DiffOptions
	quiet    bool
	// warnings are those of a quiet run, kept for its mail.
	warnings []string
}

func runCommand(c *console) *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run FILE",
		Short: "Measure the cells, write a run folder and print the table",
		Long: `Run measures each cell of a matrix file, with cooldowns and limit checks, and
prints the table. The run folder gets results.csv, results.md, report.html,
run.json and a journal that survives a crash. The exit status is 1 if a cell
failed or was skipped, or got worse than in the baseline.

With --against it measures an old and a new side together, until it can say
whether they differ. The exit status is then 1 if the new side is worse or failed.

A matrix with a tune block is searched for better settings, within its budget.
Candidates may fail; the exit status is 1 only if all do, today's settings too.`,
		Example: `  benchmatrix run bench.hcl
  benchmatrix run bench.hcl --against HEAD
  benchmatrix run bench.hcl --base-url http://127.0.0.1:8080 --label before
  benchmatrix run bench.hcl --resume
  benchmatrix run bench.hcl --quiet --baseline results/bench`,
		Args: arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("keep") && f.options.Keep < 1 {
				return errors.New("--keep needs a number from 1 up, as this run counts too")
			}
			return f.run(command.Context(), c, args[0])
		},
	}
	f.file.addAll(command)
	f.file.addComparing(command, &f.options)
	f.table.addWithExports(command)
	f.table.addSelection(command)
	flags := command.Flags()
	flags.StringVar(&f.options.Out, "out", "", "the run folder `DIR` (default results/<file stem>/<UTC time>)")
	flags.StringVar(&f.options.Label, "label", "", "name the run `TEXT`")
	flags.BoolVar(&f.options.Resume, "resume", false, "continue the unfinished run in --out, or the newest one")
	flags.StringVar(&f.options.Lock, "lock", "", "also exclude any other run that names this `PATH`")
	flags.StringVar(&f.baseline, "baseline", "", "end with a diff against this `RESULT`, or folder of earlier runs")
	flags.IntVar(&f.options.Keep, "keep", 0, "afterwards, remove the journal and reports of all but the newest `N` runs beside this one")
	f.diff.ThresholdPct = addThreshold(command)
	f.options.ThresholdPct = f.diff.ThresholdPct
	flags.BoolVar(&f.quiet, "quiet", false, "for cron: print nothing unless the exit status is not 0")
	addFleet(command, &f.options)
	return command
}

func (f *runFlags) run(ctx context.Context, c *console, file string) error {
	layout, err := f.table.options(c)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	unfiltered, plan, cleanup, err := f.file.load(ctx, file)
	if err != nil {
		return err
	}
	defer cleanup()
	if err := layout.ValidateFor(plan.Axes); err != nil {
		return badInput(err)
	}
	var base exec.Baseline
	if f.options.Warn = f.unlessQuiet(c.warn); f.baseline != "" {
		if base, err = exec.SelectBaseline(f.baseline, plan, f.options); err != nil {
			return badInput(fmt.Errorf("--baseline: %w", err))
		}
	}
	f.options.Baseline = base
	result, err := f.measure(ctx, c, plan, layout)
	if err != nil {
		return err
	}
	diff, err := base.Diff(result, f.diff)
	if err != nil {
		return cannotRun(err)
	}
	sideBySide, err := exec.SideBySide(plan, result, f.diff)
	if err != nil {
		return cannotRun(err)
	}
	var against *matrix.Diff
	if plan.Against != nil && len(sideBySide) > 0 {
		against = sideBySide[0]
	}
	if f.quiet {
		diff, against = compare.HoldBack(diff), compare.HoldBack(against)
	}
	passed := exec.Passed(result, diff) && !against.Regressed()
	if !f.quiet {
		err = writeOutcome(c, result, against, diff, sideBySide, layout)
		c.tell("Saved in %s", result.Path)
	} else if !passed {
		err = f.mail(unfiltered, result, base, diff, against).Write(c.stdout)
	}
	if err == nil && !passed {
		return errNotWell
	}
	return cannotRun(err)
}

// measure runs the plan. If the run is cut short, it prints the table so far.
func (f *runFlags) measure(ctx context.Context, c *console, plan *matrix.Plan, layout output.Options) (*matrix.Result, error) {
	display := c.progress()
	shrinkOnce := sync.OnceFunc(shrink)
	f.options.Warn = f.unlessQuiet(display.Warn)
	f.options.Progress = func(p matrix.Progress) {
		// The first load is about to start, or the reports are about to be written.
		if p.Phase == matrix.PhaseMeasuring || p.Phase == matrix.PhaseWarmingUp {
			shrinkOnce()
		} else if p.Phase == matrix.PhaseDone && p.Step == p.Steps && p.Tuning == nil {
			shrink()
		}
		if !f.quiet {
			display.Update(p)
		}
	}
	result, runErr := exec.Run(ctx, plan, f.options)
	display.Close()
	if result == nil {
		return nil, execError(runErr)
	}
	if runErr != nil && !f.quiet {
		_ = output.Write(c.stdout, result, layout) // The run's error matters more.
	}
	if runErr != nil && !result.Run.Finished.IsZero() {
		return nil, execError(fmt.Errorf("%w\nAll cells are measured, and saved in %s", runErr, result.Path))
	} else if runErr != nil {
		return nil, execError(fmt.Errorf("%w\nThe finished cells are in %s. Continue with --resume.", runErr, result.Path)) //nolint:staticcheck // It is for people.
	}
	return result, nil
}

// writeOutcome writes the table and then the diffs that are not nil. Those go to stderr if stdout
// has to be one table or one page. Otherwise a diff against an old side stands in for the table.
func writeOutcome(c *console, result *matrix.Result, against, baseline *matrix.Diff, sideBySide []*matrix.Diff, layout output.Options) error {
	w, isText := c.stdout, layout.Format == output.FormatTable || layout.Format == output.FormatMarkdown
	hasTable := against == nil || !isText || layout.Columns != "" || layout.Sort != ""
	if hasTable {
		// Only these two diffs count for the exit status.
		if err := output.WriteWithDiffs(w, result, []*matrix.Diff{against, baseline}, layout); err != nil {
			return err
		}
	}
	if !isText {
		w, layout = c.stderr, output.Options{Width: c.stderrTerminal.width(), Color: c.stderrTerminal.color()}
	}
	for i, diff := range append(sideBySide, baseline) {
		if diff == nil {
			continue
		}
		if hasTable || i > 0 {
			fmt.Fprintln(w)
		}
		if err := output.WriteDiff(w, diff, layout); err != nil && isText {
			return err
		}
	}
	return nil
}

// unlessQuiet returns warn, or in a quiet run a function that keeps the warnings.
func (f *runFlags) unlessQuiet(warn func(string)) func(string) {
	if f.quiet {
		return func(text string) { f.warnings = append(f.warnings, text) }
	}
	return warn
}
