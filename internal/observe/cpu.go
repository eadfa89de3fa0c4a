package observe

import (
	"slices"
	"strconv"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/matrix"
)

// cpuTimes is the CPU time that a server, the client and the machine have used so far.
type cpuTimes struct {
	at    time.Time
	known bool
	// These are in ticks. client is 0 unless this process may run only on the server's cores.
	server, client, machine float64
	// threads is a sample of allThreads, by the names of their schedstat files.
	threads    map[string]threadTimes
	allThreads int
}

// threadTimes is how long a thread ran and waited for a core, in nanoseconds.
type threadTimes struct{ ran, waited int64 }

// cpuTimes reads the CPU times. Those of the processes are from the last sample.
func (t *processTree) cpuTimes() cpuTimes {
	times := cpuTimes{at: time.Now(), known: len(t.members) > 0, threads: map[string]threadTimes{}}
	if !times.known {
		return times
	}
	threads := t.threadFiles()
	times.allThreads = len(threads)
	// The oldest threads are a sample of the rest, and the likeliest to exist at both readings.
	const maxThreads = 512
	threads = threads[:min(len(threads), maxThreads)]
	files := t.system.Files(append([]string{"/proc/stat", "/proc/self/stat", "/proc/self/status"}, threads...))
	for _, name := range threads {
		// A kernel that does not keep these figures writes zeros.
		if ran := host.Field(files[name], 0).N; ran > 0 {
			times.threads[name] = threadTimes{ran, host.Field(files[name], 1).N}
		}
	}
	times.server = t.totalTicks(times.threads)
	cpus := onlineCPUs(files["/proc/stat"], t.server.CPUs)
	for _, cpu := range cpus {
		times.machine += host.ParseCPULine(cpuLine(files["/proc/stat"], cpu)).Busy
	}
	own := onlineCPUs(files["/proc/stat"], host.Line(files["/proc/self/status"], "Cpus_allowed_list:"))
	if t.system.Self() != 0 && !slices.ContainsFunc(own, func(cpu int) bool { return !slices.Contains(cpus, cpu) }) {
		self, _ := parseProcess(files["/proc/self/stat"])
		times.client = float64(self.ticks)
	}
	return times
}

// totalTicks sums the server's CPU time. It prefers the nanoseconds of schedstat, as each
// process in a pool of hundreds may run for less than a tick.
func (t *processTree) totalTicks(threads map[string]threadTimes) (sum float64) {
	countChildren := !t.isClientAncestor()
	for _, pid := range t.members {
		exact := time.Duration(threads[procPath(pid, "schedstat")].ran)
		sum += max(float64(t.table[pid].ticks), exact.Seconds()*ticksPerSecond)
		if countChildren {
			sum += float64(t.table[pid].childTicks)
		}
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

// since returns the CPU usage between two readings of one process tree.
func (c cpuTimes) since(earlier cpuTimes) CPUUsage {
	// The kernel rounds each process's time to 10 ms.
	const minElapsed = 400 * time.Millisecond
	elapsed := c.at.Sub(earlier.at)
	// The sum falls if a child exited and nobody waited for it.
	if !c.known || !earlier.known || elapsed < minElapsed || c.server < earlier.server {
		return CPUUsage{}
	}
	cores := func(now, then float64) float64 { return max(0, now-then) / ticksPerSecond / elapsed.Seconds() }
	usage := CPUUsage{
		Known: true, Server: cores(c.server, earlier.server),
		Client: cores(c.client, earlier.client), Machine: cores(c.machine, earlier.machine),
	}
	compared, waiting := 0, 0.0
	for name, now := range c.threads {
		if then, found := earlier.threads[name]; found {
			compared++
			usage.BusiestThread = max(usage.BusiestThread, float64(now.ran-then.ran)/float64(elapsed))
			waiting += float64(max(0, now.waited-then.waited)) / float64(elapsed)
		}
	}
	if compared > 0 {
		usage.Waiting = matrix.Known(waiting * float64(c.allThreads) / float64(compared))
	}
	return usage
}

func cpuLine(stat string, cpu int) string { return host.Line(stat, "cpu"+strconv.Itoa(cpu)+" ") }

// onlineCPUs returns those cores of a list that /proc/stat has. The list may also name offline ones.
func onlineCPUs(stat, list string) []int {
	return slices.DeleteFunc(parseCPUList(list), func(cpu int) bool { return cpuLine(stat, cpu) == "" })
}
