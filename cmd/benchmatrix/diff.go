package main

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

type diffFlags struct {
	table   tableFlags
	options compare.Options
	by      string
	only    []string
}

func diffCommand(c *console) *cobra.Command {
	var f diffFlags
	command := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Say what changed between two results, and what is only noise",
		Long: `Diff compares rps, p50, p99, capacity and status of the cells that two results
share. Each is a run folder or a results.csv. OLD may also be a folder of earlier
runs, whose noise then counts. With --by it takes one result, and compares each
value of a column with the first. The exit status is 1 if something is worse or broke.`,
		Example: `  benchmatrix diff baseline.csv results/bench/latest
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
	addThresholdFlag(command, &f.options.ThresholdPct)
	flags.StringSliceVar(&f.options.Ignore, "ignore", nil, "match cells without these `COLUMN[,COLUMN]`")
	flags.BoolVar(&f.options.Raw, "raw", false, "judge by the threshold alone, with no statistics")
	addOnly(command, &f.only)
	f.table.add(command)
	return command
}

func (f *diffFlags) run(c *console, paths []string) error {
	layout, err := f.table.options(c)
	if err != nil {
		return err
	}
	diff, err := f.compare(c, paths)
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

func (f *diffFlags) compare(c *console, paths []string) (*matrix.Diff, error) {
	newest, err := store.Reader{Warn: c.warn}.ReadTable(paths[len(paths)-1])
	if err != nil {
		return nil, err
	}
	if f.by != "" {
		if newest, err = newest.Filter(f.only); err != nil {
			return nil, err
		}
		return compare.DiffBy(newest, f.by, f.options)
	}
	earlier, err := readEarlier(paths[0], newest, c.warn)
	if err != nil {
		return nil, err
	}
	all, err := compare.Narrow(append(earlier, newest), f.only, f.options.Ignore)
	if err != nil {
		return nil, err
	}
	return compare.Diff(all[:len(earlier)], all[len(earlier)], f.options)
}

func addThresholdFlag(command *cobra.Command, pct *float64) {
	*pct = compare.DefaultThresholdPct
	command.Flags().Var((*percentage)(pct), "threshold", "the smallest change that matters, in `PCT`")
}

// percentage is a flag that takes "5" and "5%".
type percentage float64

func (p *percentage) String() string { return strconv.FormatFloat(float64(*p), 'f', -1, 64) }
func (*percentage) Type() string     { return "percentage" }

func (p *percentage) Set(text string) error {
	value, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "%")), 64)
	if err != nil || value < 0 || math.IsNaN(value) || math.IsInf(value, 0) {
		return errors.New("write a percentage of 0 or more, such as 5 or 2.5")
	}
	*p = percentage(value)
	return nil
}
