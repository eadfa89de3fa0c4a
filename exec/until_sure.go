package exec

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"benchmatrix/internal/compare"
	"benchmatrix/matrix"
)

const (
	// budgetPerComparison makes the budget of a matrix that sets none.
	budgetPerComparison = 30 * time.Second
	// Rounds are cut short if need be, so that the budget holds roundsInBudget of them.
	roundsInBudget = 10
	minRoundLength = 100 * time.Millisecond
)

// untilSure schedules rounds of a matrix with repeats = "auto". Each goes to the open
// comparison that has had the fewest, until all are settled or the budget is spent.
type untilSure struct {
	// groups are the cells that are compared, each with the first of its group.
	groups [][]*matrix.Cell
	// comparisons is the number of those that share the chance of a false alarm.
	comparisons  int
	thresholdPct float64
	budget       time.Duration
	seed         uint64
	// states caches what the journal says of each group.
	states []*groupState
}

// groupState is where the comparisons of one group stand.
type groupState struct {
	standings []matrix.Standing
	// rounds counts those that all its cells have, and spent is their time.
	rounds int
	spent  time.Duration
	// owed says that a round has to be measured whatever the budget: the first, or one that was begun.
	owed, settled bool
}

func isAuto(m *matrix.Matrix) bool { return m.Cells[0].AutoRepeats && m.Tune == nil }

func comparisonsOf(m *matrix.Matrix) int { return len(m.Cells) - len(sideBySide(m)) }

func budgetOf(m *matrix.Matrix, options Options) time.Duration {
	if m.Tune != nil {
		return cmp.Or(options.Budget, m.Budget, defaultTuningBudget)
	}
	return cmp.Or(options.Budget, m.Budget, product(budgetPerComparison, comparisonsOf(m)))
}

// countComparisons returns how many get rounds until they are sure, by the column that they compare.
func countComparisons(plan *matrix.Plan) map[string]int {
	counts := map[string]int{}
	for _, m := range plan.Matrices {
		if isAuto(&m) {
			counts[m.Compare] += comparisonsOf(&m)
		}
	}
	return counts
}

func newUntilSure(m *matrix.Matrix, comparisons int, options Options, seed uint64) *untilSure {
	u := &untilSure{groups: sideBySide(m), comparisons: comparisons, budget: budgetOf(m, options), seed: seed}
	u.thresholdPct, _ = thresholdOf(options.ThresholdPct) // newClient has checked it.
	u.states = make([]*groupState, len(u.groups))
	return u
}

func (*untilSure) expected(journal) []step { return nil }

func (u *untilSure) steps(j journal) iter.Seq[step] {
	return func(yield func(step) bool) {
		for i := u.next(j); i >= 0; i = u.next(j) {
			round, length := u.states[i].rounds+1, roundLength(j, u.groups[i], u.budget/time.Duration(len(u.groups)*len(u.groups[i])*roundsInBudget))
			if len(u.groups[i]) == 1 {
				length = 0 // It is measured only once.
			}
			var steps []step
			for _, c := range shuffled(rand.New(rand.NewPCG(u.seed+uint64(i), uint64(round))), u.groups[i]) {
				steps = append(steps, step{cell: c, round: round, length: length})
			}
			for s := range pending(j, steps) {
				if !yield(s) {
					return
				}
			}
		}
	}
}

// next returns the index of the group to measure, or -1.
func (u *untilSure) next(j journal) int {
	best, left := -1, u.left(j)
	for i, s := range u.states {
		fits := !s.settled && s.rounds < compare.MaxAutoRounds && s.spent/time.Duration(max(s.rounds, 1)) <= left
		if (s.owed || fits) && (best < 0 || s.rounds < u.states[best].rounds) {
			best = i
		}
	}
	return best
}

// left brings the states up to date, and returns what remains of the budget.
func (u *untilSure) left(j journal) time.Duration {
	left := u.budget
	for i, group := range u.groups {
		var spent time.Duration
		for _, c := range group {
			spent += j.spent(c)
		}
		// Every entry in the journal adds to the time, so an equal one means that there is no new entry.
		if u.states[i] == nil || u.states[i].spent != spent {
			u.states[i] = u.stateOf(j, group)
			u.states[i].spent = spent
		}
		left -= spent
	}
	return max(left, 0)
}

func (u *untilSure) stateOf(j journal, group []*matrix.Cell) *groupState {
	s := &groupState{settled: true}
	for !slices.ContainsFunc(group, func(c *matrix.Cell) bool { return !j.isDone(step{cell: c, round: s.rounds + 1}) }) {
		s.rounds++
	}
	s.owed = s.rounds == 0 || slices.ContainsFunc(group, func(c *matrix.Cell) bool { return len(j.rounds(c)) > s.rounds })
	for _, c := range group[1:] {
		standing := matrix.Standing{Change: matrix.Change{Identity: c.ID, Metric: compare.DecidingMetric(j.row(c)), Verdict: matrix.VerdictUnsure}}
		if s.rounds > 0 {
			standing = compare.Stand(j.row(group[0]), j.row(c), u.comparisons, u.thresholdPct)
		}
		s.standings, s.settled = append(s.standings, standing), s.settled && standing.Settled
	}
	return s
}

// roundLength returns the most time for one side's load in a round, or 0 for no limit.
// That is its share of the budget, but long enough for its start and end to be a small part of it.
func roundLength(j journal, group []*matrix.Cell, share time.Duration) time.Duration {
	const perConnection, minRequests, latencies = 500 * time.Microsecond, 100, 20
	length := max(minRoundLength, share)
	for _, c := range group {
		// The start of a log is no sample of it.
		if c.ID.Think > 0 || c.Interval > 0 || c.Search != nil || c.Target != nil && c.Target.Replay != nil {
			return 0
		}
		length = max(length, product(perConnection, c.ID.Users()), time.Duration(latencies*j.row(c).MeanMS.Value*1e6))
		if c.ID.Rate > 0 {
			length = max(length, time.Duration(minRequests/c.ID.Rate*float64(time.Second)))
		}
	}
	return length
}

// standings returns where each comparison stands, and what remains of the budget.
func (u *untilSure) standings(j journal) (all []matrix.Standing, left time.Duration) {
	left = u.left(j)
	for _, s := range u.states {
		all = append(all, s.standings...)
	}
	return all, left
}

// shortfall counts the comparisons that have no verdict, and returns about how much
// longer those of them would take for which that can be told.
func (u *untilSure) shortfall(j journal) (open int, needed time.Duration) {
	u.left(j)
	for _, s := range u.states {
		rounds := s.rounds
		for _, standing := range s.standings {
			if !standing.Settled && standing.Verdict == matrix.VerdictUnsure {
				open, rounds = open+1, max(rounds, standing.RepeatsNeeded)
			}
		}
		needed = sum(needed, product(s.spent/time.Duration(max(s.rounds, 1)), rounds-s.rounds))
	}
	return open, needed
}
