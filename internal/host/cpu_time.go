package host

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// CPUShare is the CPU that a process may use.
type CPUShare struct {
	// CPUs are the cores that it may run on.
	CPUs []int `json:"cpus,omitempty"`
	// Quota is its control groups' tightest CPU quota in cores, or 0 if there is none.
	Quota float64 `json:"quota,omitempty"`
}

// CPUUse is what this process got of its CPUShare over some time. It is zero where the system does not tell.
type CPUUse struct {
	CPUShare
	// Ran is its CPU time. Waited is how long its working threads were ready to run without a core, summed.
	Ran    time.Duration `json:"ran_ns,omitempty"`
	Waited time.Duration `json:"waited_ns,omitempty"`
	// Throttled is how long a quota stopped its control group, summed over the cores.
	Throttled time.Duration `json:"throttled_ns,omitempty"`
	// Busy is the CPU time of all that ran on its cores.
	Busy time.Duration `json:"busy_ns,omitempty"`
}

// CPUMeter sums this process's CPUUse from each Start to its Stop.
type CPUMeter struct {
	file    Source
	threads func() []string
	share   CPUShare
	// quotaDirs are the control groups that have a quota.
	quotaDirs []string

	started, sum cpuCounters
}

type cpuCounters struct {
	threads   map[string]threadTimes
	throttled map[string]time.Duration
	busy      time.Duration
}

type threadTimes struct{ ran, waited time.Duration }

// newCPUMeter takes a function that lists the directories of the process's threads.
func newCPUMeter(file Source, pid int, threads func() []string) *CPUMeter {
	m := &CPUMeter{file: file, threads: threads, sum: cpuCounters{threads: map[string]threadTimes{}, throttled: map[string]time.Duration{}}}
	m.share.CPUs = ParseCPUList(Line(file("/proc/self/status"), "Cpus_allowed_list:"))
	m.share.Quota, m.quotaDirs = ParseCPUQuota(file, pid)
	return m
}

func (m *CPUMeter) read() cpuCounters {
	const tick = 10 * time.Millisecond
	now := cpuCounters{threads: map[string]threadTimes{}, throttled: map[string]time.Duration{}}
	for _, dir := range m.threads() {
		if stat := m.file(dir + "/schedstat"); stat != "" {
			now.threads[dir] = threadTimes{time.Duration(Field(stat, 0).N), time.Duration(Field(stat, 1).N)}
		}
	}
	for _, dir := range m.quotaDirs {
		// Version 1 counts in nanoseconds, and version 2 in microseconds.
		stat := m.file(dir + "/cpu.stat")
		now.throttled[dir] = time.Duration(valueAfter(stat, "throttled_time").N + 1000*valueAfter(stat, "throttled_usec").N)
	}
	for row := range strings.Lines(m.file("/proc/stat")) {
		name, times, _ := strings.Cut(row, " ")
		if cpu, err := strconv.Atoi(strings.TrimPrefix(name, "cpu")); err == nil && slices.Contains(m.share.CPUs, cpu) {
			now.busy += time.Duration(ParseCPULine(times).Busy) * tick
		}
	}
	return now
}

// Start begins a stretch.
func (m *CPUMeter) Start() { m.started = m.read() }

// Stop ends the stretch.
func (m *CPUMeter) Stop() {
	// A process that was out of descriptors has no reading to count from.
	if len(m.started.threads) == 0 {
		return
	}
	now := m.read()
	for dir, times := range now.threads {
		then, sum := m.started.threads[dir], m.sum.threads[dir]
		m.sum.threads[dir] = threadTimes{sum.ran + max(0, times.ran-then.ran), sum.waited + max(0, times.waited-then.waited)}
	}
	for dir, throttled := range now.throttled {
		m.sum.throttled[dir] += max(0, throttled-m.started.throttled[dir])
	}
	m.sum.busy += max(0, now.busy-m.started.busy)
}

// Use returns the sum of the stretches.
func (m *CPUMeter) Use() CPUUse {
	use := CPUUse{CPUShare: m.share, Busy: m.sum.busy}
	var busiest time.Duration
	for _, times := range m.sum.threads {
		use.Ran, busiest = use.Ran+times.ran, max(busiest, times.ran)
	}
	for _, times := range m.sum.threads {
		// The runtime's own threads run little and wait as long as any, but no request waits for them.
		if times.ran >= busiest/5 {
			use.Waited += times.waited
		}
	}
	for _, throttled := range m.sum.throttled {
		use.Throttled = max(use.Throttled, throttled)
	}
	return use
}

// ParseCPUQuota returns the tightest CPU quota over a process in cores, or 0 if there is
// none, and the directories of the control groups that have one.
func ParseCPUQuota(file Source, pid int) (cores float64, dirs []string) {
	for _, dir := range CgroupDirs(file, pid, "cpu") {
		// Version 2 has both numbers in one file.
		both := file(dir+"/cpu.max") + " " + file(dir+"/cpu.cfs_quota_us") + " " + file(dir+"/cpu.cfs_period_us")
		if quota, period := Field(both, 0).N, Field(both, 1).N; quota > 0 && period > 0 {
			dirs = append(dirs, dir)
			if share := float64(quota) / float64(period); cores == 0 || share < cores {
				cores = share
			}
		}
	}
	return cores, dirs
}

// ParseCPUList reads a list such as "0-3,8".
func ParseCPUList(list string) []int {
	const maxCPUs = 1 << 14
	var cpus []int
	for span := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, last := ParseValue(from), ParseValue(to)
		for cpu := first.N; first.Known && last.Known && cpu <= min(last.N, maxCPUs) && len(cpus) < maxCPUs; cpu++ {
			cpus = append(cpus, int(cpu))
		}
	}
	return cpus
}
