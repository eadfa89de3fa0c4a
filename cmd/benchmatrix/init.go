package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"benchmatrix/internal/starter"
)

const starterName = "bench.hcl"

func initCommand(c *console) *cobra.Command {
	return &cobra.Command{
		Use:   "init [URL]",
		Short: "Write a starter bench.hcl",
		Long: `Init writes a commented bench.hcl that measures URL, or without one the built-in
server. It never overwrites a file.`,
		Example: `  benchmatrix init
  benchmatrix init http://127.0.0.1:8080/index.html`,
		Args:              arguments(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			text, err := starter.File(strings.Join(args, ""))
			if err != nil {
				return badInput(err)
			}
			if err := createFile(starterName, text); err != nil {
				return err
			}
			c.tell("Wrote %s. Next: benchmatrix plan %[1]s, then benchmatrix run %[1]s", starterName)
			return nil
		},
	}
}

func createFile(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return badInput(fmt.Errorf("%s exists already, and init never overwrites. Rename it, or change to another folder", path))
	} else if err != nil {
		return cannotRun(err)
	}
	_, err = file.Write(text)
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(path) // Half a file would block the next try.
	}
	return cannotRun(err)
}
