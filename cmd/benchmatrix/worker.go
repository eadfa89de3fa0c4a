package main

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"benchmatrix/internal/fleet"
	"benchmatrix/internal/human"
)

func workerCommand(c *console) *cobra.Command {
	var hub fleet.Hub
	var allow []string
	worker := fleet.Worker{Log: func(line string) { c.tell("%s", line) }}
	command := &cobra.Command{
		Use:   "worker --allow CIDR",
		Short: "Generate load for runs, toward the allowed addresses only",
		Long: `Worker waits at a hub, and sends its share of each cell of a run that has --hub.
It takes one run at a time, connects to no address outside --allow, and stops its load
when the run or the hub is gone. A run cannot make it start a command or read a file.`,
		Example: `  benchmatrix worker --allow 127.0.0.1
  benchmatrix worker --hub tls://hub.internal:4222 --credentials worker.pem --allow 10.0.0.0/24`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if worker.Allowed, err = fleet.ParseAllowed(allow); err != nil {
				return err
			}
			if caps := worker.Caps; caps.Connections < 0 || caps.Duration < 0 || !(caps.Rate >= 0) {
				return errors.New("a cap cannot be negative")
			}
			hostname, _ := os.Hostname()
			worker.Name = cmp.Or(strings.TrimSpace(human.OneLine(worker.Name)), hostname, "worker")
			hub.URL = cmp.Or(hub.URL, os.Getenv(hubVariable), "nats://127.0.0.1:4222")
			ctx, stop := untilSignal(command.Context())
			defer stop()
			return fleetError(worker.Serve(ctx, hub))
		},
	}
	flags := command.Flags()
	flags.StringVar(&hub.URL, "hub", "", "the NATS `URL` (default $"+hubVariable+", or nats://127.0.0.1:4222)")
	addCredentials(command, &hub.Credentials)
	flags.StringSliceVar(&allow, "allow", nil, "send load only to this address or `CIDR` block; required, repeatable")
	flags.StringVar(&worker.Name, "name", "", "the `NAME` in plans and notes (default the host's)")
	flags.IntVar(&worker.Caps.Connections, "max-connections", 0, "refuse a share of more than `N` connections")
	flags.Float64Var(&worker.Caps.Rate, "max-rate", 0, "refuse a share that is not paced to at most `N` requests per second")
	flags.DurationVar(&worker.Caps.Duration, "max-duration", 0, "refuse or cut off a measurement longer than `TIME`, such as 10m")
	return command
}
