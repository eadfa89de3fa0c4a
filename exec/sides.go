package exec

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strconv"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/load"
	"benchmatrix/internal/measure"
	"benchmatrix/matrix"
)

// The limits past which slices are taken to distort a comparison.
const (
	maxDeferredPct    = 15
	maxDeferredGapPct = 5
	// maxSliceEffect is the logarithm by which a sliced round may differ from a whole one.
	maxSliceEffect = 0.25
	// maxSharedLatency is exceeded by a request that waited for an idle connection to time out.
	maxSharedLatency = time.Second
)

// side is a cell of a comparison, with its earlier rounds.
type side struct {
	*matrix.Cell
	earlier measure.Rounds
}

// errTakeTurns says that the sides have to be measured one after the other. Its
// reason is empty if that holds for this round only.
type errTakeTurns struct{ reason string }

func (errTakeTurns) Error() string { return "the sides have to take turns" }

func wantsSlices(c *matrix.Cell) bool {
	job := newJob(c, load.Target{Replay: logs{}.replayOf(c.Target)})
	return (c.Slice > 0 || c.AutoSlice) && job.CanPause() && c.Search == nil
}

// measureSides takes one round of a comparison, on servers that are started for it:
// in slices where it can, and otherwise side after side.
func (m *measurer) measureSides(ctx context.Context, s step, to sink) error {
	if err := m.stopServers(); err != nil {
		return err
	}
	unsliced := slices.ContainsFunc(s.sides[0].earlier.InOrder(), func(earlier *measure.Measurement) bool { return earlier.Unsliced })
	warn := func(reason string) {
		m.warn(fmt.Sprintf("The sides of %s take whole turns, which is slower, because %s.", comparisonName(s.cell.ID, m.matrix), reason))
	}
	mayClash := false
	if attempts := m.attempts(ctx, s); !unsliced && !m.clash && m.maySlice(s, attempts) {
		err := m.measureAll(ctx, attempts, to)
		if lost, ok := m.lostCandidate(ctx, attempts, err); ok {
			s.sides = slices.DeleteFunc(slices.Clone(s.sides), func(side side) bool { return side.Cell == lost.cell })
			if err := to.reading(lost); err != nil || len(s.sides) == 0 {
				return err
			}
			return m.measureSides(ctx, s, to)
		}
		turns, takesTurns := errors.AsType[errTakeTurns](err)
		if mayClash = errors.Is(err, errExitedBeside); !takesTurns && !mayClash || ctx.Err() != nil {
			return err
		}
		if unsliced = turns.reason != ""; unsliced {
			warn(turns.reason)
		}
	}
	for _, a := range m.attempts(ctx, s) {
		if err := m.stopServers(); err != nil {
			return err
		}
		a.unsliced = unsliced
		if err := m.measureAlone(ctx, a, to); err != nil {
			return err
		}
		mayClash = mayClash && a.result.Sample.OK > 0
	}
	if mayClash {
		m.clash = true
		warn(notBeside)
	}
	return nil
}

// comparisonName names a cell without the axes that are compared.
func comparisonName(id matrix.Identity, m *matrix.Matrix) string {
	id.Axes = slices.DeleteFunc(slices.Clone(id.Axes), func(axis matrix.AxisValue) bool { return m.Tune != nil || "axis."+axis.Name == m.Compare })
	return strconv.Quote(id.String())
}

// attempts returns one for each side, knowing which of them share a server.
func (m *measurer) attempts(ctx context.Context, s step) []*attempt {
	type serverKey struct {
		own  *matrix.Cell
		dial string
		pid  int
	}
	attempts, keys, count := make([]*attempt, len(s.sides)), make([]serverKey, len(s.sides)), map[serverKey]int{}
	for i, side := range s.sides {
		a := &attempt{cell: side.Cell, row: side.Cell, length: s.length, earlier: side.earlier, isSide: true, isWatchable: runtime.GOOS == "linux"}
		keys[i] = serverKey{dial: dialOf(side.Cell)}
		switch {
		case side.Target.UsesServerPort():
			keys[i] = serverKey{own: side.Cell}
		case !isManaged(side.Server) && !usesBuiltIn(side.Cell):
			// One process may listen on several ports.
			pid := m.observer.Inspect(ctx, m.place(ctx, side.Cell, keys[i].dial, nil)).PID
			if a.isWatchable = pid != 0; pid != 0 {
				keys[i] = serverKey{pid: pid}
			}
		}
		a.isWatchable = a.isWatchable && !slices.ContainsFunc(side.Servers(), func(block *matrix.Server) bool { return block.SSH != "" })
		attempts[i] = a
		count[keys[i]]++
	}
	for i, a := range attempts {
		switch a.isShared = count[keys[i]] > 1; {
		case !a.cell.AutoRepeats:
		case s.heat != nil:
			a.instance = matrix.InstanceRaced
		case isManaged(a.cell.Server), hasManaged(a.cell) && len(count) == 1:
			a.instance = matrix.InstanceFresh
		case len(count) == 1:
			a.instance = matrix.InstanceShared
		default:
			a.instance = matrix.InstanceKept
		}
	}
	return attempts
}

