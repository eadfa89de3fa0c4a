package exec

import (
	"testing"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/load"
	"benchmatrix/internal/measure"
	"benchmatrix/matrix"
)

func TestSearchDoesNotTakeADelayedClientForAMissedGoal(t *testing.T) {
	// The server manages 500. The client is paused in the first tries at each value above from.
	search := func(above float64, tries int) *measure.Measurement {
		c := &matrix.Cell{Search: &matrix.Search{Column: "rate", From: 10, To: 1000}}
		b, tried := newBisection(c), map[float64]int{}
		var journal []measure.Probe
		for value, more := b.next(); more; value, more = b.next() {
			probe := measure.Probe{Value: value, Held: value <= 500, Measurement: measure.Measurement{Sample: &load.Sample{}}}
			if tried[value]++; value > above && tried[value] <= tries {
				probe.Held, probe.Findings = false, []diagnose.Finding{{Cause: matrix.CauseClientPaused, Delayed: true}}
			}
			if journal = append(journal, probe); len(journal) > 4*maxProbes {
				t.Fatal("the search does not end")
			}
			b.probes = withoutSpoiled(journal)
		}
		return b.answer(c)
	}
	if m := search(0, 2); m.Capacity == nil || *m.Capacity*precision < 500 || m.LowerBound {
		t.Errorf("pauses that pass gave %+v", m)
	}
	if m := search(100, 1000); m.Capacity == nil || *m.Capacity > 100 || !m.LowerBound {
		t.Errorf("pauses above 100 gave %+v", m)
	}
	if m := search(0, 1000); m.Failed || m.Capacity != nil || m.Findings[1].Cause != matrix.CauseClientPaused {
		t.Errorf("pauses from the start gave %+v", m)
	}
}
