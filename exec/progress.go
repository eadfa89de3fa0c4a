package exec

import (
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/load"
	"benchmatrix/internal/measure"
	"benchmatrix/matrix"
)

// progressTracker reports a run's progress. It counts rounds, so a search with all its probes is one.
type progressTracker struct {
	report   func(matrix.Progress)
	forecast *forecast
	current  matrix.Progress
	// cell is the one under way. standings are set in a matrix with repeats = "auto" and
	// tuning in one with a tune block, whose budget ends at budgetEnd.
	cell      *matrix.Cell
	standings []matrix.Standing
	tuning    *matrix.TuningProgress
	budgetEnd time.Time
	// ahead is the time of the rounds that have not begun, and length that of this one.
	ahead, length timeEstimate
	began         time.Time
	// guessed and taken are those of the rounds so far, and correct the guesses ahead.
	guessed, taken time.Duration
}

func (p *progressTracker) expect(steps []step) {
	p.current.Steps += len(steps)
	for _, s := range steps {
		e := p.forecast.cells[s.cell].round
		p.ahead = timeEstimate{sum(p.ahead.pause, e.pause), sum(p.ahead.fixed, e.fixed), sum(p.ahead.guessed, e.guessed)}
	}
}

// announce names a cell for what happens before its first step.
func (p *progressTracker) announce(c *matrix.Cell) {
	p.current = matrix.Progress{Cell: c.ID, Step: p.current.Step, Steps: p.current.Steps, Round: 1, Rounds: c.Repeats}
}

func (p *progressTracker) begin(s step) {
	if s.cell == p.cell && s.round == p.current.Round {
		return
	}
	if p.cell = s.cell; s.cell.AutoRepeats {
		p.current.Cell, p.current.Round, p.current.Rounds = s.cell.ID, s.round, 0
		return
	}
	// A scheduler may ask for more than it expected to.
	if p.current.Step == p.current.Steps {
		p.expect([]step{s})
	}
	p.current = matrix.Progress{Cell: s.cell.ID, Step: p.current.Step + 1, Steps: p.current.Steps, Round: s.round, Rounds: s.cell.Repeats}
	if s.round > s.cell.Repeats {
		p.current.Rounds += compare.ConfirmingRounds
	}
	e := p.forecast.cells[s.cell].round
	p.ahead = timeEstimate{p.ahead.pause - e.pause, p.ahead.fixed - e.fixed, p.ahead.guessed - e.guessed}
	p.length, p.began = e, time.Now()
}

// stand reports where the comparisons stand, or with none that their matrix is over.
func (p *progressTracker) stand(standings []matrix.Standing, left time.Duration) {
	if p.standings, p.budgetEnd = standings, time.Now().Add(left); standings != nil {
		p.waiting("")
	}
}

// tune reports where a tuning stands, or with nil that it is over.
func (p *progressTracker) tune(tuning *matrix.TuningProgress, left time.Duration) {
	if p.tuning, p.budgetEnd = tuning, time.Now().Add(left); tuning != nil {
		p.waiting("")
	}
}

func fractionDone(job *load.Job, finished int64, elapsed time.Duration) float64 {
	var fraction float64
	if job.Requests > 0 {
		fraction = float64(finished) / float64(job.Requests)
	}
	if job.Duration > 0 {
		fraction = max(fraction, float64(elapsed)/float64(job.Duration))
	}
	return min(fraction, 1)
}

func (p *progressTracker) waiting(reason string) { p.tell(matrix.PhaseWaiting, reason, 0, 0) }

// watch returns the function that the engine calls while the job runs.
func (p *progressTracker) watch(phase matrix.Phase, reason string, job *load.Job) func(load.Progress) {
	if job.Ramp > 0 {
		p.tell(matrix.PhaseWarmingUp, reason, 0, 0)
	} else {
		p.tell(phase, reason, 0, 0)
	}
	start := time.Now().Add(job.Ramp)
	last, lastGood, rate := start, int64(0), 0.0
	return func(soFar load.Progress) {
		// A slow cell has no reply between most calls, so its rate is taken over a second.
		if now := time.Now(); soFar.Good-lastGood >= 100 || now.Sub(last) >= time.Second {
			last, lastGood, rate = now, soFar.Good, float64(soFar.Good-lastGood)/now.Sub(last).Seconds()
		}
		p.current.Errors = matrix.Known(soFar.Finished - soFar.Good)
		if soFar.P99 > 0 {
			p.current.P99MS = matrix.Known(float64(soFar.P99) / float64(time.Millisecond))
		}
		p.tell(phase, reason, fractionDone(job, soFar.Finished, time.Since(start)), rate)
		p.current.Errors, p.current.P99MS = matrix.Measured[int64]{}, matrix.Measured[float64]{}
	}
}

// probed reports a probe of a step's search.
func (p *progressTracker) probed(s step, probe *measure.Probe) {
	p.current.SearchColumn = s.cell.Search.Column
	p.current.Probe = &matrix.Probe{Repeat: s.round, Value: probe.Value, Held: probe.Held, Outcome: probe.Row(s.load()).Outcome}
	p.tell(matrix.PhaseProbed, "", 0, 0)
	p.current.SearchColumn, p.current.Probe = "", nil
}

func (p *progressTracker) end(row *matrix.Row) {
	if p.length.guessed > 0 && row.Status == matrix.StatusOK {
		p.guessed += p.length.guessed
		p.taken += time.Duration(row.ElapsedS.Value * float64(time.Second))
	}
	p.current.Row, p.length = row, timeEstimate{}
	p.tell(matrix.PhaseDone, "", 1, row.RPS.Value)
	p.current.Row = nil
}

func (p *progressTracker) tell(phase matrix.Phase, reason string, fraction, rate float64) {
	if p.report == nil {
		return
	}
	// A second on each side keeps the first tiny cells from skewing the correction.
	correction := (p.taken + time.Second).Seconds() / (p.guessed + time.Second).Seconds()
	corrected := func(e timeEstimate) time.Duration {
		return sum(sum(e.pause, e.fixed), time.Duration(min(float64(e.guessed)*correction, 1<<62)))
	}
	now := p.current
	now.Phase, now.Reason, now.Fraction, now.Rate = phase, reason, fraction, rate
	now.Left = sum(corrected(p.ahead), max(corrected(p.length)-time.Since(p.began), 0))
	if p.standings != nil {
		now.Standings, now.Left, now.Step, now.Steps = p.standings, max(time.Until(p.budgetEnd), 0), 0, len(p.standings)
		for _, standing := range p.standings {
			if standing.Settled {
				now.Step++
			}
		}
	}
	if p.tuning != nil {
		now.Tuning, now.Left = p.tuning, max(time.Until(p.budgetEnd), 0)
	}
	p.report(now)
}
