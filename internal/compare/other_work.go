package compare

import (
	"math"
	"slices"

	"benchmatrix/matrix"
)

const (
	// busyPct is the share of the CPU from which other work counts as load.
	busyPct = 20
	// heldBackMS is about what a wait for a core adds to a reply.
	heldBackMS = 1
)

// WasBusy reports whether a result records that other work loaded its machine.
func WasBusy(r *matrix.Result) bool {
	return r != nil && r.Run != nil && r.Run.OtherCPUPct != nil && *r.Run.OtherCPUPct >= busyPct
}

// HoldBack returns the diff with its changes in latency below a millisecond made unsure,
// if other work loaded the machine in either run. The diff may be nil.
func HoldBack(d *matrix.Diff) *matrix.Diff {
	if d == nil || !WasBusy(d.Old) && !WasBusy(d.New) {
		return d
	}
	held := *d
	held.Changes = slices.Clone(d.Changes)
	for i := range held.Changes {
		c := &held.Changes[i]
		isLatency := c.Metric == matrix.MetricP50 || c.Metric == matrix.MetricP99
		if isLatency && c.Significant() && sizeOf(d, c) < heldBackMS {
			c.Verdict, c.Reason = matrix.VerdictUnsure, matrix.ReasonOtherWork
		}
	}
	sortChanges(&held)
	return &held
}

// sizeOf returns a change in its metric's unit. For one that cells share, it is their median.
func sizeOf(d *matrix.Diff, c *matrix.Change) float64 {
	if !c.IsTableWide() {
		return math.Abs(c.New.Value - c.Old.Value)
	}
	var sizes []float64
	for i := range d.Changes {
		if cell := &d.Changes[i]; cell.Metric == c.Metric && !cell.IsTableWide() && (c.Target == "" || c.Target == cell.Target) {
			sizes = append(sizes, sizeOf(d, cell))
		}
	}
	return MedianOf(sizes)
}
