package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"benchmatrix/internal/hclsafe"
	"benchmatrix/internal/human"
	"benchmatrix/internal/textfile"
)

func fmtCommand(c *console) *cobra.Command {
	var check bool
	command := &cobra.Command{
		Use:   "fmt FILE...",
		Short: "Give matrix files their canonical layout",
		Long: `Fmt rewrites matrix files in the canonical layout, and lists those that it changed.
If any file has a syntax error, or an encoding that would have to be guessed,
it changes none.`,
		Example: `  benchmatrix fmt bench.hcl
  benchmatrix fmt --check *.hcl`,
		Args:              arguments(1, math.MaxInt),
		ValidArgsFunction: cobra.FixedCompletions([]string{"hcl"}, cobra.ShellCompDirectiveFilterFileExt),
		RunE: func(_ *cobra.Command, paths []string) error {
			changed, err := reformat(paths)
			if err != nil {
				return badInput(err)
			}
			for _, file := range changed {
				if !check {
					if err := replaceFile(file.path, file.text); err != nil {
						return cannotRun(err)
					}
				}
				fmt.Fprintln(c.stdout, human.OneLine(file.path))
			}
			if check && len(changed) > 0 {
				return errNotWell
			}
			return nil
		},
	}
	command.Flags().BoolVar(&check, "check", false, "change nothing, and exit 1 if a file would change")
	return command
}

type formatted struct {
	path string
	text []byte
}

// reformat returns the new text of each file whose layout is not canonical.
func reformat(paths []string) (changed []formatted, err error) {
	var errs []error
	for _, path := range paths {
		source, err := textfile.ReadFile(path, hclsafe.MaxSource)
		var text []byte
		if err == nil {
			text, err = hclsafe.Format(source, path)
		}
		if err != nil {
			errs = append(errs, err)
		} else if !bytes.Equal(text, source) {
			changed = append(changed, formatted{path, text})
		}
	}
	return changed, errors.Join(errs...)
}

// replaceFile writes a file atomically. It keeps its mode, and a link stays a link.
func replaceFile(path string, text []byte) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return renameio.WriteFile(target, text, 0o666, renameio.WithTempDir(filepath.Dir(target)))
}
