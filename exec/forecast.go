package exec

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/group"
	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/observe"
	"benchmatrix/internal/sender"
	"benchmatrix/matrix"
)

// forecast is what a plan would do. Making one changes nothing and sends no load.
type forecast struct {
	matrix.Forecast
	// cells has the zero value for a cell that the plan does not list.
	cells map[*matrix.Cell]cellForecast
}

type cellForecast struct {
	// skipped says that there is no room for the cell.
	skipped bool
	// round is how long one round takes.
	round timeEstimate
}

// forecaster inspects each target and each destination once, as a plan may have 100,000 cells.
type forecaster struct {
	client         *client
	targets        map[*matrix.Target]plannedTarget
	clients        map[route][]sender.ClientInfo
	maxConnections int
	// fits are those of the cells that would run.
	fits []fit
	// last has the speeds of the last run, and usedLast says that one of them counted. The
	// requests of the other cells are assumed to take assumedSeconds.
	last                            lastSpeeds
	usedLast                        bool
	assumedRequests, assumedSeconds float64
	forecast
}

type plannedTarget struct {
	target load.Target
	dials  []string
	// sources is target.Sources as a key.
	sources string
}

// route is where load goes, and the list of addresses that it comes from.
type route struct{ dial, sources string }

func (p plannedTarget) route(dial string) route { return route{dial, p.sources} }

func newForecast(ctx context.Context, c *client) (*forecast, error) {
	f := forecaster{client: c, targets: map[*matrix.Target]plannedTarget{}, clients: map[route][]sender.ClientInfo{}}
	f.Axes, f.cells = c.plan.Axes, map[*matrix.Cell]cellForecast{}
	if f.Against = c.plan.Against; f.Against != nil {
		f.Warnings = slices.Clone(f.Against.Warnings)
	}
	if c.fleet != nil {
		if f.Workers = c.fleet.Workers(); c.fleet.Warning != "" {
			f.Warnings = append(f.Warnings, c.fleet.Warning)
		}
	}
	f.Warnings = append(f.Warnings, c.logs.warnings()...)
	cells := cellsOf(c.plan.Matrices...)
	f.last = readLastSpeeds(c.plan, c.options)
	for _, cell := range cells {
		planned, err := f.plan(cell)
		if err != nil {
			return nil, err
		}
		job := newJob(firstProbe(cell), planned.target)
		f.maxConnections = max(f.maxConnections, job.Connections())
	}
	for _, cell := range cells {
		if err := f.add(ctx, cell); err != nil {
			return nil, err
		}
	}
	for _, m := range c.plan.Matrices {
		f.Dropped += m.Dropped
		f.Collapsed += m.Collapsed
		if isAuto(&m) {
			f.Budget = sum(f.Budget, f.addBudget(&m, sideBySide(&m)))
		} else if m.Tune != nil {
			f.addTuning(&m)
		}
		for _, cell := range maxConfirmed(&m) {
			f.spend(f.cells[cell].round.times(compare.ConfirmingRounds))
			if !f.cells[cell].skipped && !isUncounted(cell) {
				f.Uncounted++
			}
		}
	}
	cells = slices.DeleteFunc(cells, func(cell *matrix.Cell) bool { return f.cells[cell].skipped })
	// No pause comes before the first measurement.
	if len(cells) > 0 && !cells[0].AutoRepeats {
		f.Pauses -= cells[0].Cooldown
	}
	f.Estimate = sum(f.Estimate, f.Pauses)
	f.Assumption = f.assumption()
	f.addClientRisks()
	f.addServerRisks(ctx, cells)
	for i, warning := range f.Warnings {
		f.Warnings[i] = c.plan.RedactInput(warning)
	}
	return &f.forecast, nil
}

