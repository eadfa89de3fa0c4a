package exec

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// fit is what the sending machines make of a job.
type fit struct {
	views   []sender.View
	demands []diagnose.Demand
}

func newFit(c *matrix.Cell, job load.Job, views []sender.View) fit {
	parts := sender.Parts(&job, len(views))
	f := fit{views: views[:len(parts)]}
	for i, part := range parts {
		demand := views[i].Demand(job, part)
		demand.BuiltIn = usesBuiltIn(c)
		f.demands = append(f.demands, demand)
	}
	return f
}

// obstacle returns why the job certainly does not fit, or nil.
func (f fit) obstacle() *store.Finding {
	for i := range f.views {
		if finding, fits := diagnose.Fit(f.demands[i], f.views[i].Limits); !fits {
			return &store.Finding{Cause: finding.Cause, Note: f.views[i].Sign(finding.Note)}
		}
	}
	return nil
}

func (f fit) portsBusy() bool {
	for i := range f.views {
		if diagnose.PortsBusy(f.demands[i], f.views[i].Limits) {
			return true
		}
	}
	return false
}

// forecaster looks at each target and each destination once, as a plan may have 100,000 cells.
type forecaster struct {
	*runner
	targets map[*matrix.Target]plannedTarget
	views   map[string][]sender.View
	// fits are those of the cells that would run.
	fits []fit
	matrix.Forecast
}

type plannedTarget struct {
	target load.Target
	dials  []string
}

func (r *runner) forecast(ctx context.Context) (*matrix.Forecast, error) {
	f := forecaster{runner: r, targets: map[*matrix.Target]plannedTarget{}, views: map[string][]sender.View{}}
	f.Axes = r.plan.Axes
	for _, m := range r.plan.Matrices {
		f.Dropped += m.Dropped
	}
	for _, c := range r.cells {
		if err := f.add(ctx, c); err != nil {
			return nil, err
		}
	}
	// No pause comes before the first measurement.
	if first := slices.IndexFunc(r.cells, func(c *cell) bool { return !c.skipped }); first >= 0 {
		f.Pauses -= r.cells[first].Cooldown
	}
	f.Estimate = sum(f.Estimate, f.Pauses)
	f.addRisks()
	return &f.Forecast, nil
}

func (f *forecaster) add(ctx context.Context, c *cell) error {
	least := c.Cell
	if c.Search != nil {
		least = probeCell(c.Cell, c.Search.From)
	}
	fit, err := f.fit(ctx, least)
	if err != nil {
		return err
	}
	row := matrix.Row{Identity: c.ID, Outcome: matrix.Outcome{Status: matrix.StatusPending}}
	if obstacle := fit.obstacle(); obstacle != nil {
		row.Causes, row.Note = []matrix.Cause{obstacle.Cause}, obstacle.Note
		if c.skipped = c.OnLimit != matrix.OnLimitTry; c.skipped {
			row.Status = matrix.StatusSkipped
		}
	}
	f.Rows = append(f.Rows, row)
	f.BuiltIn = f.BuiltIn || usesBuiltIn(c.Cell)
	if c.skipped {
		return nil
	}
	f.fits = append(f.fits, fit)
	c.guess = guess(least, fit.views[0].Local)
	if c.Search != nil {
		c.guess = c.guess.times(expectedProbes(c.Search))
	} else {
		f.Requests = sum(f.Requests, product(c.ID.Requests, c.Repeats))
	}
	if c.ID.Requests == 0 || c.Warmup > 0 || c.AutoWarmup || c.Search != nil {
		f.Uncounted++
	}
	all := c.guess.times(c.Repeats)
	f.Estimate, f.Pauses = sum(f.Estimate, sum(all.fixed, all.guessed)), sum(f.Pauses, all.pause)
	return nil
}

func (f *forecaster) fit(ctx context.Context, c *matrix.Cell) (fit, error) {
	planned, known := f.targets[c.Target]
	var err error
	if !known {
		if planned.target, planned.dials, err = newTarget(c.Target, f.builtIn.origin()); err != nil {
			return fit{}, inputError{fmt.Errorf("target %q: %w", c.ID.Target, err)}
		}
		f.targets[c.Target] = planned
	}
	for _, dial := range planned.dials {
		if f.views[dial] != nil {
			continue
		}
		if f.views[dial], err = f.sender.Look(ctx, dial); err != nil {
			return fit{}, err
		}
		if note := unresolved(f.views[dial]); note != "" {
			f.Warnings = append(f.Warnings, sentence(note))
		}
	}
	return newFit(c, newJob(c, planned.target), f.views[planned.dials[0]]), nil
}

// addRisks judges by the first machine, which has the largest share of each cell.
func (f *forecaster) addRisks() {
	demands := make([]diagnose.Demand, len(f.fits))
	limits := map[diagnose.Demand]*host.Limits{}
	for i, fit := range f.fits {
		demands[i], limits[fit.demands[0]] = fit.demands[0], &fit.views[0].Limits
	}
	f.Warnings = append(f.Warnings, diagnose.Risks(demands, func(d diagnose.Demand) host.Limits { return *limits[d] })...)
	for i, warning := range f.Warnings {
		f.Warnings[i] = f.plan.Redact(warning)
	}
}

// sum and product stop at the largest value: a plan can ask for centuries.
func sum[T time.Duration | int64](a, b T) T { return a + min(b, math.MaxInt64-max(a, 0)) }

func product[T time.Duration | int64](a T, n int) T {
	if n > 0 && a > math.MaxInt64/T(n) {
		return math.MaxInt64
	}
	return a * T(n)
}
