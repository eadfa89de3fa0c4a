package compare

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/mathext"

	"benchmatrix/internal/xslices"
)

const (
	// minVariance replaces that of tied values: figures are rounded, so 0 is never true.
	minVariance = 0.002 * 0.002
	// tableWeight is how many degrees of freedom a cell borrows from the others.
	tableWeight = 4
	// medianPenalty is the variance of a median over that of a mean.
	medianPenalty = math.Pi / 2
	// madToSD turns a median absolute deviation into a standard deviation.
	madToSD = 1.4826
)

// variance is an estimated variance with its degrees of freedom.
type variance struct{ value, df float64 }

func varianceOf(values []float64) variance {
	if len(values) < 2 {
		return variance{}
	}
	centre, squares := mean(values), 0.0
	for _, value := range values {
		squares += (value - centre) * (value - centre)
	}
	df := float64(len(values) - 1)
	return variance{squares / df, df}
}

// pooled joins two estimates of the same variance.
func (v variance) pooled(other variance) variance {
	df := v.df + other.df
	if df == 0 {
		return variance{}
	}
	return variance{(v.value*v.df + other.value*other.df) / df, df}
}

// plus is the variance of a sum, with Satterthwaite's degrees of freedom.
func (v variance) plus(other variance) variance {
	if v.value == 0 || other.value == 0 {
		return variance{v.value + other.value, v.df + other.df}
	}
	sum := v.value + other.value
	return variance{sum, sum * sum / (v.value*v.value/v.df + other.value*other.value/other.df)}
}

func (v variance) times(factor float64) variance { return variance{v.value * factor, v.df} }

func (v variance) sd() float64 { return math.Sqrt(v.value) }

// margin is the one-sided margin of error: the distance that an estimate with this
// variance exceeds with probability p.
func (v variance) margin(p float64) float64 { return studentQuantile(p, v.df) * v.sd() }

// assumed is a variance that is taken as known.
func assumed(value float64) variance { return variance{value, math.Inf(1)} }

// moderate shrinks each cell's variance toward that of the others. From a few
// repeats some cells look quiet by chance, and those would be the false alarms.
func moderate(cells []variance) {
	var table variance
	for _, v := range cells {
		table = table.pooled(v)
	}
	for i, own := range cells {
		if df := table.df - own.df; df > 0 {
			cells[i] = own.pooled(variance{(table.value*table.df - own.value*own.df) / df, min(df, tableWeight)})
		}
		cells[i].value = max(cells[i].value, minVariance)
	}
}

// quantiles caches studentQuantile, which iterates and is asked for few distinct values.
var quantiles sync.Map

// studentQuantile returns the t that is exceeded with probability p.
func studentQuantile(p, df float64) float64 {
	const nearlyNormal = 200
	key := [2]float64{p, max(1, math.Floor(min(df, nearlyNormal)+1e-9))}
	if t, known := quantiles.Load(key); known {
		return t.(float64)
	}
	x := mathext.InvRegIncBeta(key[1]/2, 0.5, 2*p)
	t := math.Sqrt(key[1] * (1 - x) / x)
	quantiles.Store(key, t)
	return t
}

func mean(values []float64) float64 {
	var sum float64
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

func median(values []float64) float64 {
	sorted := slices.Clone(values)
	slices.Sort(sorted)
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// commonShift is the largest change that more than half of the cells reach.
func commonShift(shifts []float64) float64 {
	sorted := slices.Sorted(slices.Values(shifts))
	return max(sorted[(len(sorted)-1)/2], min(sorted[len(sorted)/2], 0))
}

// robustSD is the standard deviation around 0, estimated so that outliers do not count.
func robustSD(values []float64) float64 { return madToSD * median(xslices.Map(values, math.Abs)) }

// stepNoise is the standard deviation of a series, estimated so that a change of level does not count.
func stepNoise(values []float64) float64 {
	return robustSD(differences(values[1:], values)) / math.Sqrt2
}

// correlation is Pearson's r.
func correlation(x, y []float64) float64 {
	meanX, meanY, covariance := mean(x), mean(y), 0.0
	for i := range x {
		covariance += (x[i] - meanX) * (y[i] - meanY) / float64(len(x)-1)
	}
	return covariance / (varianceOf(x).sd() * varianceOf(y).sd())
}

func withoutGaps(values []float64) []float64 {
	return slices.DeleteFunc(slices.Clone(values), math.IsNaN)
}

// MedianOf is the median of the values that are not NaN, or NaN if there are none.
func MedianOf(values []float64) float64 {
	if present := withoutGaps(values); len(present) > 0 {
		return median(present)
	}
	return math.NaN()
}

func differences(values, less []float64) []float64 {
	result := make([]float64, len(values))
	for i := range values {
		result[i] = values[i] - less[i]
	}
	return result
}

// partition returns the items that match, and the others.
func partition[T any](items []T, matches func(T) bool) (matching, others []T) {
	for _, item := range items {
		if matches(item) {
			matching = append(matching, item)
		} else {
			others = append(others, item)
		}
	}
	return matching, others
}

func countFunc[T any](items []T, counts func(T) bool) int {
	n := 0
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}
