package main

import (
	"github.com/spf13/cobra"

	"benchmatrix/exec"
	"benchmatrix/output"
)

func historyCommand(c *console) *cobra.Command {
	var table tableFlags
	options := exec.HistoryOptions{Warn: c.warn}
	command := &cobra.Command{
		Use:   "history DIR",
		Short: "Show each cell's trend, and the run on which its level changed",
		Long: `History follows rps, p50, p99 and capacity of each cell through the whole runs
in DIR, in the order of their names. One outlier is no change of level, nor is the
newest run alone. The exit status is 0 whatever the cells say.`,
		Example: `  benchmatrix history results/bench
  benchmatrix history results/bench --only target=small --threshold 10
  benchmatrix history results/bench --format html > history.html`,
		Args:              arguments(1, 1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(_ *cobra.Command, args []string) error {
			layout, err := table.options(c)
			if err != nil {
				return err
			}
			history, err := exec.History(args[0], options)
			if err != nil {
				return badInput(err)
			}
			return cannotRun(output.WriteHistory(c.stdout, history, layout))
		},
	}
	options.ThresholdPct = addThreshold(command)
	addOnly(command, &options.Only)
	table.add(command)
	return command
}
