package exec

import (
	"context"
	"errors"
	"slices"

	"benchmatrix/internal/fleet"
)

func (r *runner) hub() fleet.Hub {
	return fleet.Hub{URL: r.options.Hub, Credentials: r.options.Credentials}
}

// useWorkers makes the hub's workers the run's sender, if the options name a hub.
func (r *runner) useWorkers(ctx context.Context, open func(context.Context, fleet.Hub, int) (*fleet.Fleet, error)) (err error) {
	switch {
	case r.options.Workers < 0 || r.options.Hub == "" && r.options.Workers > 0:
		return inputError{errors.New("workers need a hub, and a number from 1 up")}
	case r.options.Hub == "":
		return nil
	case !r.hub().IsLoopback() && slices.ContainsFunc(r.cells, func(c *cell) bool { return usesBuiltIn(c.Cell) }):
		return inputError{errors.New("workers on other machines cannot reach the built-in server, which listens on loopback. Set base_url or --base-url")}
	}
	size := r.options.Workers
	if r.folder != nil && size == 0 {
		size = len(r.folder.Workers)
	}
	if r.fleet, err = open(ctx, r.hub(), size); errors.Is(err, fleet.ErrSetting) {
		return inputError{err}
	} else if err != nil {
		return err
	}
	r.sender = r.fleet
	return nil
}
