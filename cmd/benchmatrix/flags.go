package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"benchmatrix/exec"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// planFlags are those of the commands that read a matrix file.
type planFlags struct {
	options matrix.Options
	only    []string
	against []string
}

func (f *planFlags) addVariables(command *cobra.Command) {
	command.Flags().StringArrayVar(&f.options.Vars, "var", nil, "set a variable as `NAME=VALUE`; repeatable")
	command.Flags().StringArrayVar(&f.options.VarFiles, "var-file", nil, "read \"name = value\" lines from `FILE`; repeatable")
	command.ValidArgsFunction = completeMatrixFile
}

func (f *planFlags) addAll(command *cobra.Command) {
	f.addVariables(command)
	command.Flags().StringVar(&f.options.BaseURL, "base-url", "", "measure `URL` in place of the file's base_url")
	addOnly(command, &f.only)
}

// addComparing adds the flags of the commands that compare while they run.
func (f *planFlags) addComparing(command *cobra.Command, options *exec.Options) {
	command.Flags().StringArrayVar(&f.against, "against", nil, "compare with an `OLD` side: a git revision, NAME=VALUE of a variable, or a server's URL; repeatable")
	command.Flags().Var((*budget)(&options.Budget), "budget", "the most `TIME` for each matrix that is tuned (default 10m) or measured until sure (default 30s for each comparison)")
}

// load returns the plan before and after --only. The old side's files are there until cleanup is called.
func (f *planFlags) load(ctx context.Context, file string) (unfiltered, plan *matrix.Plan, cleanup func(), err error) {
	if cleanup = func() {}; len(f.against) > 0 {
		unfiltered, cleanup, err = exec.LoadAgainst(ctx, file, f.options, f.against)
	} else {
		unfiltered, err = matrix.Load(file, f.options)
	}
	if err != nil {
		return nil, nil, nil, cmp.Or(context.Cause(ctx), badInput(err))
	}
	if plan, err = unfiltered.Filter(f.only); err != nil {
		cleanup()
	}
	return unfiltered, plan, cleanup, badInput(err)
}

// budget is a flag that takes a time above 0.
type budget time.Duration

func (*budget) String() string { return "" }
func (*budget) Type() string   { return "duration" }

func (b *budget) Set(text string) error {
	value, err := time.ParseDuration(strings.TrimSpace(text))
	if err != nil || value <= 0 {
		return errors.New("write a time with its unit, such as 90s or 5m")
	}
	*b = budget(value)
	return nil
}

func addOnly(command *cobra.Command, only *[]string) {
	command.Flags().StringArrayVar(only, "only", nil, "keep the cells that match `COLUMN=V[,V]`; repeatable")
	var columns []string
	for _, column := range matrix.IdentityColumns([]string{matrix.StreamsAxis}) {
		columns = append(columns, column.Name+"=")
	}
	_ = command.RegisterFlagCompletionFunc("only", cobra.FixedCompletions(columns, cobra.ShellCompDirectiveNoSpace|cobra.ShellCompDirectiveNoFileComp))
}

func addThreshold(command *cobra.Command) (pct *float64) {
	pct = new(float64(exec.DefaultThresholdPct))
	command.Flags().Var((*percentage)(pct), "threshold", "the smallest change that matters, in `PCT`")
	return pct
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

// tableFlags are those of the commands that print a table.
type tableFlags struct {
	output.Options
	columns    []string
	hasExports bool
}

// exportFormats are for the commands that print a run's cells or a diff.
var exportFormats = []output.Format{output.FormatJUnit, output.FormatPrometheus}

func (f *tableFlags) add(command *cobra.Command) {
	f.addFormat(command, "table", "markdown", "csv", "json", "html")
}

func (f *tableFlags) addWithExports(command *cobra.Command) {
	f.hasExports = true
	f.addFormat(command, "table", "markdown", "csv", "json", "html", "junit", "prometheus")
}

func (f *tableFlags) addFormat(command *cobra.Command, names ...string) {
	last := len(names) - 1
	command.Flags().StringVar((*string)(&f.Format), "format", "table", "print as `FORMAT`: "+strings.Join(names[:last], ", ")+" or "+names[last])
	completeWith(command, "format", names...)
}

func (f *tableFlags) addSelection(command *cobra.Command) {
	command.Flags().StringArrayVar(&f.columns, "columns", nil, "print the identity columns and only the outcomes `A,B`")
	command.Flags().StringVar(&f.Sort, "sort", "", "sort the cells by `COLUMN`, or downward by -COLUMN")
	var names []string
	for _, column := range matrix.Columns(nil) {
		names = append(names, column.Name)
	}
	completeWith(command, "columns", names[len(matrix.IdentityColumns(nil)):]...)
	completeWith(command, "sort", names...)
}

// options checks the flags, gives the format its one spelling, and fits the terminal.
func (f *tableFlags) options(c *console) (output.Options, error) {
	options := f.Options
	if format, err := output.ParseFormat(string(options.Format)); err == nil {
		options.Format = format
	}
	if !f.hasExports && slices.Contains(exportFormats, options.Format) {
		return options, badInput(fmt.Errorf("only run, report and diff have the format %s", options.Format))
	}
	options.Columns = strings.Join(f.columns, ",")
	options.Width, options.Color = c.stdoutTerminal.width(), c.stdoutTerminal.color()
	return options, badInput(options.Validate())
}

// isForPrograms reports whether a format has no room for sentences.
func isForPrograms(format output.Format) bool {
	return format == output.FormatCSV || format == output.FormatJSON || slices.Contains(exportFormats, format)
}

func completeWith(command *cobra.Command, flag string, choices ...string) {
	// It fails only for a flag that does not exist.
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func completeMatrixFile(_ *cobra.Command, args []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return []string{"hcl"}, cobra.ShellCompDirectiveFilterFileExt
}

// refuseEmptyFlags catches an empty value from a shell variable that is not set. Ignoring
// it would have a nightly run measure the built-in server, or compare with nothing.
func refuseEmptyFlags(command *cobra.Command, _ []string) error {
	for _, name := range []string{"base-url", "baseline", "out", "lock", "by", "against", "columns", "sort"} {
		flag := command.Flags().Lookup(name)
		if flag == nil || !flag.Changed {
			continue
		}
		if list, isList := flag.Value.(pflag.SliceValue); flag.Value.String() == "" || isList && slices.Contains(list.GetSlice(), "") {
			return fmt.Errorf("--%s is empty. Give it a value, or leave it out", name)
		}
	}
	return nil
}
