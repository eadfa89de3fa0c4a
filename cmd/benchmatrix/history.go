package main

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

type historyFlags struct {
	table        tableFlags
	thresholdPct float64
	only         []string
}

func historyCommand(c *console) *cobra.Command {
	var f historyFlags
	command := &cobra.Command{
		Use:   "history DIR",
		Short: "Show each cell's trend, and the run on which its level changed",
		Long: `History follows rps, p50, p99 and capacity of each cell through the whole runs
in DIR, in the order of their names. One odd run is no change of level, nor is the
newest run alone. The exit status is 0 whatever the cells say.`,
		Example: `  benchmatrix history results/bench
  benchmatrix history results/bench --only target=small --threshold 10
  benchmatrix history results/bench --format html > history.html`,
		Args:              arguments(1, 1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE:              func(_ *cobra.Command, args []string) error { return f.run(c, args[0]) },
	}
	addThresholdFlag(command, &f.thresholdPct)
	addOnly(command, &f.only)
	f.table.add(command)
	return command
}

func (f *historyFlags) run(c *console, dir string) error {
	layout, err := f.table.options(c)
	if err != nil {
		return err
	}
	runs, err := readHistory(dir, c.warn)
	if err != nil {
		return badInput(err)
	}
	history, err := compare.NewHistory(runs, f.thresholdPct).Filter(f.only)
	if err != nil {
		return badInput(err)
	}
	return cannotRun(output.WriteHistory(c.stdout, history, layout))
}

// readHistory returns at least one run.
func readHistory(dir string, warn func(string)) ([]*matrix.Result, error) {
	runs, warnings, err := store.CompleteRuns(dir)
	for _, warning := range warnings {
		warn(warning)
	}
	if err != nil || len(runs) > 0 {
		return runs, err
	}
	if store.IsRun(dir) {
		return nil, fmt.Errorf("%s is one run: give the folder that holds it, %s", dir, filepath.Join(dir, ".."))
	}
	if latest := store.LatestBelow(dir); latest != "" {
		return nil, fmt.Errorf("%s holds folders of runs: name one of them, such as %s", dir, filepath.Dir(latest))
	}
	return nil, fmt.Errorf("%s holds no whole run: a folder of one that finished and had no --only", dir)
}
