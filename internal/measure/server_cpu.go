package measure

import (
	"cmp"
	"math"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// addServerCPU sets the columns on the server's CPU time, which includes work that it put off.
func addServerCPU(row *matrix.Row, measurements []*Measurement) {
	var used, seconds, cpuSeconds, requests float64
	perRequest := func(seconds, requests float64) float64 { return human.Round(1e6*seconds/requests, latencyDigits) }
	for _, m := range measurements {
		if m.ServerCPU != nil && m.wasMeasured() {
			used, seconds = used+*m.ServerCPU*m.Sample.Elapsed.Seconds(), seconds+m.Sample.Elapsed.Seconds()
		}
		if m.CPUSeconds != nil && m.wasMeasured() && m.Sample.OK > 0 {
			own, good := *m.CPUSeconds+*cmp.Or(m.DeferredSeconds, new(0.0)), float64(m.Sample.OK)
			cpuSeconds, requests, row.ServerCPUUSRuns = cpuSeconds+own, requests+good, append(row.ServerCPUUSRuns, perRequest(own, good))
		}
	}
	if seconds > 0 {
		row.ServerCPUPct = percent(used / seconds)
	}
	if requests > 0 {
		row.ServerCPUUS = matrix.Known(perRequest(cpuSeconds, requests))
	}
	row.DeferredPct, row.TierCPU = DeferredPct(measurements), tierCPU(measurements)
}

// tierCPU averages each tier's share over the time of the measurements that have it.
func tierCPU(measurements []*Measurement) (tiers []matrix.TierCPU) {
	// A stack may have one program twice.
	type key struct {
		tier string
		nth  int
	}
	var order []key
	used, seconds := map[key]float64{}, map[key]float64{}
	for _, m := range measurements {
		seen := map[string]int{}
		for _, cpu := range m.TierCPU {
			if !m.wasMeasured() || m.Sample.Elapsed <= 0 {
				break
			}
			k := key{cpu.Tier, seen[cpu.Tier]}
			if seen[cpu.Tier]++; seconds[k] == 0 {
				order = append(order, k)
			}
			used[k] += cpu.Share * m.Sample.Elapsed.Seconds()
			seconds[k] += m.Sample.Elapsed.Seconds()
		}
	}
	for _, k := range order {
		tiers = append(tiers, matrix.TierCPU{Tier: k.tier, Pct: percent(used[k] / seconds[k]).Value})
	}
	return tiers
}

// DeferredPct returns the share of its work that a server did after its load had paused.
// A server that was mostly idle counts as having used one core, since it had time to spare for that work.
func DeferredPct(measurements []*Measurement) matrix.Measured[float64] {
	var deferred, all float64
	for _, m := range measurements {
		if m.DeferredSeconds != nil && m.CPUSeconds != nil && m.wasMeasured() {
			deferred, all = deferred+*m.DeferredSeconds, all+*m.DeferredSeconds+max(*m.CPUSeconds, m.Sample.Elapsed.Seconds())
		}
	}
	if all == 0 {
		return matrix.Measured[float64]{}
	}
	return matrix.Known(math.Round(1e4*deferred/all) / 100)
}
