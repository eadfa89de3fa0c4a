package main

import (
	"errors"
	"fmt"
	"net"

	"github.com/spf13/cobra"

	"benchmatrix/internal/fixtures"
	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/server"
)

func serveCommand(c *console) *cobra.Command {
	var file planFlags
	var address string
	command := &cobra.Command{
		Use:     "serve FILE",
		Short:   "Run the built-in server alone",
		Long:    `Serve answers each target's URL with a body of its size, until it is interrupted.`,
		Example: `  benchmatrix serve bench.hcl --listen 127.0.0.1:8080`,
		Args:    arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			files, err := file.fixtures(args[0])
			if err != nil {
				return err
			}
			if files, err = fixtures.OnOneServer(files); err != nil {
				return badInput(err)
			}
			host.RaiseOpenFiles()
			listener, err := net.Listen("tcp", address)
			if _, malformed := errors.AsType[*net.AddrError](err); malformed {
				return badInput(fmt.Errorf("--listen %q is not an address such as 127.0.0.1:8080", address))
			} else if err != nil {
				return cannotRun(err)
			}
			ctx, stop := untilSignal(command.Context())
			defer stop()
			c.tell("Serving %s at http://%s", human.Plural(len(files), "URL"), listener.Addr())
			return cannotRun(server.Serve(ctx, listener, files))
		},
	}
	file.addVariables(command)
	command.Flags().StringVar(&address, "listen", "127.0.0.1:8080", "listen on `ADDR`; port 0 takes a free one")
	return command
}
