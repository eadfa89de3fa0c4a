package exec

import (
	"context"
	"errors"
	"slices"

	"benchmatrix/internal/fleet"
	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
	"benchmatrix/matrix"
)

// useWorkers makes the hub's workers the run's sender, if the options name a hub.
func (r *runner) useWorkers(ctx context.Context, open func(context.Context, fleet.Hub, int) (*fleet.Fleet, error)) (err error) {
	switch {
	case r.options.Workers < 0 || r.options.Hub == "" && r.options.Workers > 0:
		return inputError{errors.New("workers need a hub, and a number from 1 up")}
	case r.options.Hub == "":
		return nil
	}
	size := r.options.Workers
	if r.folder != nil && size == 0 {
		size = len(r.folder.Workers)
	}
	hub := fleet.Hub{URL: r.options.Hub, Credentials: r.options.Credentials}
	if r.fleet, err = open(ctx, hub, size); errors.Is(err, fleet.ErrSetting) {
		return inputError{err}
	} else if err != nil {
		return err
	}
	if !r.fleet.IsLocal() && slices.ContainsFunc(r.cells, func(c *cell) bool { return usesBuiltIn(c.Cell) }) {
		return inputError{errors.New("workers on other machines cannot reach the built-in server, which listens on loopback. Set base_url or --base-url")}
	}
	r.sender = r.fleet
	return nil
}

// noteStandIns warns of workers that the run did not begin with.
func (r *runner) noteStandIns(shares []sender.WorkerResult) {
	for i := range shares {
		name := shares[i].Name
		if name != "" && !slices.ContainsFunc(r.folder.Workers, func(w matrix.WorkerInfo) bool { return w.Name == name }) {
			r.warn("Worker " + name + " took the place of one that the run began with, so not all figures come from the same machines.")
		}
	}
}

// overCaps says how a worker's share of the job or of its warm-up exceeds its caps, or returns "".
func overCaps(c *matrix.Cell, job load.Job, part load.Part, view *sender.ClientInfo) string {
	if refusal := view.Caps.Refusal(job, part); refusal != "" {
		return view.Prefix(refusal)
	}
	if job.Requests, job.Duration = 0, c.Warmup; c.AutoWarmup {
		job.Duration = longestAutoWarmup
	}
	if refusal := view.Caps.Refusal(job, part); refusal != "" {
		return view.Prefix("the warm-up " + refusal)
	}
	return ""
}