func (f *forecaster) add(ctx context.Context, c *matrix.Cell) error {
	fit, err := f.fit(ctx, firstProbe(c))
	if err != nil {
		return err
	}
	row := matrix.Row{Identity: c.ID, Outcome: matrix.Outcome{Status: matrix.StatusPending}}
	if obstacle := fit.obstacle(); obstacle != nil {
		if row.Note = obstacle.Note; obstacle.Cause != "" {
			row.Causes = []matrix.Cause{obstacle.Cause}
		}
		if fit.stops(c) {
			row.Status = matrix.StatusSkipped
		}
	}
	f.Rows = append(f.Rows, row)
	f.BuiltIn = f.BuiltIn || usesBuiltIn(c)
	if row.Status == matrix.StatusSkipped {
		f.cells[c] = cellForecast{skipped: true}
		return nil
	}
	f.fits = append(f.fits, fit)
	var known float64
	if len(f.last) > 0 {
		known = f.last[c.ID.Key()]
	}
	job := newJob(firstProbe(c), f.targets[c.Target].target)
	round := estimate(c, &job, fit.clients[0].Local, known)
	switch {
	case round.guessed == 0 || c.AutoRepeats:
	case known > 0:
		f.usedLast = true
	default:
		f.assumedRequests, f.assumedSeconds = f.assumedRequests+float64(c.ID.Requests), f.assumedSeconds+round.guessed.Seconds()
	}
	if c.Search != nil {
		round = round.times(expectedProbes(c.Search))
	} else if job.Duration == 0 {
		f.Requests = sum(f.Requests, product(job.Requests, c.Repeats))
	}
	if isUncounted(c) {
		f.Uncounted++
	}
	f.cells[c] = cellForecast{round: round}
	if !c.AutoRepeats {
		f.spend(round.times(c.Repeats))
	}
	return nil
}

func (f *forecaster) assumption() string {
	const last = "at the speeds of the last run"
	if f.assumedSeconds == 0 && f.usedLast {
		return last
	} else if f.assumedSeconds == 0 {
		return ""
	}
	rate := f.assumedRequests / f.assumedSeconds
	unit := math.Pow(10, math.Floor(math.Log10(rate))-1)
	speed := human.Number(math.Round(rate/unit)*unit) + " requests a second"
	if f.usedLast {
		return last + ", and " + speed + " in the cells that it lacks"
	}
	return "if the server answers " + speed
}

// isUncounted reports whether the server decides how many requests a cell sends.
func isUncounted(c *matrix.Cell) bool {
	return c.ID.Duration > 0 || c.Ramp > 0 || c.Warmup > 0 || c.AutoWarmup || c.Search != nil || c.AutoRepeats
}

// addBudget adds the time of a matrix with a budget, and says what would make its comparisons slower than they need be.
func (f *forecaster) addBudget(m *matrix.Matrix, groups [][]*matrix.Cell) time.Duration {
	budget := budgetOf(m, f.client.options)
	var replayRound time.Duration
	for _, group := range groups {
		if group[0].Target.Replay != nil {
			replayRound = max(replayRound, product(f.cells[group[0]].round.fixed, len(group)))
		}
		if advice := sliceObstacle(group); advice != "" && wantsSlices(group[0]) && f.client.fleet == nil && !slices.Contains(f.Warnings, advice) {
			f.Warnings = append(f.Warnings, advice)
		}
	}
	f.Estimate = sum(f.Estimate, max(budget, replayRound))
	if product(replayRound, roundsInBudget) > budget {
		f.Warnings = append(f.Warnings, fmt.Sprintf("A replay is not cut short to fit a budget. One round of matrix %q takes %s, so its budget of %s allows fewer than %d. Raise budget or speed, or set duration.",
			m.Name, human.Duration(replayRound), human.Duration(budget), roundsInBudget))
	}
	return budget
}

