package exec

import (
	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// fit is what the sending machines make of a job.
type fit struct {
	views   []sender.ClientInfo
	demands []diagnose.Demand
	// refusal is why a worker's caps forbid the job, or "".
	refusal string
}

func newFit(c *matrix.Cell, job load.Job, views []sender.ClientInfo) fit {
	parts := sender.Parts(&job, len(views))
	f := fit{views: views[:len(parts)]}
	for i, part := range parts {
		demand := views[i].Demand(job, part)
		demand.BuiltIn = usesBuiltIn(c)
		f.demands = append(f.demands, demand)
		if f.refusal == "" {
			f.refusal = overCaps(c, job, part, &views[i])
		}
	}
	return f
}

// obstacle returns why the job certainly does not fit, or nil.
func (f fit) obstacle() *store.Finding {
	if f.refusal != "" {
		return &store.Finding{Note: f.refusal}
	}
	for i := range f.views {
		if finding, fits := diagnose.Fit(f.demands[i], f.views[i].Limits); !fits {
			return &store.Finding{Cause: finding.Cause, Note: f.views[i].Prefix(finding.Note)}
		}
	}
	return nil
}

// stops reports whether an obstacle keeps the cell from being sent. Caps cannot be tried.
func (f fit) stops(c *matrix.Cell) bool { return f.refusal != "" || c.OnLimit != matrix.OnLimitTry }

func (f fit) portsBusy() bool {
	for i := range f.views {
		if diagnose.PortsBusy(f.demands[i], f.views[i].Limits) {
			return true
		}
	}
	return false
}
