package importer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// merge makes a cell's outcome of its repeats. A figure that one of them lacks stays empty.
func merge(repeats []*run) matrix.Outcome {
	o := matrix.Outcome{Status: matrix.StatusOK}
	var notes []string
	if measured := slices.DeleteFunc(slices.Clone(repeats), func(r *run) bool { return r.aborted }); len(measured) > 0 {
		addCounts(&o, measured)
		notes = slices.Concat(setStatus(&o, measured), addTimes(&o, measured))
	}
	if slices.ContainsFunc(repeats, func(r *run) bool { return r.failed }) {
		o.Status = matrix.StatusFailed
	}
	type figures struct {
		rps       float64
		ok        count
		mean, max figure
	}
	if len(group.By(repeats, func(r *run) figures { return figures{r.rps, r.ok, r.mean, r.max} })) < len(repeats) && o.Status == matrix.StatusOK {
		notes = append(notes, "Some repeats have the same figures, and may be copies of one run.")
	}
	o.Note = strings.Join(append(notes, notesOf(repeats)...), " ")
	return o
}

func sum[T int64 | float64](runs []*run, of func(*run) matrix.Measured[T]) matrix.Measured[T] {
	var total T
	for _, r := range runs {
		if !of(r).Known {
			return matrix.Measured[T]{}
		}
		total += of(r).Value
	}
	return matrix.Known(total)
}

func addCounts(o *matrix.Outcome, runs []*run) {
	o.Repeats = matrix.Known(int64(len(runs)))
	o.OK = sum(runs, func(r *run) count { return r.ok })
	o.BadStatus = sum(runs, func(r *run) count { return r.badStatus })
	o.Timeouts = sum(runs, func(r *run) count { return r.timeouts })
	o.ConnErrors = sum(runs, func(r *run) count { return r.connErrors })
	o.Bytes = sum(runs, func(r *run) count { return r.bytes })
	o.ElapsedS = sum(runs, func(r *run) figure { return r.elapsed })
	if o.OK.Known && o.ConnErrors.Known {
		o.Sent = matrix.Known(o.OK.Value + o.BadStatus.Value + o.Timeouts.Value + o.ConnErrors.Value)
	}
	var good, span float64
	for _, r := range runs {
		o.RPSRuns = append(o.RPSRuns, r.rps)
		good, span = good+r.rps*r.span, span+r.span
	}
	if o.RPS = matrix.Known(runs[0].rps); len(runs) > 1 && span > 0 {
		o.RPS.Value = good / span
	}
	if o.Bytes.Known && span > 0 {
		o.MBPerS = matrix.Known(float64(o.Bytes.Value) / span / 1e6)
	}
}

func setStatus(o *matrix.Outcome, runs []*run) (notes []string) {
	var badStatus, timeouts, connErrors int64
	for _, r := range runs {
		badStatus, timeouts, connErrors = badStatus+r.badStatus.Value, timeouts+r.timeouts.Value, connErrors+r.connErrors.Value
	}
	var errors []string
	add := func(n int64, noun string) {
		if n > 0 {
			errors = append(errors, human.Plural(n, noun))
		}
	}
	add(badStatus, "error page")
	add(timeouts, "timeout")
	add(connErrors, "connection error")
	if badStatus > 0 {
		o.Causes = []matrix.Cause{matrix.CauseErrorResponses}
	}
	switch {
	case len(errors) > 0:
		o.Status = matrix.StatusFailed
		return []string{strings.Join(errors, ", ") + "."}
	case slices.Contains(o.RPSRuns, 0):
		o.Status = matrix.StatusFailed
		return []string{"A run got no reply."}
	}
	return nil
}

// addTimes merges the latencies. It leaves out runs with no good reply, whose times are those of errors.
func addTimes(o *matrix.Outcome, all []*run) (notes []string) {
	runs := slices.DeleteFunc(slices.Clone(all), func(r *run) bool { return r.rps == 0 })
	if len(runs) == 0 {
		return nil
	}
	o.MeanMS = mean(runs, func(r *run) figure { return r.mean })
	o.ConnectMS = mean(runs, func(r *run) figure { return r.connect })
	o.WaitMS = mean(runs, func(r *run) figure { return r.wait })
	o.MinMS, _ = bounds(runs, func(r *run) figure { return r.min })
	_, o.MaxMS = bounds(runs, func(r *run) figure { return r.max })
	o.SDMS = mean(runs, func(r *run) figure {
		offset := r.mean.Value - o.MeanMS.Value
		return figure{Value: r.sd.Value*r.sd.Value + offset*offset, Known: r.sd.Known && o.MeanMS.Known}
	})
	o.SDMS.Value = math.Sqrt(o.SDMS.Value)
	if addPercentiles(o, runs) {
		notes = append(notes, "Percentiles that differ between the repeats cannot be merged: p50_ms_runs and p99_ms_runs have each.")
	}
	if o.MeanMS.Known && slices.ContainsFunc(runs, func(r *run) bool { return r.badStatus.Value > 0 }) {
		notes = append(notes, "The times include those of error pages.")
	}
	return notes
}

// addPercentiles sets the percentiles on which all repeats agree, and reports whether
// any differ. A percentile of all requests cannot be computed from those of the repeats.
func addPercentiles(o *matrix.Outcome, runs []*run) (differ bool) {
	for percent, column := range map[float64]*figure{50: &o.P50MS, 90: &o.P90MS, 95: &o.P95MS, 99: &o.P99MS, 99.9: &o.P999MS} {
		low, high := bounds(runs, func(r *run) figure {
			value, known := r.percentiles[percent]
			return figure{Value: value, Known: known}
		})
		if low == high {
			*column = low
		} else {
			differ = true
		}
	}
	for _, r := range runs {
		if value, known := r.percentiles[50]; known {
			o.P50MSRuns = append(o.P50MSRuns, value)
		}
		if value, known := r.percentiles[99]; known {
			o.P99MSRuns = append(o.P99MSRuns, value)
		}
	}
	return differ
}

func mean(runs []*run, of func(*run) figure) figure {
	total := sum(runs, func(r *run) figure { return figure{Value: of(r).Value * float64(r.timed), Known: of(r).Known} })
	if total.Known {
		total.Value /= float64(sum(runs, func(r *run) count { return matrix.Known(r.timed) }).Value)
	}
	return total
}

func bounds(runs []*run, of func(*run) figure) (low, high figure) {
	if !sum(runs, of).Known {
		return figure{}, figure{}
	}
	order := func(a, b *run) int { return cmp.Compare(of(a).Value, of(b).Value) }
	return of(slices.MinFunc(runs, order)), of(slices.MaxFunc(runs, order))
}

// notesOf lists each note once, and names its repeat if only one has it.
func notesOf(repeats []*run) (notes []string) {
	const maxListed = 8
	times := map[string]int{}
	for _, r := range repeats {
		for _, note := range r.notes {
			times[note]++
		}
	}
	for i, r := range repeats {
		for _, note := range r.notes {
			if times[note] == 1 && len(repeats) > 1 {
				notes = append(notes, fmt.Sprintf("Repeat %d: %s", i+1, note))
			} else if times[note] > 0 {
				notes = append(notes, note)
			}
			delete(times, note)
		}
	}
	if len(notes) > maxListed {
		return append(notes[:maxListed:maxListed], "And "+human.Plural(len(notes)-maxListed, "more note")+".")
	}
	return notes
}
