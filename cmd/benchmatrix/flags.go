package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"benchmatrix/exec"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// planFlags are those of the commands that read a matrix file.
type planFlags struct {
	options matrix.Options
	only    []string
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

func (f *planFlags) load(file string) (*matrix.Plan, error) {
	plan, err := matrix.Load(file, f.options)
	if err == nil {
		plan, err = plan.Filter(f.only)
	}
	return plan, badInput(err)
}

func addOnly(command *cobra.Command, only *[]string) {
	command.Flags().StringArrayVar(only, "only", nil, "keep the cells that match `COLUMN=V[,V]`; repeatable")
	var columns []string
	for _, column := range matrix.IdentityColumns(nil) {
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
}

func (f *tableFlags) add(command *cobra.Command) {
	command.Flags().StringVar((*string)(&f.Format), "format", "table", "print as `FORMAT`: table, markdown, csv, json or html")
	completeWith(command, "format", "table", "markdown", "csv", "json", "html")
}

// options checks the flags, gives the format its one spelling, and fits the terminal.
func (f *tableFlags) options(c *console) (output.Options, error) {
	options := f.Options
	if format, err := output.ParseFormat(string(options.Format)); err == nil {
		options.Format = format
	}
	options.Width, options.Color = c.stdoutTerminal.width(), c.stdoutTerminal.color()
	return options, badInput(options.Validate())
}

// isForPrograms reports whether a format has room for one table and nothing else.
func isForPrograms(format output.Format) bool {
	return format == output.FormatCSV || format == output.FormatJSON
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
	for _, name := range []string{"base-url", "baseline", "out", "lock", "by"} {
		if flag := command.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty. Give it a value, or leave it out", name)
		}
	}
	return nil
}
