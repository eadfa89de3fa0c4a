// Command benchmatrix measures a web server over a matrix of loads.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"benchmatrix/internal/version"
)

func main() {
	keepWithinAddressSpace()
	os.Exit(run(context.Background(), os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	out := &watchedWriter{Writer: stdout}
	root := newRoot(&console{stdout: out, stderr: stderr, stdoutTerminal: terminalOf(stdout), stderrTerminal: terminalOf(stderr)})
	root.SetArgs(args)
	root.SetOut(out)
	root.SetErr(stderr)
	refuseUnknownShells(root)
	command, err := root.ExecuteContextC(ctx)
	if out.err != nil {
		err = cannotRun(fmt.Errorf("cannot write the output: %w", out.err))
	}
	status, message := exitOf(err, command)
	if message != "" {
		fmt.Fprintln(stderr, "benchmatrix: "+strings.TrimRight(message, "\n"))
	}
	return status
}

// The groups of commands in --help.
const (
	groupMeasure = "measure"
	groupResults = "results"
	groupFleet   = "fleet"
	groupServe   = "serve"
)

func newRoot(c *console) *cobra.Command {
	root := &cobra.Command{
		Use:   "benchmatrix",
		Short: "Measure a web server over a matrix of requests, concurrency and file size",
		Long: `benchmatrix measures a web server over the matrix of loads that one HCL file
declares, and writes tables that you can diff between tuning changes.

Exit status: 0 all is well; 1 a cell failed, was skipped or got worse;
2 bad flags or a bad file; 3 it could not run or finish; 129, 130, 143 interrupted.`,
		Example: `  benchmatrix init http://127.0.0.1:8080/index.html
  benchmatrix plan bench.hcl
  benchmatrix run bench.hcl`,
		Version:       version.String(),
		SilenceErrors: true, SilenceUsage: true,
		DisableAutoGenTag: true,
		PersistentPreRunE: refuseEmptyFlags,
	}
	root.SetVersionTemplate("benchmatrix {{.Version}}\n")
	cobra.EnableCommandSorting = false
	for _, group := range []struct {
		id, title string
		commands  []*cobra.Command
	}{
		{groupMeasure, "Measure:", []*cobra.Command{initCommand(c), planCommand(c), runCommand(c), fmtCommand(c)}},
		{groupResults, "Read results:", []*cobra.Command{reportCommand(c), diffCommand(c), historyCommand(c), importCommand(c)}},
		{groupServe, "Serve:", []*cobra.Command{fixturesCommand(c), serveCommand(c)}},
		{groupFleet, "Send load from several machines:", []*cobra.Command{hubCommand(c), workerCommand(c)}},
	} {
		root.AddGroup(&cobra.Group{ID: group.id, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.id
			command.Flags().SortFlags = false
			root.AddCommand(command)
		}
	}
	return root
}

// refuseUnknownShells keeps "completion tcsh > file" from saving the help text as a script.
func refuseUnknownShells(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.RunE = func(*cobra.Command, []string) error {
			return errors.New("name a shell: bash, zsh, fish or powershell")
		}
	}
}
