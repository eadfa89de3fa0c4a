package tune

import (
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"benchmatrix/internal/limit"
	"benchmatrix/matrix"
)

// point is one reading, as the model sees it.
type point struct {
	Combination
	heat  int
	score float64
}

// pointsOf returns the readings that have a score. The best is at 0, and those far below it are drawn
// closer, since it matters little how bad a bad candidate is.
func pointsOf(heats []Heat) []point {
	const knee = 3
	var points []point
	best := math.Inf(-1)
	for i, heat := range heats {
		for side, reading := range heat.Readings {
			if reading.Known {
				points, best = append(points, point{heat.Sides[side], i, reading.Score}), max(best, reading.Score)
			}
		}
	}
	for i := range points {
		points[i].score = -knee * math.Log1p((best-points[i].score)/knee)
	}
	return points
}

// likeness returns for each two values of an axis how alike their effects are taken to be,
// from 0 to 1. Numbers are alike by their distance in order, and other values not at all.
func likeness(axis matrix.TunedAxis) [][]float64 {
	numbers, ordered := make([]float64, len(axis.Values)), true
	for i, value := range axis.Values {
		var err error
		numbers[i], err = strconv.ParseFloat(value, 64)
		ordered = ordered && err == nil
	}
	sorted := slices.Sorted(slices.Values(numbers))
	table := make([][]float64, len(numbers))
	for i := range table {
		table[i] = make([]float64, len(numbers))
		for j := 0; ordered && j < len(numbers); j++ {
			distance := 3.5 * math.Abs(float64(slices.Index(sorted, numbers[i])-slices.Index(sorted, numbers[j]))) / float64(len(numbers))
			// This is Matérn's kernel, with room for a value that behaves unlike its neighbours.
			table[i][j] = 0.7 * (1 + distance) * math.Exp(-distance)
		}
		table[i][i] = 1
	}
	return table
}

// parameters are standard deviations of the score.
type parameters struct {
	// effects has that of each axis's own effect, and interaction that of what they do together.
	effects     [limit.MaxTunedAxes]float64
	interaction float64
	// drift is shared by the sides of a heat, and noise is each reading's own.
	drift, noise float64
}

// model is a Gaussian process over the combinations.
type model struct {
	parameters
	likeness [][][]float64
	// reach is the share of the interactions that a change of each axis upsets.
	reach  [limit.MaxTunedAxes]float64
	points []point
	// factor has the rows of the Cholesky factor of the points' covariance, and
	// whitened their scores after it is divided out.
	factor   [][]float64
	whitened []float64
}

func newModel(p parameters, likeness [][][]float64, points []point) *model {
	m := &model{parameters: p, likeness: likeness}
	for axis := range likeness {
		m.reach[axis] = min(0.8, 1.5*p.effects[axis])
	}
	for _, point := range points {
		m.add(point)
	}
	return m
}

// covariance is that of two combinations' true scores. The sum holds the axes' own effects,
// and the product their interactions of every order. The level of all scores is left open.
func (m *model) covariance(a, b *Combination) float64 {
	const level = 1
	sum, product := 0.0, m.interaction*m.interaction
	for axis, table := range m.likeness {
		like := table[a[axis]][b[axis]]
		sum, product = sum+m.effects[axis]*m.effects[axis]*like, product*(1-m.reach[axis]*(1-like))
	}
	return level + sum + product
}

// project returns the covariances of c's score with the points, with the factor divided
// out. heat is that of a reading, or -1 for the true score.
func (m *model) project(c Combination, heat int) []float64 {
	projection := make([]float64, len(m.points), len(m.points)+1)
	for i := range m.points {
		covariance := m.covariance(&c, &m.points[i].Combination)
		if m.points[i].heat == heat {
			covariance += m.drift * m.drift
		}
		projection[i] = (covariance - floats.Dot(m.factor[i][:i], projection[:i])) / m.factor[i][i]
	}
	return projection
}

func (m *model) add(p point) {
	row := m.project(p.Combination, p.heat)
	own := m.covariance(&p.Combination, &p.Combination) + m.drift*m.drift - floats.Dot(row, row)
	// A poor combination is held back by something else, and says less of the good ones.
	misfit := 0.2 * max(0, -p.score-0.15)
	sd := math.Sqrt(max(own, 0) + m.noise*m.noise + misfit*misfit)
	m.whitened = append(m.whitened, (p.score-floats.Dot(row, m.whitened))/sd)
	m.points, m.factor = append(m.points, p), append(m.factor, append(row, sd))
}

// estimate is what the model knows of a combination's true score.
type estimate struct {
	Combination
	mean       float64
	projection []float64
}

func (m *model) estimate(c Combination) estimate {
	projection := m.project(c, -1)
	return estimate{c, floats.Dot(projection, m.whitened), projection}
}

// doubt returns the standard deviation of the difference between two true scores.
func (m *model) doubt(a, b estimate) float64 {
	prior := m.covariance(&a.Combination, &a.Combination) + m.covariance(&b.Combination, &b.Combination) - 2*m.covariance(&a.Combination, &b.Combination)
	explained := floats.Distance(a.projection, b.projection, 2)
	return math.Sqrt(max(prior-explained*explained, 1e-12))
}

func (m *model) logLikelihood() float64 {
	sum := -floats.Dot(m.whitened, m.whitened) / 2
	for i, row := range m.factor {
		sum -= math.Log(row[i])
	}
	return sum
}

// fit returns the parameters that explain the first heats best. Each fit starts from that
// of a quarter fewer heats, which keeps a long run cheap and gives a resumed one the same.
func (t *Tuner) fit(heats []Heat, likeness [][][]float64) parameters {
	start := parameters{interaction: 0.3, drift: 0.05, noise: 0.04}
	for axis := range likeness {
		start.effects[axis] = 0.1
	}
	if t.fitted == nil {
		t.fitted = map[int]parameters{}
	}
	p := start
	for n := 2; n <= len(heats); n += 1 + n/4 {
		if _, known := t.fitted[n]; !known {
			t.fitted[n] = improve(p, start, likeness, pointsOf(heats[:n]))
		}
		p = t.fitted[n]
	}
	return p
}

// improve moves one parameter after another for as long as that explains the points
// better. A log-normal prior around start keeps a few points from deciding too much.
func improve(p, start parameters, likeness [][][]float64, points []point) parameters {
	const priorSD, stepFactor, noiseStep, minNoise = 1.2, 1.8, 1.2, 0.003
	fields := func(p *parameters) []*float64 {
		all := []*float64{&p.noise, &p.drift, &p.interaction}
		for axis := range likeness {
			all = append(all, &p.effects[axis])
		}
		return all
	}
	posterior := func() float64 {
		sum, centres := newModel(p, likeness, points).logLikelihood(), fields(&start)
		for i, field := range fields(&p) {
			sum -= math.Pow(math.Log(*field / *centres[i])/priorSD, 2) / 2
		}
		return sum
	}
	best := posterior()
	for _, field := range fields(&p) {
		before, step := *field, stepFactor
		if field == &p.noise {
			step = noiseStep
		}
		for _, factor := range []float64{1 / step, step} {
			for {
				kept := *field
				*field *= factor
				now := posterior()
				if !(now > best) || p.noise < minNoise {
					*field = kept
					break
				}
				best = now
			}
			if *field != before {
				break
			}
		}
	}
	return p
}
