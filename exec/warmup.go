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
	maxAutoWarmup = 30 * time.Second
	// Apache's prefork adds workers once a second, and at first only one or two.
	warmupWindow  = time.Second
	steadyWindows = 3
	steadyRise    = 1.05
)

var errSteady = errors.New("throughput is steady")

// warmupJob is the longest warm-up that may come before a cell's job.
func warmupJob(c *matrix.Cell, job load.Job) load.Job {
	job.Requests, job.Duration, job.Deadline, job.Interval = 0, c.Warmup, 0, 0
	if c.AutoWarmup {
		job.Duration, job.Interval = maxAutoWarmup, warmupWindow
	}
	return job
}

// warmUp sends the attempt's own kind of load, and keeps none of its figures.
func (m *measurer) warmUp(ctx context.Context, a *attempt) error {
	if a.cell.Warmup == 0 && !a.cell.AutoWarmup {
		return nil
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	job := warmupJob(a.cell, a.job)
	var watch load.Watch
	if a.cell.AutoWarmup {
		server := m.observer.Watch(ctx, a.place, a.stack.backends()...)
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
	watch.Progress = m.progress.watch(matrix.PhaseWarmingUp, a.label, &job)
	result, err := m.sender.Send(ctx, job, watch)
	if errors.Is(context.Cause(ctx), errSteady) {
		return nil
	}
	if err == nil && a.cell.AutoWarmup && result.Sample.Stop == "" {
		m.warn(`Throughput was still rising at the end of a warm-up. Give warmup a longer time in place of "auto".`)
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
