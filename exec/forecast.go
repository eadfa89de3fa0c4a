package exec

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/observe"
	"benchmatrix/internal/sender"
	"benchmatrix/matrix"
)

// forecaster looks at each target and each destination once, as a plan may have 100,000 cells.
type forecaster struct {
	*runner
	targets         map[*matrix.Target]plannedTarget
	views           map[string][]sender.ClientInfo
	mostConnections int
	// fits are those of the cells that would run.
	fits []fit
	matrix.Forecast
}

type plannedTarget struct {
	target load.Target
	dials  []string
}

func (r *runner) forecast(ctx context.Context) (*matrix.Forecast, error) {
	f := forecaster{runner: r, targets: map[*matrix.Target]plannedTarget{}, views: map[string][]sender.ClientInfo{}}
	f.Axes = r.plan.Axes
	if r.fleet != nil {
		if f.Workers = r.fleet.Workers(); r.fleet.Warning != "" {
			f.Warnings = append(f.Warnings, r.fleet.Warning)
		}
	}
	for _, m := range r.plan.Matrices {
		f.Dropped += m.Dropped
	}
	for _, c := range r.cells {
		job := newJob(least(c.Cell), load.Target{URLs: c.Target.URLs, Assets: c.Target.Assets})
		f.mostConnections = max(f.mostConnections, job.Connections())
	}
	for _, c := range r.cells {
		if err := f.add(ctx, c); err != nil {
			return nil, err
		}
	}
	for _, cells := range byMatrix(r.cells) {
		for _, c := range mostConfirmed(cells) {
			f.spend(c.guess.times(compare.ConfirmingRounds))
			if !c.skipped && !isUncounted(c.Cell) {
				f.Uncounted++
			}
		}
	}
	// No pause comes before the first measurement.
	if first := slices.IndexFunc(r.cells, func(c *cell) bool { return !c.skipped }); first >= 0 {
		f.Pauses -= r.cells[first].Cooldown
	}
	f.Estimate = sum(f.Estimate, f.Pauses)
	f.addRisks()
	f.addServerRisks(ctx)
	for i, warning := range f.Warnings {
		f.Warnings[i] = f.plan.Redact(warning)
	}
	return &f.Forecast, nil
}

func (f *forecaster) add(ctx context.Context, c *cell) error {
	fit, err := f.fit(ctx, least(c.Cell))
	if err != nil {
		return err
	}
	row := matrix.Row{Identity: c.ID, Outcome: matrix.Outcome{Status: matrix.StatusPending}}
	if obstacle := fit.obstacle(); obstacle != nil {
		if row.Note = obstacle.Note; obstacle.Cause != "" {
			row.Causes = []matrix.Cause{obstacle.Cause}
		}
		if c.skipped = fit.stops(c.Cell); c.skipped {
			row.Status = matrix.StatusSkipped
		}
	}
	f.Rows = append(f.Rows, row)
	f.BuiltIn = f.BuiltIn || usesBuiltIn(c.Cell)
	if c.skipped {
		return nil
	}
	f.fits = append(f.fits, fit)
	c.guess = guess(least(c.Cell), fit.views[0].Local)
	if c.Search != nil {
		c.guess = c.guess.times(expectedProbes(c.Search))
	} else {
		f.Requests = sum(f.Requests, product(c.ID.Requests, c.Repeats))
	}
	if isUncounted(c.Cell) {
		f.Uncounted++
	}
	f.spend(c.guess.times(c.Repeats))
	return nil
}

// least is the cell itself, or the first probe of its search.
func least(c *matrix.Cell) *matrix.Cell {
	if c.Search == nil {
		return c
	}
	return probeCell(c, c.Search.From)
}

func isUncounted(c *matrix.Cell) bool {
	return c.ID.Requests == 0 || c.Warmup > 0 || c.AutoWarmup || c.Search != nil
}

func (f *forecaster) spend(g timeGuess) {
	f.Estimate, f.Pauses = sum(f.Estimate, sum(g.fixed, g.guessed)), sum(f.Pauses, g.pause)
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
		if f.views[dial], err = f.sender.Inspect(ctx, dial, f.mostConnections); err != nil {
			return fit{}, err
		}
		if note := unresolved(f.views[dial]); note != "" {
			f.Warnings = append(f.Warnings, human.Sentence(note))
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
}

// addServerRisks looks at the servers that run already. One that the run starts has no limits yet.
func (f *forecaster) addServerRisks(ctx context.Context) {
	var places []observe.Place
	demands := map[observe.Place][]diagnose.Demand{}
	type source struct {
		dial  string
		block *matrix.Server
	}
	located := map[source]observe.Place{}
	for _, c := range f.cells {
		if c.skipped || usesBuiltIn(c.Cell) || isManaged(c.Server) {
			continue
		}
		planned := f.targets[c.Target]
		key := source{planned.dials[0], c.Server}
		place, known := located[key]
		if !known {
			place = f.place(ctx, c.Cell, planned.dials[0])
			located[key] = place
		}
		if demands[place] == nil {
			places = append(places, place)
		}
		demands[place] = append(demands[place], f.views[planned.dials[0]][0].Demand(newJob(least(c.Cell), planned.target), load.Part{}))
	}
	for _, place := range places {
		server := f.observer.Inspect(ctx, place)
		for _, warning := range slices.Concat(diagnose.ServerRisks(demands[place], server), server.Unread) {
			if !slices.Contains(f.Warnings, warning) {
				f.Warnings = append(f.Warnings, warning)
			}
		}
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
