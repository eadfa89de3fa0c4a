package measure

import "math"

// OtherCPUPct returns the mean share of the CPU that other work took during the
// measurements, or nil if too little of their time has one.
func OtherCPUPct(measurements []*Measurement) *float64 {
	// The kernel counts the time of cores in ticks of 10 ms.
	const minSeconds = 0.4
	var used, seconds, all float64
	for _, m := range measurements {
		if !m.wasMeasured() {
			continue
		}
		elapsed := m.Sample.Elapsed.Seconds()
		if all += elapsed; m.OtherCPU != nil {
			used, seconds = used+*m.OtherCPU*elapsed, seconds+elapsed
		}
	}
	if seconds < max(minSeconds, all/2) {
		return nil
	}
	return new(math.Round(100 * min(max(used/seconds, 0), 1)))
}
