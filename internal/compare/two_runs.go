package compare

import (
	"math"

	"benchmatrix/internal/group"
	"benchmatrix/internal/xslices"
)

// One-sided error rates for rps. That of the cells is for all of them together.
const (
	cellsAlpha = 0.015
	tableAlpha = 0.02
	driftAlpha = 0.01
)

// minPeers is the number of cells whose median can tell drift from one cell's change.
const minPeers = 4

// batch is cells that were measured in the same rounds, and so share their drift.
type batch struct {
	cells []*contrast
	// noise is the variance of one repeat of each cell, less what the round shares.
	noise []variance
	// rounds is the variance between rounds, of both runs together.
	rounds variance
}

// separateRuns is the rule for two runs, which allows for drift between them.
func separateRuns(cells []*contrast, m metricSpec) []tableChange {
	markTimers(cells, m)
	return boundTwoRuns(cells, m)
}

// boundTwoRuns is separateRuns for cells whose timers are marked.
func boundTwoRuns(cells []*contrast, m metricSpec) []tableChange {
	if cells = repeated(cells); len(cells) == 0 {
		return nil
	}
	alpha := m.alphaShare * cellsAlpha / float64(len(cells))
	timers, others := partition(cells, (*contrast).isTimer)
	boundTimers(timers, alpha)
	var rounds variance
	betweenRuns := assumed(2 * m.drift * m.drift)
	for _, b := range batchesOf(others) {
		// Repeats minutes apart say little about runs hours apart, so the
		// variance between rounds is not divided by their number.
		b.bound(alpha, b.rounds.plus(betweenRuns).margin(m.alphaShare*driftAlpha))
		rounds.value += b.rounds.value * float64(len(b.cells)) / float64(len(others))
		rounds.df = max(rounds.df, b.rounds.df)
	}
	if len(cells) < 2 {
		return nil
	}
	shifts := xslices.Map(cells, (*contrast).shift)
	shift := commonShift(shifts)
	return []tableChange{{cells: cells, shifts: shifts, shift: shift, bounds: around(shift, rounds.plus(betweenRuns).margin(m.alphaShare*tableAlpha))}}
}

func batchesOf(cells []*contrast) []batch {
	type schedule struct {
		oldMatrix, newMatrix string
		oldRounds, newRounds int
	}
	groups := group.By(cells, func(c *contrast) schedule {
		return schedule{c.before.Matrix, c.after.Matrix, len(c.old.logs), len(c.now.logs)}
	})
	batches := make([]batch, len(groups))
	noise := make([]variance, 0, len(cells))
	for i, group := range groups {
		oldNoise, oldRounds := splitRounds(xslices.Map(group, func(c *contrast) []float64 { return c.old.logs }))
		newNoise, newRounds := splitRounds(xslices.Map(group, func(c *contrast) []float64 { return c.now.logs }))
		for j := range group {
			noise = append(noise, oldNoise[j].pooled(newNoise[j]))
		}
		batches[i] = batch{group, noise[len(noise)-len(group):], oldRounds.plus(newRounds)}
	}
	moderate(noise)
	return batches
}

// splitRounds splits the variance of cells with equally many repeats into each cell's own
// and that of the rounds.
func splitRounds(cells [][]float64) (own []variance, rounds variance) {
	count := float64(len(cells))
	means := make([]float64, len(cells[0]))
	for _, logs := range cells {
		for round, value := range logs {
			means[round] += value / count
		}
	}
	return xslices.Map(cells, func(logs []float64) variance {
		if len(cells) < minPeers {
			return varianceOf(logs)
		}
		return varianceOf(differences(logs, means)).times(count / (count - 1))
	}), varianceOf(means)
}

// bound sets the interval of each cell.
func (b batch) bound(alpha, driftMargin float64) {
	shifts := xslices.Map(b.cells, (*contrast).shift)
	errorVars := make([]variance, len(b.cells))
	for i, c := range b.cells {
		errorVars[i] = b.noise[i].times(1/float64(len(c.old.logs)) + 1/float64(len(c.now.logs)))
	}
	peers := peersOf(shifts, errorVars)
	for i, c := range b.cells {
		c.noise = errorVars[i].margin(alpha)
		c.bounds = new(around(shifts[i], math.Hypot(c.noise, driftMargin)).intersect(peers.bound(shifts[i], errorVars[i], alpha)))
	}
}

// peers is what the cells of one run say about its drift.
type peers struct {
	enough bool
	// shift is their median change, and uncertainty the variance of that.
	shift, uncertainty float64
	// excess is how much more they vary than their repeats explain, at least 1.
	excess float64
}

func peersOf(shifts []float64, errorVars []variance) peers {
	if len(shifts) < minPeers {
		return peers{}
	}
	p := peers{enough: true, shift: median(shifts)}
	scores, count := make([]float64, len(shifts)), float64(len(shifts))
	for i, shift := range shifts {
		scores[i] = (shift - p.shift) / errorVars[i].sd()
		p.uncertainty += medianPenalty * errorVars[i].value / (count * count)
	}
	p.excess = max(1, robustSD(scores))
	return p
}

// bound returns a cell's interval, whether the common shift is drift or a real change. A
// cell must also lie further from 0 than the table does: where most cells have changed,
// the rest stand out without having moved.
func (p peers) bound(shift float64, err variance, alpha float64) interval {
	if !p.enough {
		return around(shift, math.Inf(1))
	}
	err.value = (err.value + p.uncertainty) * p.excess * p.excess
	margin := err.margin(alpha)
	return around(shift, margin).hull(around(shift-p.shift, margin)).hull(around(shift, math.Abs(p.shift)+err.sd()))
}
