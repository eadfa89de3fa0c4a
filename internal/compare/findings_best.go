package compare

import (
	"cmp"
	"math"
	"slices"

	"benchmatrix/internal/group"
	"benchmatrix/internal/xslices"
	"benchmatrix/matrix"
)

const (
	// leadAlpha is the chance that noise alone passes for a lead in one direction.
	leadAlpha = 0.01
	// minScatterDF is the fewest degrees of freedom from which a table's scatter counts as its noise.
	minScatterDF = 8
)

// Ranking says which combination of an ordinary matrix's axes was best.
type Ranking struct {
	Matrix string
	Metric matrix.Metric
	// Combinations counts those that were measured, and Failed those of them with a failed cell.
	Combinations, Failed int
	// Best is nil if all have a failed cell.
	Best *Combination
	// OverFirst is nil if the first combination is the best or has no figure.
	// OverRunnerUp is nil if there is none, or it is the first.
	OverFirst, OverRunnerUp *Lead
	// BestIsFirst and FirstFailed are about the table's first combination.
	BestIsFirst, FirstFailed bool
	// Bounds counts the other combinations that may be better than their figures.
	Bounds int
	Noise  NoiseSource
	// df is the degrees of freedom of the table's noise.
	df float64
}

// NoiseSource is where a ranking's measure of the noise comes from.
type NoiseSource int

// The sources.
const (
	// NoiseUnknown is that of a small table with one repeat.
	NoiseUnknown NoiseSource = iota
	NoiseFromRepeats
	// NoiseFromScatter is what the axes' own effects leave unexplained.
	NoiseFromScatter
	// NoiseLeftToComparison is for cells whose number of rounds depended on their figures.
	NoiseLeftToComparison
)

// Combination is one value of each axis.
type Combination struct {
	// Rows are its cells among those that all combinations share, and Value their geometric mean.
	Rows  []*matrix.Row
	Value float64
	// LowerBound says that the server may be better than Value.
	LowerBound bool

	// score is the logarithm of Value, and rounds has that of each round. Higher is better.
	score  float64
	rounds []float64
	// noise is the variance of score.
	noise variance
}

// Lead is the change from a rival to the best combination.
type Lead struct {
	Rival *Combination
	Pct   float64
	// Clear says that neither noise nor a lower bound explains it.
	Clear bool
}

// Rankings has one for each matrix with two or more measured combinations that share a cell.
func Rankings(rows []matrix.Row) []Ranking {
	var withAxes []*matrix.Row
	for i := range rows {
		if len(rows[i].Axes) > 0 {
			withAxes = append(withAxes, &rows[i])
		}
	}
	var rankings []Ranking
	for _, ofMatrix := range group.By(withAxes, func(row *matrix.Row) string { return row.Matrix }) {
		if ranking, ok := rank(ofMatrix); ok {
			rankings = append(rankings, ranking)
		}
	}
	return rankings
}

func combinationKey(row *matrix.Row) string { return matrix.Identity{Axes: row.Axes}.Key() }

func rank(rows []*matrix.Row) (_ Ranking, ok bool) {
	r := Ranking{Matrix: rows[0].Matrix}
	var contenders [][]*matrix.Row
	for i, cells := range group.By(rows, combinationKey) {
		if slices.ContainsFunc(cells, func(row *matrix.Row) bool { return row.Status == matrix.StatusFailed }) {
			r.Failed, r.FirstFailed = r.Failed+1, r.FirstFailed || i == 0
		} else if cells = slices.DeleteFunc(cells, func(row *matrix.Row) bool { return !isRankable(row) }); len(cells) > 0 {
			contenders = append(contenders, cells)
		}
	}
	if r.Combinations = r.Failed + len(contenders); r.Combinations < 2 || len(contenders) == 0 {
		return r, r.Combinations >= 2
	}
	if contenders = sharedCells(contenders); len(contenders[0]) == 0 {
		return r, false
	}
	r.Metric = rankingMetric(contenders[0][0])
	m := specOf(r.Metric)
	ranked := xslices.Map(contenders, m.combination)
	r.Noise, r.df = setNoise(ranked, m)
	first := ranked[0]
	if combinationKey(first.Rows[0]) != combinationKey(rows[0]) {
		first = nil
	}
	takeBest := func() *Combination {
		best := slices.MaxFunc(ranked, func(a, b *Combination) int { return cmp.Compare(a.score, b.score) })
		ranked = slices.DeleteFunc(ranked, func(c *Combination) bool { return c == best })
		return best
	}
	r.Best = takeBest()
	r.BestIsFirst, r.Bounds = r.Best == first, countFunc(ranked, func(c *Combination) bool { return c.LowerBound })
	if first != nil && !r.BestIsFirst {
		// Any of the others could have come out on top by chance.
		r.OverFirst = r.lead(first, leadAlpha/float64(len(ranked)))
	}
	if len(ranked) > 0 {
		// The gap between the top two needs no such allowance: it shrinks as their number grows.
		if runnerUp := takeBest(); runnerUp != first {
			r.OverRunnerUp = r.lead(runnerUp, leadAlpha)
		}
	}
	return r, true
}

