package observe

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"benchmatrix/internal/host"
	"benchmatrix/matrix"
)

// Tier returns the name of the server's program, or "" if that is not known.
func (o *Observation) Tier() string { return cmp.Or(Program(o.Server.Software), o.Status.Program) }

// tiers returns the front server's observation and those of its backends.
func (o *Observation) tiers() []*Observation {
	tiers := []*Observation{o}
	for i := range o.Backends {
		tiers = append(tiers, &o.Backends[i].Observation)
	}
	return tiers
}

// ForgetCPU makes the CPU figures of all tiers unknown.
func (o *Observation) ForgetCPU() {
	for _, t := range o.tiers() {
		t.CPUUsage, t.CPUTime = CPUUsage{}, matrix.Measured[float64]{}
	}
}

// Whole returns the observation with the CPU figures of all tiers together. The times cover
// every tier whose processes were found, and the usage and the cores those on the front server's machine.
func (o *Observation) Whole() *Observation {
	whole := *o
	whole.Backends = nil
	cpus, usage, isOneQuota := host.ParseCPUList(o.Server.CPUs), &whole.CPUUsage, o.Server.HasCPUQuota
	for _, b := range o.Backends {
		if b.Server.PID == 0 {
			continue
		}
		if whole.CPUTime.Value += b.CPUTime.Value; !b.CPUTime.Known || !whole.CPUTime.Known {
			whole.CPUTime = matrix.Measured[float64]{}
		}
		if b.RestCPUTime.Known {
			whole.RestCPUTime = matrix.Known(whole.RestCPUTime.Value + b.RestCPUTime.Value)
		}
		if b.Elsewhere {
			continue
		}
		own := host.ParseCPUList(b.Server.CPUs)
		added := slices.DeleteFunc(slices.Clone(own), func(cpu int) bool { return slices.Contains(cpus, cpu) })
		// Cores that two tiers have in common must not count twice.
		usage.Machine = max(usage.Machine+b.CPUUsage.Machine*float64(len(added))/float64(max(len(own), 1)), b.CPUUsage.Machine)
		usage.Known, usage.Server, usage.Waiting.Value = usage.Known && b.CPUUsage.Known, usage.Server+b.CPUUsage.Server, usage.Waiting.Value+b.CPUUsage.Waiting.Value
		usage.BusiestThread, usage.Client = max(usage.BusiestThread, b.CPUUsage.BusiestThread), max(usage.Client, b.CPUUsage.Client)
		cpus, isOneQuota = append(cpus, added...), isOneQuota && b.Server.HasCPUQuota && b.QuotaGroup == o.QuotaGroup
		if len(added) > 0 {
			whole.Server.CPUs = formatCPUs(cpus)
		}
		if !isOneQuota {
			whole.Server.Cores, whole.Server.HasCPUQuota = float64(len(cpus)), false
		}
	}
	return &whole
}

func formatCPUs(cpus []int) string {
	words := make([]string, len(cpus))
	for i, cpu := range slices.Sorted(slices.Values(cpus)) {
		words[i] = strconv.Itoa(cpu)
	}
	return strings.Join(words, ",")
}

// StackCPU is CPU for all tiers together, or for one of them if it is nearer to its own cores or quota.
func (o *Observation) StackCPU() (share float64, known bool) {
	if share, known = o.Whole().CPU(); !known {
		return 0, false
	}
	for _, t := range o.tiers() {
		own, _ := t.CPU()
		share = max(share, own)
	}
	return share, true
}

// TierShare is one tier's CPU, from 0 to 1. The journal stores it.
type TierShare struct {
	Tier  string  `json:"tier"`
	Share float64 `json:"share"`
}

// TierShares returns the CPU of each tier for which it is known, from the front to the back. It is nil for a single one.
func (o *Observation) TierShares() (shares []TierShare) {
	for _, t := range o.tiers() {
		if share, known := t.CPU(); known {
			shares = append(shares, TierShare{t.Tier(), share})
		}
	}
	if len(shares) < 2 {
		return nil
	}
	return shares
}
