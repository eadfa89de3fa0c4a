package main

import (
	"context"
	"errors"
	"io/fs"

	"github.com/spf13/cobra"

	"benchmatrix/internal/fixtures"
	"benchmatrix/internal/human"
)

func fixturesCommand(c *console) *cobra.Command {
	var file planFlags
	command := &cobra.Command{
		Use:   "fixtures FILE DIR",
		Short: "Write the targets' files for a real server to serve",
		Long: `Fixtures writes a file for each target that has a size, under its URL's path in
DIR. It replaces only files that it wrote itself.`,
		Example: `  benchmatrix fixtures bench.hcl /var/www/html`,
		Args:    arguments(2, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			files, err := file.fixtures(args[0])
			if err != nil {
				return err
			}
			written, err := fixtures.OnDisk(files)
			if err != nil {
				return badInput(err)
			}
			if len(written) == 0 {
				return badInput(errors.New("no target of " + args[0] + " has a size, so there is nothing to write"))
			}
			err = fixtures.Write(args[1], files)
			if _, failed := errors.AsType[*fs.PathError](err); failed {
				return cannotRun(err)
			} else if err != nil {
				return badInput(err)
			}
			var bytes int64
			for _, f := range written {
				bytes += f.Size
			}
			c.tell("Wrote %s, %s in all, to %s", human.Plural(len(written), "file"), human.Bytes(bytes), args[1])
			return nil
		},
	}
	file.addVariables(command)
	return command
}

func (f *planFlags) fixtures(file string) ([]fixtures.File, error) {
	_, plan, _, err := f.load(context.Background(), file)
	if err != nil {
		return nil, err
	}
	files, err := fixtures.Of(plan)
	return files, badInput(err)
}
