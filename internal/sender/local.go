package sender

import (
	"context"
	"maps"
	"net/netip"

	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/internal/weburl"
)

// Local sends from this machine. It looks each name up once, so that all the
// cells of a run measure the same address. It is not safe for concurrent use.
type Local struct {
	Engine load.Engine
	// Lookup, if it is set, replaces the function Lookup.
	Lookup func(ctx context.Context, hostPort string) ([]netip.AddrPort, error)
	// SharesSources says that a target's source addresses are those of several machines, so that this one may lack some.
	SharesSources bool

	// found has all the addresses of each name, and candidates those that may still get its load.
	found, candidates map[string][]netip.AddrPort
}

// Inspect implements Sender.
func (l *Local) Inspect(ctx context.Context, dial string, connections int, sources ...netip.Addr) ([]ClientInfo, error) {
	sources, err := l.ownSources(sources)
	client := l.Locate(ctx, dial, sources...)
	if candidates := l.candidates[dial]; err == nil && len(candidates) > 0 {
		sources, err = sourcesFor(candidates[0].Addr(), sources)
	}
	if err != nil {
		return nil, err
	}
	client.Sources, client.Limits = len(sources), host.ReadLimitsFor(client.Destination, connections, sources...)
	return []ClientInfo{client}, ctx.Err()
}

// Locate is Inspect without the limits: it only finds the destination.
func (l *Local) Locate(ctx context.Context, dial string, sources ...netip.Addr) ClientInfo {
	if path, isUnix := weburl.UnixPath(dial); isUnix {
		return ClientInfo{UnixPath: path, Local: true}
	}
	candidates, err := l.lookup(ctx, dial, sources...)
	if err != nil {
		return ClientInfo{Unresolved: err.Error()}
	}
	client := ClientInfo{Local: host.IsLocal(candidates[0].Addr())}
	// Port 0 stands for the built-in server before it has started.
	if candidates[0].Port() != 0 {
		client.Destination = candidates[0]
	}
	return client
}

// Send implements Sender.
func (l *Local) Send(ctx context.Context, job load.Job, watch load.Watch) (Result, error) {
	dials, err := job.Target.Dials()
	if err != nil {
		return Result{}, err
	}
	if job.Target.Sources, err = l.ownSources(job.Target.Sources); err != nil {
		return Result{}, err
	}
	if job.Target.Addresses, err = l.resolve(ctx, dials, job.Target.Sources...); err != nil {
		return Result{}, err
	}
	// An origin that cannot be looked up or reached, or is not allowed, fails only a redirect that leads there.
	for _, dial := range job.Target.RedirectDials() {
		if found, _ := l.resolve(ctx, []string{dial}, job.Target.Sources...); len(found) > 0 {
			if _, err := sourcesFor(l.candidates[dial][0].Addr(), job.Target.Sources); err == nil {
				maps.Copy(job.Target.Addresses, found)
			}
		}
	}
	clients, err := l.Inspect(ctx, dials[0], job.Connections(), job.Target.Sources...)
	if err != nil {
		return Result{}, err
	}
	meter := meter{cpu: host.NewCPUMeter()}
	sample, err := l.Engine.Run(ctx, job, meter.around(watch))
	use := meter.finish()
	if err != nil {
		return Result{}, err
	}
	// The engine counts whole cores, so to it a client at its quota looks half idle.
	if use.Quota > 0 && use.Elapsed > 0 {
		sample.CPU = min(1, max(sample.CPU, use.Ran.Seconds()/max(use.Elapsed, sample.Elapsed).Seconds()/use.Quota))
	}
	worker := WorkerResult{ClientInfo: clients[0], Part: job.Part, Sample: sample, Use: use, Choices: l.choices(dials)}
	if sample.Faults(load.FaultPorts) > 0 {
		worker.After = host.ReadLimits(worker.Destination, job.Target.Sources...)
	} else {
		worker.After = host.ReadLimitsFor(worker.Destination, 0)
	}
	return Result{Sample: sample, Workers: []WorkerResult{worker}}, nil
}
