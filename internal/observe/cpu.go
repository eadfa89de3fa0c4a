package observe

import (
	"slices"
	"strconv"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/matrix"
)

// cpuSeconds is the CPU time of a server, the client and the server's cores.
// client is 0 unless this process may run only on those cores.
type cpuSeconds struct{ server, client, machine float64 }

// cpuTimes is one reading of the CPU time used so far.
type cpuTimes struct {
	cpuSeconds
	known bool
	// threads is a sample of allThreads, by the names of their schedstat files. It is nil if they were not read.
	threads    map[string]threadTimes
	allThreads int
}

// threadTimes is how long a thread ran and waited for a core, in nanoseconds.
type threadTimes struct{ ran, waited int64 }

// cpuTimes reads the CPU times of the processes that the last sample found.
func (t *processTree) cpuTimes(withThreads bool) cpuTimes {
	if t == nil || len(t.members) == 0 {
		return cpuTimes{}
	}
	times := cpuTimes{known: true}
	var threads []string
	if withThreads {
		threads = t.threadFiles()
		times.threads, times.allThreads = map[string]threadTimes{}, len(threads)
	}
	// The oldest threads are a sample of the rest, and the likeliest to exist at both readings.
	const maxThreads = 512
	threads = threads[:min(len(threads), maxThreads)]
	files := t.system.Files(append([]string{"/proc/stat", "/proc/self/status"}, threads...))
	for _, name := range threads {
		// A kernel that does not keep these figures writes zeros.
		if ran := host.Field(files[name], 0).N; ran > 0 {
			times.threads[name] = threadTimes{ran, host.Field(files[name], 1).N}
		}
	}
	cpus := onlineCPUs(files["/proc/stat"], t.server.CPUs)
	for _, cpu := range cpus {
		times.machine += host.ParseCPULine(cpuLine(files["/proc/stat"], cpu)).Busy / ticksPerSecond
	}
	if t.system.Self() == 0 {
		times.server = t.sampledSeconds(times.threads)
		return times
	}
	own := onlineCPUs(files["/proc/stat"], host.Line(files["/proc/self/status"], "Cpus_allowed_list:"))
	if !slices.ContainsFunc(own, func(cpu int) bool { return !slices.Contains(cpus, cpu) }) {
		times.client = t.system.CPUClock(t.system.Self()).Seconds()
	}
	// This comes last, as the clock of a process that is still running may lag by a scheduler tick.
	times.server = t.clockSeconds()
	return times
}

// sampledSeconds sums the server's CPU time as of the last sample. It prefers the nanoseconds
// of schedstat, as each process in a pool of hundreds may run for less than a tick.
func (t *processTree) sampledSeconds(threads map[string]threadTimes) (sum float64) {
	for _, pid := range t.members {
		p, exact := t.table[pid], time.Duration(threads[procPath(pid, "schedstat")].ran)
		sum += max(float64(p.ticks)/ticksPerSecond, exact.Seconds()) + float64(p.childTicks)/ticksPerSecond
	}
	return sum
}

// clockSeconds sums the CPU time of a server on this machine as of now.
func (t *processTree) clockSeconds() (sum float64) {
	if !t.isClientAncestor() {
		// A parent takes over the time of a child that exits. Reading every worker of a pool for that would be slow.
		isParent := map[int]bool{t.server.PID: true}
		for _, pid := range t.members {
			isParent[t.table[pid].parent] = true
		}
		parents := slices.DeleteFunc(slices.Clone(t.members), func(pid int) bool { return !isParent[pid] && t.table[pid].childTicks == 0 })
		var ticks int64
		for _, p := range readProcesses(t.system, parents) {
			ticks += p.childTicks
		}
		sum = float64(ticks) / ticksPerSecond
	}
	for _, pid := range t.members {
		sum += t.system.CPUClock(pid).Seconds()
	}
	return sum
}

func (t *processTree) threadFiles() []string {
	var names, dirs []string
	for _, pid := range t.workers {
		if t.table[pid].threads > 1 {
			dirs = append(dirs, procPath(pid, "task"))
		} else {
			names = append(names, procPath(pid, "schedstat"))
		}
	}
	lists := t.system.NumericEntries(dirs)
	for _, dir := range dirs {
		for _, thread := range lists[dir] {
			names = append(names, dir+"/"+strconv.Itoa(thread)+"/schedstat")
		}
	}
	return names
}

// add adds the time used between two readings.
func (c *cpuSeconds) add(from, to cpuTimes) {
	c.server += max(0, to.server-from.server)
	c.client += max(0, to.client-from.client)
	c.machine += max(0, to.machine-from.machine)
}

// threadUsage sums the threads' times over some stretches of a watch.
type threadUsage struct {
	length time.Duration
	ran    map[string]time.Duration
	// waited is scaled from the sample to all threads.
	waited float64
}

// add adds a stretch, if the threads were read at both of its ends.
func (u *threadUsage) add(from, to cpuTimes, length time.Duration) {
	var compared, waited int64
	for name, now := range to.threads {
		if then, found := from.threads[name]; found {
			u.ran[name] += time.Duration(now.ran - then.ran)
			compared, waited = compared+1, waited+max(0, now.waited-then.waited)
		}
	}
	if compared > 0 {
		u.length += length
		u.waited += float64(waited) * float64(to.allThreads) / float64(compared)
	}
}

func newCPUUsage(used cpuSeconds, threads threadUsage, elapsed time.Duration) CPUUsage {
	// The kernel rounds the time of cores and of exited children to 10 ms.
	const minElapsed = 400 * time.Millisecond
	if elapsed < minElapsed {
		return CPUUsage{}
	}
	cores := func(seconds float64) float64 { return max(0, seconds) / elapsed.Seconds() }
	usage := CPUUsage{Known: true, Server: cores(used.server), Client: cores(used.client), Machine: cores(used.machine)}
	if threads.length > 0 {
		for _, ran := range threads.ran {
			usage.BusiestThread = max(usage.BusiestThread, float64(ran)/float64(threads.length))
		}
		usage.Waiting = matrix.Known(threads.waited / float64(threads.length))
	}
	return usage
}

func cpuLine(stat string, cpu int) string { return host.Line(stat, "cpu"+strconv.Itoa(cpu)+" ") }

// onlineCPUs returns those cores of a list that /proc/stat has. The list may also name offline ones.
func onlineCPUs(stat, list string) []int {
	return slices.DeleteFunc(host.ParseCPUList(list), func(cpu int) bool { return cpuLine(stat, cpu) == "" })
}
