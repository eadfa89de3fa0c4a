package exec

import (
	"context"
	"errors"
	"slices"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/matrix"
)

const (
	longestAutoWarmup = 30 * time.Second
	// Apache's prefork adds workers once a second, and at first only one or two.
	warmupWindow  = time.Second
	steadyWindows = 3
	steadyRise    = 1.05
)

var errSteady = errors.New("throughput is steady")

// warmUp sends the trial's own kind of load, and keeps none of its figures.
func (r *runner) warmUp(ctx context.Context, t *trial) error {
	if t.cell.Warmup == 0 && !t.cell.AutoWarmup {
		return nil
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	job := t.job
	job.Requests, job.Duration, job.Deadline, job.Interval = 0, t.cell.Warmup, 0, 0
	var watch load.Watch
	if t.cell.AutoWarmup {
		job.Duration, job.Interval = longestAutoWarmup, warmupWindow
		server := r.observer.Watch(ctx, t.place)
		defer server.Stop()
		var counts, pool []int64
		watch.Window = func(window load.Window) {
			usage := server.Latest()
			counts, pool = append(counts, window.Sent()), append(pool, usage.Workers.N+usage.Threads.N)
			if isSteady(counts) && !isGrowing(pool) {
				stop(errSteady)
			}
		}
	}
	watch.Progress = r.meter.watch(matrix.PhaseWarmingUp, t.label, &job)
	delivery, err := r.sender.Send(ctx, job, watch)
	if errors.Is(context.Cause(ctx), errSteady) {
		return nil
	}
	if err == nil && t.cell.AutoWarmup && delivery.Sample.Stop == "" {
		r.warn(`Throughput was still rising at the end of a warm-up. Give warmup a longer time in place of "auto".`)
	}
	return err
}

// isSteady reports whether the last windows have beaten none of those before them.
// It looks at rises only, so that noise cannot keep a warm-up going.
func isSteady(counts []int64) bool {
	earlier := len(counts) - (steadyWindows - 1)
	if earlier < 1 {
		return false
	}
	best := slices.Max(counts[:earlier])
	return best > 0 && float64(slices.Max(counts[earlier:])) <= steadyRise*float64(best)+1
}

// isGrowing reports whether a server has added workers in the last windows. A
// pool that adds two to its fifty hardly shows in the throughput, but will go on.
func isGrowing(pool []int64) bool {
	earlier := max(len(pool)-(steadyWindows-1), 1)
	return slices.Max(pool) > slices.Max(pool[:earlier])
}
