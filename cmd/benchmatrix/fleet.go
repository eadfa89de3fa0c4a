package main

import (
	"cmp"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"benchmatrix/exec"
	"benchmatrix/internal/fleet"
	"benchmatrix/matrix"
	"benchmatrix/output"
)

// hubVariable keeps a URL with a password off the command line.
const hubVariable = "BENCHMATRIX_HUB"

func fleetError(err error) error {
	if errors.Is(err, fleet.ErrSetting) {
		return badInput(err)
	}
	return cannotRun(err)
}

func addCredentials(command *cobra.Command, paths *[]string) {
	command.Flags().StringArrayVar(paths, "credentials", nil, "a PEM or NATS .creds `FILE` for the hub; repeatable")
}

// addFleet adds the flags that share each cell among workers.
func addFleet(command *cobra.Command, options *exec.Options) {
	flags := command.Flags()
	flags.StringVar(&options.Hub, "hub", "", "send the load from the workers at the NATS `URL`")
	flags.IntVar(&options.Workers, "workers", 0, "share each cell among `N` workers (default all that are free)")
	addCredentials(command, &options.Credentials)
	command.PreRunE = func(*cobra.Command, []string) error {
		if flags.Changed("workers") {
			options.Hub = cmp.Or(options.Hub, os.Getenv(hubVariable))
		}
		switch {
		case flags.Changed("workers") && options.Workers < 1:
			return errors.New("--workers needs a number from 1 up")
		case options.Hub == "" && (flags.Changed("hub") || flags.Changed("workers") || flags.Changed("credentials")):
			return errors.New("--workers and --credentials need --hub with a URL")
		}
		return nil
	}
}

// tellWorkers lists the workers on stderr, if the format has no room for them.
func (c *console) tellWorkers(workers []matrix.WorkerInfo, format output.Format) {
	if isForPrograms(format) {
		for _, worker := range workers {
			c.tell("Worker %s", worker.String())
		}
	}
}
