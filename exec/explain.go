package exec

import (
	"context"
	"slices"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/observe"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// startTolerance is how far apart workers may start without a note.
const startTolerance = 10 * time.Millisecond

// place says where the server behind a dial can be observed from this machine.
func (r *runner) place(ctx context.Context, c *matrix.Cell, dial string) observe.Place {
	view := r.local.Locate(ctx, dial)
	place := observe.Place{Destination: view.Destination, UnixPath: view.UnixPath, Local: view.Local}
	// A far worker's loopback is not this machine's.
	if r.options.Hub != "" && !r.hub().IsLoopback() && view.Destination.Addr().IsLoopback() {
		place.Local = false
	}
	if block := c.Server; block != nil {
		if r.managed.process != nil {
			block, place.PID = r.managed.process.Block, r.managed.process.PID()
		}
		place.PIDFile, place.StatusURL, place.ErrorLog, place.SSH = block.PIDFile, block.StatusURL, block.ErrorLog, block.SSH
	}
	if usesBuiltIn(c) && r.builtIn.process != nil {
		place = observe.Place{Destination: view.Destination, Local: true, PID: r.builtIn.process.PID()}
	}
	return place
}

// explain asks about each machine's own limits, and about the server under the whole load.
func explain(t *trial, delivery *sender.Delivery, server *host.Observation) []store.Finding {
	evidence := func(share *sender.Share, part load.Part, sample *load.Sample) diagnose.Evidence {
		e := diagnose.Evidence{
			Demand: share.Demand(t.job, part), Sample: sample, Before: share.Limits, After: share.After,
			Paced: t.job.Rate > 0 || t.job.Think > 0, Server: server, Remote: t.place.SSH,
		}
		e.BuiltIn = usesBuiltIn(t.cell)
		return e
	}
	var findings []store.Finding
	add := func(view *sender.View, found []diagnose.Finding) {
		for _, finding := range found {
			findings = append(findings, store.Finding{Cause: finding.Cause, Note: view.Sign(finding.Note)})
		}
	}
	first := &delivery.Shares[0]
	if first.Name == "" {
		add(&first.View, diagnose.Explain(evidence(first, first.Part, &first.Sample)))
		return findings
	}
	for i := range delivery.Shares {
		share := &delivery.Shares[i]
		add(&share.View, diagnose.ExplainClient(evidence(share, share.Part, &share.Sample)))
	}
	add(&sender.View{}, diagnose.ExplainServer(evidence(first, load.Part{}, &delivery.Sample)))
	slices.SortStableFunc(findings, func(a, b store.Finding) int { return diagnose.Rank(a.Cause) - diagnose.Rank(b.Cause) })
	if delivery.StartSpread > startTolerance {
		findings = append(findings, store.Finding{Note: "the workers started " + human.Duration(delivery.StartSpread) + " apart, which counts in elapsed_s"})
	}
	return findings
}
