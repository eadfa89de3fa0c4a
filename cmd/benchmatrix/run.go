package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"benchmatrix/exec"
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
	f.diff.ThresholdPct = addThreshold(command)
	flags.BoolVar(&f.quiet, "quiet", false, "for cron: print nothing unless the exit status is not 0")
	addFleet(command, &f.options)
	return command
}

func (f *runFlags) run(ctx context.Context, c *console, file string) error {
	layout, err := f.table.options(c)
	if err != nil {
		return err
	}
	unfiltered, err := matrix.Load(file, f.file.options)
	if err != nil {
		return badInput(err)
	}
	plan, err := unfiltered.Filter(f.file.only)
	if err != nil {
		return badInput(err)
	}
	var base exec.Baseline
	if f.options.Warn = f.unlessQuiet(c.warn); f.baseline != "" {
		if base, err = exec.SelectBaseline(f.baseline, plan, f.options); err != nil {
			return badInput(fmt.Errorf("--baseline: %w", err))
		}
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	result, err := f.measure(ctx, c, plan, layout)
	if err != nil {
		return err
	}
	diff, err := base.Diff(result, f.diff)
	if err != nil {
		return cannotRun(err)
	}
	passed := exec.Passed(result, diff)
	if !f.quiet {
		err = f.writeDiffs(c, plan, result, diff, layout)
		c.tell("Saved in %s", result.Path)
	} else if !passed {
		err = f.mail(unfiltered, result, base, diff).Write(c.stdout)
	}
	if err == nil && !passed {
		return errNotWell
	}
	return cannotRun(err)
}

// measure runs the plan and prints its table, also that of a run which was cut short.
func (f *runFlags) measure(ctx context.Context, c *console, plan *matrix.Plan, layout output.Options) (*matrix.Result, error) {
	display := c.progress()
	shrinkOnce := sync.OnceFunc(shrink)
	f.options.Warn = f.unlessQuiet(display.Warn)
	f.options.Progress = func(p matrix.Progress) {
		// The first load is about to start, or the reports are about to be written.
		if p.Phase == matrix.PhaseMeasuring || p.Phase == matrix.PhaseWarmingUp {
			shrinkOnce()
		} else if p.Phase == matrix.PhaseDone && p.Step == p.Steps {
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

// writeDiffs writes the side-by-side diffs, and then the one against the baseline.
// They go to stderr if stdout has to be one table or one page.
func (f *runFlags) writeDiffs(c *console, plan *matrix.Plan, result *matrix.Result, againstBase *matrix.Diff, layout output.Options) error {
	diffs, err := exec.SideBySide(plan, result, f.diff)
	if err != nil {
		return err
	}
	if againstBase != nil {
		diffs = append(diffs, againstBase)
	}
	w := c.stdout
	if layout.Format != output.FormatTable && layout.Format != output.FormatMarkdown {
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

// unlessQuiet returns warn, or in a quiet run a function that keeps the warnings.
func (f *runFlags) unlessQuiet(warn func(string)) func(string) {
	if f.quiet {
		return func(text string) { f.warnings = append(f.warnings, text) }
	}
	return warn
}
