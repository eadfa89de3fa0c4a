package exec

import (
	"context"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/diagnose"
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
	if r.fleet != nil && !r.fleet.IsLocal() && view.Destination.Addr().IsLoopback() {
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
func explain(t *trial, delivery *sender.Result, server *observe.Observation) []store.Finding {
	evidence := func(share *sender.WorkerResult, part load.Part, sample *load.Sample) diagnose.Evidence {
		e := diagnose.Evidence{
			Demand: share.Demand(t.job, part), Sample: sample, Before: share.Limits, After: share.After,
			Paced: t.job.Rate > 0 || t.job.Think > 0, Server: server, Remote: t.place.SSH,
		}
		e.BuiltIn = usesBuiltIn(t.cell)
		return e
	}
	first := &delivery.Workers[0]
	if first.Name == "" {
		return stored(diagnose.Explain(evidence(first, first.Part, &first.Sample)))
	}
	findings := byWorker(delivery.Workers, func(share *sender.WorkerResult) []diagnose.Finding {
		return diagnose.ExplainClient(evidence(share, share.Part, &share.Sample))
	})
	findings = append(findings, stored(diagnose.ExplainServer(evidence(first, load.Part{}, &delivery.Sample)))...)
	findings = append(findings, byWorker(delivery.Workers, func(share *sender.WorkerResult) []diagnose.Finding { return cutOff(&t.job, share) })...)
	slices.SortStableFunc(findings, func(a, b store.Finding) int { return diagnose.Rank(a.Cause) - diagnose.Rank(b.Cause) })
	if delivery.StartSpread > startTolerance {
		findings = append(findings, store.Finding{Note: "the workers started " + human.Duration(delivery.StartSpread) + " apart, which counts in elapsed_s"})
	}
	return findings
}

func stored(found []diagnose.Finding) []store.Finding {
	var findings []store.Finding
	for _, finding := range found {
		findings = append(findings, store.Finding{Cause: finding.Cause, Note: finding.Note})
	}
	return findings
}

// byWorker tells each cause once, with the evidence of the first worker that met
// it and the names of the others: fifty notes of one kind would help nobody.
func byWorker(shares []sender.WorkerResult, find func(*sender.WorkerResult) []diagnose.Finding) []store.Finding {
	var findings []store.Finding
	others := map[matrix.Cause][]string{}
	for i := range shares {
		for _, finding := range find(&shares[i]) {
			if slices.ContainsFunc(findings, func(f store.Finding) bool { return f.Cause == finding.Cause }) {
				others[finding.Cause] = append(others[finding.Cause], shares[i].Name)
			} else {
				findings = append(findings, store.Finding{Cause: finding.Cause, Note: shares[i].Prefix(finding.Note)})
			}
		}
	}
	for i, finding := range findings {
		if names := others[finding.Cause]; names != nil {
			findings[i].Note = strings.TrimSuffix(finding.Note, ".") + ". Likewise on " + strings.Join(names, ", ") + "."
		}
	}
	return findings
}

// cutOff tells a worker's cap apart from the cell's own deadline.
func cutOff(job *load.Job, share *sender.WorkerResult) []diagnose.Finding {
	bound := *job
	if share.Caps.Bound(&bound); share.Sample.Stop != load.StopDeadline || bound.Deadline == job.Deadline {
		return nil
	}
	return []diagnose.Finding{{Note: "the deadline was its --max-duration of " + human.Duration(share.Caps.Duration) + "."}}
}
