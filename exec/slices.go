package exec

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

const (
	// minSlice is short against the changes in a machine's speed, so both sides meet the same.
	minSlice = 20 * time.Millisecond
	// Each connection adds a millisecond up to this length, as many take longer to get going again.
	manyConnectionsSlice = 40 * time.Millisecond
	// A slice lasts for this many latencies, so that its start and its drain are a small part of it.
	latenciesPerSlice = 20
	// requestsPerSlice is the least that a rate must start in one.
	requestsPerSlice = 20
)

// slicer is one side's job, which runs only between two calls of next.
type slicer struct {
	*attempt
	next  func() (load.SoFar, bool)
	soFar load.SoFar
	// length is that of the coming slice.
	length time.Duration
	ended  bool
}

// sendSliced alternates between the sides' jobs in short slices. The order is drawn anew
// for each pass, so that nothing which recurs on the machine can favour one side.
func (m *measurer) sendSliced(ctx context.Context, attempts []*attempt) error {
	outer := ctx // A watch outlives this function's context.
	ctx, fail := context.WithCancelCause(ctx)
	slicers := make([]*slicer, len(attempts))
	for i, a := range attempts {
		s := &slicer{attempt: a}
		var stop func()
		a.watch.Pause()
		s.next, stop = iter.Pull(func(yield func(load.SoFar) bool) {
			var err error
			a.result, err = m.sender.Send(ctx, a.job, load.Watch{Started: m.started(outer, a), Slice: func(soFar load.SoFar) time.Duration {
				a.watch.Pause()
				yield(soFar)
				a.watch.Resume()
				return s.length
			}})
			if a.watch.Pause(); err != nil {
				fail(err)
			}
		})
		defer stop()
		slicers[i] = s
	}
	// This comes before the calls of stop, so that they end the jobs that are left.
	defer fail(nil)

	var told time.Time
	for running := slices.Clone(slicers); len(running) > 0 && ctx.Err() == nil; {
		if time.Since(told) >= pollInterval {
			told = time.Now()
			m.progress.tell(matrix.PhaseMeasuring, "", running[0].fraction(), 0)
		}
		length := sliceLength(slicers)
		rand.Shuffle(len(running), func(i, j int) { running[i], running[j] = running[j], running[i] })
		for _, s := range running {
			s.length = length
			soFar, more := s.next()
			if s.ended = !more; more {
				s.soFar = soFar
			}
		}
		running = slices.DeleteFunc(running, func(s *slicer) bool { return s.ended })
	}
	return context.Cause(ctx)
}

// sliceLength is the same for all sides, and suits the slowest.
func sliceLength(slicers []*slicer) time.Duration {
	if asked := slicers[0].cell.Slice; asked > 0 {
		return asked
	}
	length := minSlice
	for _, s := range slicers {
		length = max(length, latenciesPerSlice*s.soFar.Mean, s.soFar.Max, min(time.Duration(s.job.Users())*time.Millisecond, manyConnectionsSlice))
		if rate := s.job.Rate; rate > 0 {
			length = max(length, time.Duration(requestsPerSlice/rate*float64(time.Second)))
		}
	}
	return length
}

func (s *slicer) fraction() float64 { return fractionDone(&s.job, s.soFar.Finished, s.soFar.Elapsed) }
