package exec

import (
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

// meter tells a run's progress.
type meter struct {
	report  func(matrix.Progress)
	current matrix.Progress
	// ahead is the time of the steps that have not begun, and step that of this one.
	ahead, step timeGuess
	began       time.Time
	// guessed and taken are those of the steps so far, and correct the guesses ahead.
	guessed, taken time.Duration
}

func newMeter(report func(matrix.Progress), steps []step) meter {
	m := meter{report: report}
	m.expect(steps)
	return m
}

func (m *meter) expect(steps []step) {
	m.current.Steps += len(steps)
	for _, s := range steps {
		m.ahead = timeGuess{sum(m.ahead.pause, s.guess.pause), sum(m.ahead.fixed, s.guess.fixed), sum(m.ahead.guessed, s.guess.guessed)}
	}
}

// announce names a cell for what happens before its first step.
func (m *meter) announce(c *cell) {
	m.current = matrix.Progress{Cell: c.ID, Step: m.current.Step, Steps: m.current.Steps, Round: 1, Rounds: c.Repeats}
}

func (m *meter) begin(s step) {
	m.current = matrix.Progress{
		Cell: s.ID, Step: m.current.Step + 1, Steps: m.current.Steps, Round: s.round, Rounds: s.Repeats,
	}
	if s.round > s.Repeats {
		m.current.Rounds += compare.ConfirmingRounds
	}
	m.ahead = timeGuess{m.ahead.pause - s.guess.pause, m.ahead.fixed - s.guess.fixed, m.ahead.guessed - s.guess.guessed}
	m.step, m.began = s.guess, time.Now()
}

func (m *meter) waiting(reason string) { m.tell(matrix.PhaseWaiting, reason, 0, 0) }

// watch returns the function that the engine calls while the job runs.
func (m *meter) watch(phase matrix.Phase, reason string, job *load.Job) func(finished, good int64) {
	m.tell(phase, reason, 0, 0)
	start := time.Now()
	last, lastGood, rate := start, int64(0), 0.0
	return func(finished, good int64) {
		// A slow cell has no reply in most glimpses, and needs a longer look.
		if now := time.Now(); good-lastGood >= 100 || now.Sub(last) >= time.Second {
			last, lastGood, rate = now, good, float64(good-lastGood)/now.Sub(last).Seconds()
		}
		fraction := float64(finished) / float64(max(job.Requests, 1))
		if job.Duration > 0 {
			fraction = float64(time.Since(start)) / float64(job.Duration)
		}
		m.tell(phase, reason, min(fraction, 1), rate)
	}
}

func (m *meter) end(row *matrix.Row) {
	if m.step.guessed > 0 && row.Status == matrix.StatusOK {
		m.guessed += m.step.guessed
		m.taken += time.Duration(row.ElapsedS.Value * float64(time.Second))
	}
	m.current.Row, m.step = row, timeGuess{}
	m.tell(matrix.PhaseDone, "", 1, row.RPS.Value)
	m.current.Row = nil
}

func (m *meter) tell(phase matrix.Phase, reason string, fraction, rate float64) {
	if m.report == nil {
		return
	}
	// A second on each side keeps the first tiny cells from skewing the correction.
	correction := (m.taken + time.Second).Seconds() / (m.guessed + time.Second).Seconds()
	length := func(g timeGuess) time.Duration {
		return sum(sum(g.pause, g.fixed), time.Duration(min(float64(g.guessed)*correction, 1<<62)))
	}
	p := m.current
	p.Phase, p.Reason, p.Fraction, p.Rate = phase, reason, fraction, rate
	p.Left = sum(length(m.ahead), max(length(m.step)-time.Since(m.began), 0))
	m.report(p)
}
