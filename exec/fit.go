package exec

import (
	"net/http"
	"strings"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
	"benchmatrix/matrix"
)

// fit says whether a job fits the limits of the machines that would send it.
type fit struct {
	clients []sender.ClientInfo
	demands []diagnose.Demand
	// refusal is why a worker's caps forbid the job, or "".
	refusal string
}

func newFit(c *matrix.Cell, job load.Job, clients []sender.ClientInfo) fit {
	parts := sender.Parts(&job, len(clients))
	f := fit{clients: clients[:len(parts)]}
	for i, part := range parts {
		f.demands = append(f.demands, demandOf(c, job, part, &clients[i]))
		if f.refusal == "" {
			f.refusal = overCaps(c, job, part, &clients[i])
		}
	}
	return f
}

// demandOf returns what a part of a cell's job asks of the machine that sends it.
func demandOf(c *matrix.Cell, job load.Job, part load.Part, from *sender.ClientInfo) diagnose.Demand {
	job.Part = part
	demand := diagnose.Demand{
		Connections: job.Connections(), Streams: job.Streams, Requests: part.Of(job.Requests), Duration: job.Duration,
		Rate: job.Rate / float64(max(part.Count, 1)), Resume: job.Target.TLS.Resume,
		Keepalive: job.Keepalive, H2: job.Protocol == load.H2, H3: job.Protocol == load.H3, TLS: strings.HasPrefix(job.Target.URLs[0], "https:"),
		Unix: from.UnixPath != "", Local: from.Local, BuiltIn: usesBuiltIn(c), Destination: from.Destination, Sources: from.Sources,
	}
	if job.Target.Replay != nil {
		demand.Requests, demand.Duration = 0, replayTime(&job)
	}
	if job.Target.Size != nil && job.Target.Method != http.MethodHead {
		demand.BodyBytes = *job.Target.Size
	}
	return demand
}

// overCaps says how a worker's share of the job or of its warm-up exceeds its caps, or returns "".
func overCaps(c *matrix.Cell, job load.Job, part load.Part, worker *sender.ClientInfo) string {
	if refusal := worker.Caps.Refusal(job, part); refusal != "" {
		return worker.Prefix(refusal)
	}
	if refusal := worker.Caps.Refusal(warmupJob(c, job), part); refusal != "" {
		return worker.Prefix("the warm-up " + refusal)
	}
	return ""
}

// obstacle returns why the job certainly does not fit, or nil.
func (f fit) obstacle() *diagnose.Finding {
	if f.refusal != "" {
		return &diagnose.Finding{Topic: topicCaps, Note: f.refusal}
	}
	for i := range f.clients {
		if finding, fits := diagnose.Fit(f.demands[i], f.clients[i].Limits); !fits {
			finding.Note = f.clients[i].Prefix(finding.Note)
			return &finding
		}
	}
	return nil
}

// stops reports whether an obstacle keeps the cell from being sent. Caps cannot be tried.
func (f fit) stops(c *matrix.Cell) bool { return f.refusal != "" || c.OnLimit != matrix.OnLimitTry }

func (f fit) portsBusy() bool {
	for i := range f.clients {
		if diagnose.PortsBusy(f.demands[i], f.clients[i].Limits) {
			return true
		}
	}
	return false
}
