package main

import (
	"strings"

	"github.com/spf13/cobra"

	"benchmatrix/internal/hub"
)

func hubCommand(c *console) *cobra.Command {
	var listen, credentials string
	command := &cobra.Command{
		Use:   "hub",
		Short: "Run an embedded NATS server, for load from several machines",
		Long: `Hub is where workers and runs meet. Beyond loopback it needs TLS and credentials,
which "hub init" creates. Any other NATS server or cluster can take its place.`,
		Example: `  benchmatrix hub
  benchmatrix hub init fleet
  benchmatrix hub --listen 0.0.0.0:4222 --credentials fleet/hub.pem`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, stop := untilSignal(command.Context())
			defer stop()
			server, err := hub.Start(listen, credentials, func(line string) { c.tell("%s", line) })
			if err != nil {
				return fleetError(err)
			}
			defer server.Stop()
			c.tell("The hub listens at %s", server.URL())
			<-ctx.Done()
			return nil
		},
	}
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:4222", "listen on `ADDR`; port 0 takes a free one")
	command.Flags().StringVar(&credentials, "credentials", "", "the hub.pem `FILE` of \"hub init\"")
	command.AddCommand(hubInitCommand(c))
	return command
}

func hubInitCommand(c *console) *cobra.Command {
	var hosts []string
	command := &cobra.Command{
		Use:   "init DIR",
		Short: "Create the TLS certificates and credentials of a fleet",
		Long: `Init writes hub.pem, worker.pem and controller.pem into DIR. Each holds a secret
key: give each machine only the file of its role. It never overwrites a file.`,
		Example: `  benchmatrix hub init fleet --host hub.internal`,
		Args:    arguments(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			hosts = append(hosts, hub.OwnHosts()...)
			paths, err := hub.IssueCredentials(args[0], hosts)
			if err != nil {
				return fleetError(err)
			}
			c.tell("Wrote %s, for a hub at %s", strings.Join(paths, ", "), strings.Join(hosts, ", "))
			return nil
		},
	}
	command.Flags().StringSliceVar(&hosts, "host", nil, "a further `NAME` or address of the hub, besides this machine's own; repeatable")
	return command
}