func (f *forecaster) addTuning(m *matrix.Matrix) {
	var pairs [][]*matrix.Cell
	for i := range m.Tune.Variants {
		pairs = append(pairs, []*matrix.Cell{&m.Cells[0], &m.Tune.Variants[i]})
	}
	f.Tuned = append(f.Tuned, matrix.TuningForecast{Matrix: m.Name, Settings: len(m.Tune.Axes), Combinations: m.Tune.Combinations(), Budget: f.addBudget(m, pairs)})
}

func (f *forecaster) spend(e timeEstimate) {
	f.Estimate, f.Pauses = sum(f.Estimate, sum(e.fixed, e.guessed)), sum(f.Pauses, e.pause)
}

func (f *forecaster) plan(c *matrix.Cell) (planned plannedTarget, err error) {
	planned, known := f.targets[c.Target]
	if !known {
		planned.target = newTarget(c.Target.At(0), f.client.builtIn.origin(), f.client.logs)
		planned.sources = fmt.Sprint(planned.target.Sources)
		if planned.dials, err = planned.target.Dials(); err != nil {
			return planned, inputError{fmt.Errorf("target %q: %w", c.ID.Target, err)}
		}
		f.targets[c.Target] = planned
	}
	return planned, nil
}

func (f *forecaster) fit(ctx context.Context, c *matrix.Cell) (fit, error) {
	planned := f.targets[c.Target]
	for _, dial := range planned.dials {
		if f.clients[planned.route(dial)] != nil {
			continue
		}
		clients, err := f.client.sender.Inspect(ctx, dial, f.maxConnections, planned.target.Sources...)
		if errors.Is(err, sender.ErrSources) {
			return fit{}, inputError{fmt.Errorf("target %q: %w", c.ID.Target, err)}
		} else if err != nil {
			return fit{}, err
		}
		f.clients[planned.route(dial)] = clients
		if note := unresolved(clients); note != "" {
			f.Warnings = append(f.Warnings, human.Sentence(note))
		}
	}
	return newFit(c, newJob(c, planned.target), f.clients[planned.route(planned.dials[0])]), nil
}

// addClientRisks judges by the first machine, which has the largest share of each cell.
func (f *forecaster) addClientRisks() {
	demands := make([]diagnose.Demand, len(f.fits))
	limits := map[diagnose.Demand]*host.Limits{}
	for i, fit := range f.fits {
		demands[i], limits[fit.demands[0]] = fit.demands[0], &fit.clients[0].Limits
	}
	f.Warnings = append(f.Warnings, diagnose.Risks(demands, func(d diagnose.Demand) host.Limits { return *limits[d] })...)
}

// addServerRisks inspects the servers that run already. One that the run starts has no limits yet.
func (f *forecaster) addServerRisks(ctx context.Context, cells []*matrix.Cell) {
	type source struct {
		dial  string
		block *matrix.Server
		udp   bool
	}
	places := map[source]observe.Location{}
	placeOf := func(c *matrix.Cell) observe.Location {
		key := source{f.targets[c.Target].dials[0], c.Server, c.ID.Protocol == matrix.H3}
		if _, known := places[key]; !known {
			places[key] = f.client.place(ctx, c, key.dial, nil)
		}
		return places[key]
	}
	cells = slices.DeleteFunc(cells, func(c *matrix.Cell) bool { return usesBuiltIn(c) || isManaged(c.Server) })
	for _, ofServer := range group.By(cells, placeOf) {
		demands := make([]diagnose.Demand, len(ofServer))
		for i, c := range ofServer {
			planned := f.targets[c.Target]
			demands[i] = demandOf(c, newJob(firstProbe(c), planned.target), load.Part{}, &f.clients[planned.route(planned.dials[0])][0])
		}
		server := f.client.observer.Inspect(ctx, placeOf(ofServer[0]))
		for _, warning := range slices.Concat(diagnose.ServerRisks(demands, server), server.Unread) {
			if !slices.Contains(f.Warnings, warning) {
				f.Warnings = append(f.Warnings, warning)
			}
		}
	}
}
