package main

import (
	"fmt"
	"net"
	"strconv"

	"github.com/spf13/cobra"

	"benchmatrix/internal/builtin"
	"benchmatrix/internal/fixtures"
	"benchmatrix/internal/human"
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
			listener, err := listen(address)
			if err != nil {
				return err
			}
			ctx, stop := untilSignal(command.Context())
			defer stop()
			c.tell("Serving %s at http://%s", human.Plural(len(files), "URL"), listener.Addr())
			return cannotRun(builtin.Serve(ctx, listener, files))
		},
	}
	file.addVariables(command)
	command.Flags().StringVar(&address, "listen", "127.0.0.1:8080", "listen on `ADDR`; port 0 takes a free one")
	return command
}

// listen opens the address of --listen. It refuses an empty one, as from an unset shell
// variable, which would open every interface.
func listen(address string) (net.Listener, error) {
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, badInput(fmt.Errorf("--listen %q is not an address such as 127.0.0.1:8080", address))
	}
	listener, err := net.Listen("tcp", address)
	return listener, cannotRun(err)
}
