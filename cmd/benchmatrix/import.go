package main

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"benchmatrix/exec"
	"benchmatrix/internal/human"
	"benchmatrix/internal/importer"
	"benchmatrix/internal/limit"
	"benchmatrix/internal/textfile"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

const (
	stdinName = "stdin"
	// maxImportBytes is the size of the largest file of saved output.
	maxImportBytes = 100_000_000
)

type importFlags struct {
	table      tableFlags
	options    importer.Options
	targets    []string
	out, label string
}

func importCommand(c *console) *cobra.Command {
	var f importFlags
	command := &cobra.Command{
		Use:   "import FILE...",
		Short: "Turn saved ab, wrk and hey output into a result",
		Long: `Import reads the saved output of ab, wrk, wrk2 and hey, writes a run folder and
prints the table. A file may hold several runs with other text around them, and
"-" is the standard input. Runs of one cell become its repeats. A command line
above the output supplies what the tool does not print.`,
		Example: `  benchmatrix import ab.txt --label before
  benchmatrix import hey.txt --concurrency 50 --target /index.html=home
  ab -n 1000 -c 10 http://127.0.0.1:8080/ | benchmatrix import -`,
		Args: arguments(1, 1<<30),
		RunE: func(command *cobra.Command, args []string) error {
			if err := f.check(command); err != nil {
				return badInput(err)
			}
			return f.run(c, command.InOrStdin(), args)
		},
	}
	f.table.add(command)
	flags := command.Flags()
	flags.StringVar(&f.out, "out", "", "the run folder `DIR` (default results/<first file's stem>/<UTC time>)")
	flags.StringVar(&f.label, "label", "", "name the run `TEXT`")
	flags.StringVar(&f.options.Matrix, "matrix", "", "the matrix's `NAME` (default the tool's)")
	flags.StringArrayVar(&f.targets, "target", nil, "name a path's target, as `PATH=NAME`; repeatable")
	flags.IntVar(&f.options.Concurrency, "concurrency", 0, "`N` connections, for output that does not say, such as hey's")
	return command
}

func (f *importFlags) check(command *cobra.Command) error {
	isName := func(name string) bool { return name != "" && name == strings.TrimSpace(human.OneLine(name)) }
	if n := f.options.Concurrency; command.Flags().Changed("concurrency") && (n < 1 || n > limit.MaxConcurrency) {
		return fmt.Errorf("--concurrency needs a number from 1 to %s, not %d", human.Count(limit.MaxConcurrency), n)
	}
	if name := f.options.Matrix; command.Flags().Changed("matrix") && (!isName(name) || name == "*") {
		return fmt.Errorf("--matrix needs a name on one line, not %q", name)
	}
	f.options.Targets = map[string]string{}
	for _, pair := range f.targets {
		// A query has = in it too.
		i := strings.LastIndexByte(pair, '=')
		if i < 1 || !isName(pair[i+1:]) || strings.Contains(pair[:i], "://") && pair[0] != '/' {
			return errors.New("--target needs PATH=NAME, as in --target /index.html=home")
		}
		path, name := importer.TargetName(pair[:i]), pair[i+1:]
		if earlier, given := f.options.Targets[path]; given && earlier != name {
			return fmt.Errorf("--target gives %s two names, %q and %q", path, earlier, name)
		}
		f.options.Targets[path] = name
	}
	return nil
}

func (f *importFlags) run(c *console, stdin io.Reader, paths []string) error {
	layout, err := f.table.options(c)
	if err != nil {
		return err
	}
	files, err := readSaved(stdin, paths)
	if err != nil {
		return badInput(err)
	}
	imported, err := importer.Import(files, f.options)
	if err != nil {
		return badInput(err)
	}
	for _, warning := range imported.Warnings {
		c.warn(warning)
	}
	info := &matrix.RunInfo{Servers: imported.Servers, Warnings: imported.Warnings}
	result, err := exec.Save(&matrix.Result{Path: files[0].Name, Run: info, Rows: imported.Rows}, exec.Options{Out: f.out, Label: f.label, Warn: c.warn})
	if err != nil {
		return execError(err)
	}
	if err := output.Write(c.stdout, result, layout); err != nil {
		return cannotRun(err)
	}
	c.tell("Saved %s as %s in %s", human.Plural(imported.Runs, "run"), human.Plural(len(imported.Rows), "cell"), result.Path)
	return nil
}

func readSaved(stdin io.Reader, paths []string) (files []importer.File, err error) {
	// All files are in memory at once, and decoding one makes several copies of it.
	room := debug.SetMemoryLimit(-1) / 5
	for i, path := range paths {
		if slices.Contains(paths[:i], path) {
			return nil, fmt.Errorf("%s is named twice, and its runs would count twice", path)
		}
		file := importer.File{Name: path}
		if path == "-" {
			file.Name = stdinName
			if file.Data, err = textfile.ReadAll(stdin, maxImportBytes); err != nil {
				return nil, fmt.Errorf("cannot read %s: %w", stdinName, err)
			}
		} else if file.Data, err = textfile.ReadFile(path, maxImportBytes); err != nil {
			return nil, err
		}
		if room -= int64(len(file.Data)); room < 0 {
			return nil, fmt.Errorf(`with %s, the files are too large for the memory that "ulimit -v" or GOMEMLIMIT leaves: raise that limit, or import in parts`, file.Name)
		}
		files = append(files, file)
	}
	return files, nil
}
