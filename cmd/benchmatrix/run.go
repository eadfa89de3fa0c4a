package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"benchmatrix/exec"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

type runFlags struct {
	file    planFlags
	table   tableFlags
	options exec.Options
}

func runCommand(c *console) *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:   "run FILE",
		Short: "Measure the cells, write a run folder and print the table",
		Long: `Run measures each cell of a matrix file, with cooldowns and limit checks, and
prints the table. The run folder gets results.csv, results.md, run.json and a
journal that survives a crash. The exit status is 1 if a cell failed or was skipped.`,
		Example: `  benchmatrix run bench.hcl
  benchmatrix run bench.hcl --base-url http://127.0.0.1:8080 --label before
  benchmatrix run bench.hcl --resume`,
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
	return command
}

func (f *runFlags) run(ctx context.Context, c *console, file string) error {
	layout, err := f.table.options(c)
	if err != nil {
		return err
	}
	plan, err := f.file.load(file)
	if err != nil {
		return err
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	display := c.progress()
	f.options.Progress, f.options.Warn = display.Update, display.Warn
	result, runErr := exec.Run(ctx, plan, f.options)
	display.Close()
	if result == nil {
		return execError(runErr)
	}
	if err := output.Write(c.stdout, result, layout); err != nil && runErr == nil {
		return cannotRun(err)
	}
	if runErr != nil {
		return execError(fmt.Errorf("%w\nThe finished cells are in %s. Continue with --resume.", runErr, result.Path)) //nolint:staticcheck // It is for people.
	}
	c.tell("Saved in %s", result.Path)
	if result.Count(matrix.StatusOK) < len(result.Rows) {
		return errNotWell
	}
	return nil
}
