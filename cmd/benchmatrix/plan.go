package main

import (
	"errors"

	"github.com/spf13/cobra"

	"benchmatrix/exec"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

func planCommand(c *console) *cobra.Command {
	var file planFlags
	var table tableFlags
	var options exec.Options
	command := &cobra.Command{
		Use:   "plan FILE",
		Short: "Check a matrix file, and list what a run would do",
		Long: `Plan checks a matrix file and lists its cells, the request total, a time
estimate and whether each cell fits this machine's limits. It sends no load,
starts nothing and runs no hook. The exit status is 1 if a cell would be skipped.`,
		Example: `  benchmatrix plan bench.hcl
  benchmatrix plan bench.hcl --var levels=10,100 --only target=small
  benchmatrix plan bench.hcl --against HEAD`,
		Args: arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			layout, err := table.options(c)
			if err != nil {
				return err
			}
			_, plan, cleanup, err := file.load(command.Context(), args[0])
			if err != nil {
				return err
			}
			defer cleanup()
			forecast, err := exec.Forecast(command.Context(), plan, options)
			if err != nil {
				return execError(err)
			}
			if err := output.WriteForecast(c.stdout, forecast, layout); err != nil {
				return cannotRun(err)
			}
			c.tellWorkers(forecast.Workers, layout.Format)
			for _, warning := range forecast.Warnings {
				c.warn(warning)
			}
			if forecast.Count(matrix.StatusSkipped) > 0 {
				return errNotWell
			}
			return nil
		},
	}
	file.addAll(command)
	file.addComparing(command, &options)
	table.add(command)
	addFleet(command, &options)
	return command
}

func execError(err error) error {
	if errors.Is(err, exec.ErrInput) {
		return badInput(err)
	}
	return cannotRun(err)
}