// maySlice reports whether the sides can be up at once, and take turns in short slices.
func (m *measurer) maySlice(s step, attempts []*attempt) bool {
	if m.fleet != nil || slices.ContainsFunc(attempts, func(a *attempt) bool { return !wantsSlices(a.cell) }) {
		return false
	}
	cells := make([]*matrix.Cell, len(attempts))
	for i, a := range attempts {
		cells[i] = a.cell
	}
	if advice := sliceObstacle(cells); advice != "" {
		m.warn(advice)
		return false
	}
	// Work that is put off cannot be seen there, so a whole round is needed to check the slices by.
	return s.round > 1 || !slices.ContainsFunc(attempts, (*attempt).isUnwatched)
}

// isUnwatched reports whether the attempt's server could work unseen while another is loaded.
func (a *attempt) isUnwatched() bool { return !a.isWatchable && !a.isShared }

// sliceObstacle says why the cells of a comparison cannot be up at once and what to change, or returns "".
func sliceObstacle(cells []*matrix.Cell) string {
	for i, a := range cells {
		for _, b := range cells[:i] {
			hasHooks := len(a.BeforeCell)+len(a.AfterCell)+len(b.BeforeCell)+len(b.AfterCell) > 0
			if hasHooks && (a.Dir != b.Dir || !slices.Equal(a.BeforeCell, b.BeforeCell) || !slices.Equal(a.AfterCell, b.AfterCell)) {
				return "The sides take whole turns, as each has its own before_cell or after_cell. Without those hooks they could alternate in short slices, which gives an answer sooner."
			}
			hasOwnPort := a.Target.UsesServerPort() || b.Target.UsesServerPort()
			if !hasOwnPort && sameServers(a, b) {
				continue
			}
			for _, backend := range a.Backends {
				isItsTwin := func(other *matrix.Server) bool { return other.Name == backend.Name && hasFixedAddress(b, other) }
				if hasFixedAddress(a, backend) && slices.ContainsFunc(b.Backends, isItsTwin) {
					return fmt.Sprintf("The sides need the same address for server %q, so they take turns with a restart between. For an answer several times sooner, "+
						"let it listen on server.port or in server.dir, and reach it through servers.%[2]s.port or servers.%[2]s.dir.", backend.Name, backend.Name)
				}
			}
			if hasOwnPort || !hasManaged(a) && !hasManaged(b) {
				continue
			}
			// A service is one for the machine, whatever port it is given.
			if dialOf(a) == dialOf(b) || isManaged(a.Server) && isManaged(b.Server) && len(a.Server.Start)+len(b.Server.Start) > 0 {
				return "The sides need the same port, so they take turns with a restart between. For an answer several times sooner, " +
					"use server.port in base_url and in the server's configuration: then both are up at once."
			}
		}
	}
	return ""
}

// distortion says why a sliced round cannot be trusted, or returns "".
func distortion(attempts []*attempt) string {
	var deferred, effects []float64
	for _, a := range attempts {
		sample := a.found.Sample
		if a.isShared && a.cell.ID.Keepalive && (sample.Failed() > 0 || sample.Total.Max > maxSharedLatency || diagnose.LacksWorkers(a.found.Findings)) {
			return "they share a server that the idle side's connections may have filled"
		}
		if a.found.Failed {
			continue // Its server is gone, and slices are not to blame.
		}
		if pct := measure.DeferredPct(append(a.earlier.InOrder(), a.found.Measurement)); pct.Known {
			deferred = append(deferred, pct.Value)
		}
		if whole := a.earlier[1]; len(a.earlier) == 1 && whole != nil && whole.Sample != nil && whole.Sample.OK > 0 && sample.OK > 0 {
			effects = append(effects, math.Log(a.found.Row(a.cell).RPS.Value/whole.Row(a.cell).RPS.Value))
		}
	}
	switch {
	case len(deferred) > 0 && (slices.Max(deferred) > maxDeferredPct || slices.Max(deferred)-slices.Min(deferred) > maxDeferredGapPct):
		return fmt.Sprintf("a server did %.0f%% of its work while the other side was loaded", slices.Max(deferred))
	case len(effects) > 0 && slices.ContainsFunc(attempts, (*attempt).isUnwatched) && slices.Max(effects)-slices.Min(effects) > maxSliceEffect:
		return "short slices favoured one side, as they do a server that puts work off"
	}
	return ""
}
