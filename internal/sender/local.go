package sender

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
)

// Local sends from this machine. It looks each name up once, so that all the
// cells of a run measure the same address. It is not safe for concurrent use.
type Local struct {
	Engine load.Engine
	// Lookup takes the place of load.Lookup, if it is set.
	Lookup func(ctx context.Context, hostPort string) ([]netip.AddrPort, error)

	candidates map[string][]netip.AddrPort
}

// Inspect implements Sender.
func (l *Local) Inspect(ctx context.Context, dial string, connections int) ([]ClientInfo, error) {
	view := l.Locate(ctx, dial)
	view.Limits = host.ReadLimitsFor(view.Destination, connections)
	return []ClientInfo{view}, ctx.Err()
}

// Locate returns a view without its limits.
func (l *Local) Locate(ctx context.Context, dial string) ClientInfo {
	if path, isUnix := strings.CutPrefix(dial, "unix:"); isUnix {
		return ClientInfo{UnixPath: path, Local: true}
	}
	candidates, err := l.lookup(ctx, dial)
	if err != nil {
		return ClientInfo{Unresolved: err.Error()}
	}
	view := ClientInfo{Local: host.IsLocal(candidates[0].Addr())}
	// Port 0 stands for the built-in server before it has started.
	if candidates[0].Port() != 0 {
		view.Destination = candidates[0]
	}
	return view
}

// Send implements Sender.
func (l *Local) Send(ctx context.Context, job load.Job, watch load.Watch) (Result, error) {
	dials, err := job.Target.Dials()
	if err != nil {
		return Result{}, err
	}
	if job.Target.Addresses, err = l.Resolve(ctx, dials); err != nil {
		return Result{}, err
	}
	views, err := l.Inspect(ctx, dials[0], job.Connections())
	if err != nil {
		return Result{}, err
	}
	sample, err := l.Engine.Run(ctx, job, watch)
	if err != nil {
		return Result{}, err
	}
	share := WorkerResult{ClientInfo: views[0], Part: job.Part, Sample: sample}
	if sample.Faults(load.FaultPorts) > 0 {
		share.After = host.ReadLimits(share.Destination)
	} else {
		share.After = host.ReadLimitsFor(share.Destination, 0)
	}
	return Result{Sample: sample, Workers: []WorkerResult{share}}, nil
}

// Resolve settles on one address for each "HOST:PORT" among the dials. It may
// connect to the addresses of a name that has several.
func (l *Local) Resolve(ctx context.Context, dials []string) (map[string]string, error) {
	addresses := map[string]string{}
	for _, dial := range dials {
		if strings.HasPrefix(dial, "unix:") {
			continue
		}
		candidates, err := l.lookup(ctx, dial)
		if err != nil {
			return nil, err
		}
		chosen := load.Choose(ctx, candidates)
		l.candidates[dial], addresses[dial] = []netip.AddrPort{chosen}, chosen.String()
	}
	return addresses, nil
}

// lookup narrows a name's addresses to one if the kernel knows a listener there,
// which spares "localhost" a connection that the file did not ask for.
func (l *Local) lookup(ctx context.Context, dial string) ([]netip.AddrPort, error) {
	candidates, known := l.candidates[dial]
	if !known {
		lookup := l.Lookup
		if lookup == nil {
			lookup = load.Lookup
		}
		var err error
		if candidates, err = lookup(ctx, dial); err != nil {
			return nil, err
		}
	}
	if len(candidates) > 1 {
		if i := slices.IndexFunc(candidates, hasLocalListener); i >= 0 {
			candidates = candidates[i : i+1]
		}
	}
	if l.candidates == nil {
		l.candidates = map[string][]netip.AddrPort{}
	}
	l.candidates[dial] = candidates
	return candidates, nil
}

func hasLocalListener(address netip.AddrPort) bool {
	listener := host.ReadLimitsFor(address, 0).Listener
	return listener != nil && len(listener.Inodes) > 0
}