// rankingMetric also knows a search from a table that has no capacity_runs.
func rankingMetric(row *matrix.Row) matrix.Metric {
	if row.Capacity.Known {
		return matrix.MetricCapacity
	}
	return DecidingMetric(row)
}

func isRankable(row *matrix.Row) bool {
	figure, _ := specOf(rankingMetric(row)).read(row)
	return StatusOf(row) == matrix.StatusOK && len(figure.logs) > 0
}

// sharedCells keeps the cells that every combination has, and of those the ones with the first one's metric.
func sharedCells(combinations [][]*matrix.Row) [][]*matrix.Row {
	type load struct {
		key    string
		metric matrix.Metric
	}
	loads, counts := map[*matrix.Row]load{}, map[load]int{}
	for _, row := range slices.Concat(combinations...) {
		loads[row] = load{loadKey(row.Identity), rankingMetric(row)}
		counts[loads[row]]++
	}
	var metric matrix.Metric
	return xslices.Map(combinations, func(cells []*matrix.Row) []*matrix.Row {
		return slices.DeleteFunc(cells, func(row *matrix.Row) bool {
			if counts[loads[row]] < len(combinations) {
				return true
			}
			metric = cmp.Or(metric, loads[row].metric)
			return loads[row].metric != metric
		})
	})
}

// combination averages the cells within each round, since their noise need not be independent.
func (m metricSpec) combination(rows []*matrix.Row) *Combination {
	c, weight := &Combination{Rows: rows}, 1/float64(len(rows))
	sign := 1.0
	if !m.HigherIsBetter() {
		sign = -1
	}
	for i, row := range rows {
		figure, _ := m.read(row)
		if i == 0 {
			c.rounds = make([]float64, len(figure.logs))
		}
		c.rounds = c.rounds[:min(len(c.rounds), len(figure.logs))]
		for round := range c.rounds {
			c.rounds[round] += sign * weight * figure.logs[round]
		}
		c.score += sign * weight * math.Log(figure.value)
		c.LowerBound = c.LowerBound || figure.lowerBound
	}
	c.Value = math.Exp(sign * c.score)
	return c
}

// setNoise gives each combination its noise, where the table shows that.
func setNoise(all []*Combination, m metricSpec) (_ NoiseSource, df float64) {
	if slices.ContainsFunc(all, func(c *Combination) bool {
		return slices.ContainsFunc(c.Rows, func(row *matrix.Row) bool { return row.Instance != "" || row.ConfirmRepeats.Value > 0 })
	}) {
		return NoiseLeftToComparison, 0
	}
	if !slices.ContainsFunc(all, func(c *Combination) bool { return len(c.rounds) < 2 }) {
		noise := xslices.Map(all, func(c *Combination) variance { return varianceOf(c.rounds) })
		moderate(noise)
		for i, c := range all {
			c.noise = noise[i].times(1 / float64(len(c.rounds)))
			df += float64(len(c.rounds) - 1)
		}
		return NoiseFromRepeats, df
	}
	noise := scatter(all)
	if noise.df < minScatterDF {
		return NoiseUnknown, 0
	}
	// One round measures the combinations in turn, so a slow drift passes for the effect of an axis.
	noise.value += m.drift * m.drift
	for _, c := range all {
		c.noise = noise
	}
	return NoiseFromScatter, noise.df
}

// scatter is the variance that remains when each axis's own effect is taken out. Interactions
// count as noise, which errs on the safe side.
func scatter(all []*Combination) variance {
	residuals, df := xslices.Map(all, func(c *Combination) float64 { return c.score }), float64(len(all)-1)
	for _, axis := range all[0].Rows[0].Axes {
		sums, counts := map[string]float64{}, map[string]float64{}
		values := xslices.Map(all, func(c *Combination) string { return c.Rows[0].Axis(axis.Name) })
		for i, value := range values {
			sums[value] += residuals[i]
			counts[value]++
		}
		for i, value := range values {
			residuals[i] -= sums[value] / counts[value]
		}
		df -= float64(len(counts) - 1)
	}
	if df <= 0 {
		return variance{}
	}
	return variance{varianceOf(residuals).value * float64(len(all)-1) / df, df}
}

func (r *Ranking) lead(rival *Combination, alpha float64) *Lead {
	best := r.Best
	lead := &Lead{Rival: rival, Pct: hundredths(100 * (best.Value/rival.Value - 1)).Value}
	if rival.LowerBound || r.Noise != NoiseFromRepeats && r.Noise != NoiseFromScatter {
		return lead
	}
	// The two estimates of the noise borrow from the same table, and have no more to go by than that.
	noise := best.noise.plus(rival.noise)
	noise.df = min(noise.df, r.df)
	lead.Clear = min(best.score-rival.score, mean(best.rounds)-mean(rival.rounds)) > noise.margin(alpha)
	return lead
}
