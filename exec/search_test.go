package exec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"benchmatrix/internal/measure"
	"benchmatrix/matrix"
)

// searchFor runs a search in which holds plays the server.
func searchFor(t *testing.T, column string, from, to float64, holds func(value float64) bool) (*measure.Measurement, []measure.Probe) {
	t.Helper()
	c := &matrix.Cell{Search: &matrix.Search{Column: column, From: from, To: to}}
	s := newBisection(c)
	for value, more := s.next(); more; value, more = s.next() {
		if value < from || value > to || s.integer && value != math.Round(value) || len(s.probes) > 2*maxProbes {
			t.Fatalf("probe %d is at %v, in a search of %s from %v to %v", len(s.probes)+1, value, column, from, to)
		}
		s.probes = append(s.probes, measure.Probe{Value: value, Held: holds(value)})
	}
	answer := s.answer(c)
	if answer.Capacity != nil && s.timesHeld(*answer.Capacity) < 2 {
		t.Fatalf("the answer %v is not confirmed", *answer.Capacity)
	}
	return answer, s.probes
}

func TestSearchFindsAKnownThreshold(t *testing.T) {
	for _, column := range []string{"concurrency", "rate"} {
		for threshold := 1.0; threshold < 10_000; threshold = math.Ceil(threshold * 1.013) {
			answer, probes := searchFor(t, column, 1, 10_000, func(value float64) bool { return value <= threshold })
			if got := *answer.Capacity; got > threshold || got*precision < threshold || len(probes) > 12 {
				t.Errorf("%s up to %v: found %v in %d probes", column, threshold, got, len(probes))
			}
		}
	}
}

func TestSearchSaysWhenTheAnswerIsOutOfRange(t *testing.T) {
	answer, probes := searchFor(t, "concurrency", 10, 1000, func(float64) bool { return false })
	if !answer.Failed || answer.Capacity != nil || answer.Findings[0].Cause != matrix.CauseGoalMissed || len(probes) != 1 {
		t.Errorf("a goal that never holds gave %+v in %d probes", answer, len(probes))
	}
	for _, from := range []float64{10, 999, 1000} {
		answer, _ = searchFor(t, "concurrency", from, 1000, func(float64) bool { return true })
		if *answer.Capacity != 1000 || !answer.LowerBound {
			t.Errorf("from %v, a goal that always holds gave %v: %v", from, *answer.Capacity, answer.Findings)
		}
	}
}

func TestSearchSurvivesOneWrongProbe(t *testing.T) {
	for threshold := 50.0; threshold < 9000; threshold *= 1.07 {
		// The first probe is at from, where a failure is the answer.
		for wrong := 2; wrong <= 12; wrong++ {
			n := 0
			answer, _ := searchFor(t, "concurrency", 10, 10_000, func(value float64) bool {
				n++
				return (value <= threshold) != (n == wrong)
			})
			if answer.Capacity == nil {
				t.Errorf("up to %.0f with probe %d wrong: found nothing", threshold, wrong)
			} else if got := *answer.Capacity; got > threshold || got < 0.8*threshold {
				t.Errorf("up to %.0f with probe %d wrong: found %v", threshold, wrong, got)
			}
		}
	}
}

func TestSearchUnderNoise(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var misses []float64
	for range 1000 {
		threshold := 50 * math.Pow(100, random.Float64())
		answer, _ := searchFor(t, "rate", 10, 10_000, func(value float64) bool {
			return value <= threshold*(1+0.03*random.NormFloat64())
		})
		misses = append(misses, math.Abs(*answer.Capacity/threshold-1))
	}
	slices.Sort(misses)
	if median, worst := misses[500], misses[999]; median > 0.05 || worst > 0.2 {
		t.Errorf("with 3%% of noise, the median answer is off by %.3f and the worst by %.3f", median, worst)
	}
}
