package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"benchmatrix/internal/starter"
)

const starterName = "bench.hcl"

func initCommand(c *console) *cobra.Command {
	command := &cobra.Command{
		Use:   "init [URL | FILE | -- ab ARGS | -- curl ARGS]",
		Short: "Write a starter bench.hcl",
		Long: `Init writes a commented bench.hcl that measures URL, or without one the built-in
server. Given the configuration FILE of nginx or Apache, it writes a file that runs
a private instance of it on loopback, so that you can edit FILE and test the edit
with "run --against HEAD". An access log gives a weighted mix of its busiest paths,
and a HAR file gives steps. Given an ab or curl command line, or a FILE that holds a
curl command, it writes the file that does the same. Tokens, passwords and cookies
stay out of the file. It names what it cannot carry over, and never overwrites a file.`,
		Example: `  benchmatrix init
  benchmatrix init http://127.0.0.1:8080/index.html
  benchmatrix init nginx.conf
  benchmatrix init access.log
  benchmatrix init site.har
  benchmatrix init -- curl -d 'q=shoes' http://127.0.0.1:8080/search
  benchmatrix init -- ab -k -n 10000 -c 50 http://127.0.0.1:8080/index.html`,
		RunE: func(command *cobra.Command, args []string) error {
			text, notices, err := starterFile(command, args)
			if err != nil {
				return err
			}
			if err := createFile(starterName, text); err != nil {
				return err
			}
			for _, notice := range notices {
				c.tell("%s", notice)
			}
			c.tell("Wrote %s. Next: benchmatrix plan %[1]s, then benchmatrix run %[1]s", starterName)
			return nil
		},
	}
	// Whatever follows the word ab or curl is that program's, with or without the dashes.
	command.Flags().SetInterspersed(false)
	return command
}

func starterFile(command *cobra.Command, args []string) (text []byte, notices []string, err error) {
	switch {
	case len(args) > 0 && starter.IsAB(args[0]):
		text, notices, err = starter.FromAB(args[1:])
	case len(args) > 1 && starter.IsCurl(args[0]):
		text, notices, err = starter.FromCurl(args[1:])
	case len(args) > 1 && slices.Contains([]string{"-h", "--help"}, args[1]):
		return nil, nil, pflag.ErrHelp
	case len(args) > 1 && command.ArgsLenAtDash() == 0:
		err = errors.New("only a command line of ab or curl can be translated: benchmatrix init -- ab ARGS, or benchmatrix init -- curl ARGS")
	default:
		if err := arguments(0, 1)(command, args); err != nil {
			return nil, nil, err
		}
		text, notices, err = fromURLOrFile(strings.Join(args, ""))
	}
	return text, notices, badInput(err)
}

func fromURLOrFile(argument string) (text []byte, notices []string, err error) {
	if _, err := os.Lstat(argument); err == nil || errors.Is(err, fs.ErrPermission) {
		return starter.FromFile(argument)
	} else if starter.IsCurl(argument) {
		return starter.FromCurl(nil)
	}
	if text, err = starter.File(argument); err != nil && !strings.Contains(argument, "://") {
		err = fmt.Errorf("there is no such file, and %w", err)
	}
	return text, nil, err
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
