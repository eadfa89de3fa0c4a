package host

import (
	"slices"
	"strconv"
	"time"
)

// Clocks is the CPU time that a server and its neighbours have taken so far.
type Clocks struct {
	at    time.Time
	known bool
	// These are in ticks. client is 0 unless this process is held to the server's cores.
	server, client, machine float64
	// threads has at most clockedThreads of allThreads, by their files.
	threads    map[string]threadClock
	allThreads int
}

// threadClock is in nanoseconds.
type threadClock struct{ ran, waited int64 }

// Clocks reads the CPU times. Those of the processes are from the last Sample.
func (f *Family) Clocks() Clocks {
	clocks := Clocks{at: time.Now(), known: len(f.members) > 0, threads: map[string]threadClock{}}
	if !clocks.known {
		return clocks
	}
	threads := f.threadFiles()
	clocks.allThreads = len(threads)
	// The first ones stand for the rest, as they are the likeliest to be there at both ends.
	const clockedThreads = 512
	threads = threads[:min(len(threads), clockedThreads)]
	files := f.system.Files(append([]string{"/proc/stat", "/proc/self/stat", "/proc/self/status"}, threads...))
	for _, name := range threads {
		// A kernel that does not keep these figures writes zeros.
		if ran := field(files[name], 0).N; ran > 0 {
			clocks.threads[name] = threadClock{ran, field(files[name], 1).N}
		}
	}
	clocks.server = f.ticks(clocks.threads)
	cpus := onlineCPUs(files["/proc/stat"], f.server.CPUs)
	for _, cpu := range cpus {
		clocks.machine += parseCPULine(cpuLine(files["/proc/stat"], cpu)).Busy
	}
	own := onlineCPUs(files["/proc/stat"], line(files["/proc/self/status"], "Cpus_allowed_list:"))
	if f.system.Self() != 0 && !slices.ContainsFunc(own, func(cpu int) bool { return !slices.Contains(cpus, cpu) }) {
		self, _ := parseProcess(files["/proc/self/stat"])
		clocks.client = float64(self.ticks)
	}
	return clocks
}

// ticks prefers a process's exact clock: in a pool of hundreds, each may get less than a tick.
func (f *Family) ticks(threads map[string]threadClock) (sum float64) {
	countReaped := !f.startedClient()
	for _, pid := range f.members {
		exact := time.Duration(threads[procPath(pid, "schedstat")].ran)
		sum += max(float64(f.table[pid].ticks), exact.Seconds()*ticksPerSecond)
		if countReaped {
			sum += float64(f.table[pid].reaped)
		}
	}
	return sum
}

func (f *Family) threadFiles() []string {
	var names, dirs []string
	for _, pid := range f.workers {
		if f.table[pid].threads > 1 {
			dirs = append(dirs, procPath(pid, "task"))
		} else {
			names = append(names, procPath(pid, "schedstat"))
		}
	}
	lists := f.system.Numbered(dirs)
	for _, dir := range dirs {
		for _, thread := range lists[dir] {
			names = append(names, dir+"/"+strconv.Itoa(thread)+"/schedstat")
		}
	}
	return names
}

// Since returns the work that was done between two readings of one family.
func (c Clocks) Since(earlier Clocks) Work {
	// The kernel rounds each process's time to 10 ms.
	const leastTime = 400 * time.Millisecond
	elapsed := c.at.Sub(earlier.at)
	// The sum falls if a child went without being waited for.
	if !c.known || !earlier.known || elapsed < leastTime || c.server < earlier.server {
		return Work{}
	}
	cores := func(now, then float64) float64 { return max(0, now-then) / ticksPerSecond / elapsed.Seconds() }
	work := Work{
		Known: true, Server: cores(c.server, earlier.server),
		Client: cores(c.client, earlier.client), Machine: cores(c.machine, earlier.machine),
	}
	compared := 0
	for name, now := range c.threads {
		if then, found := earlier.threads[name]; found {
			compared++
			work.Busiest = max(work.Busiest, float64(now.ran-then.ran)/float64(elapsed))
			work.Waiting += float64(max(0, now.waited-then.waited)) / float64(elapsed)
		}
	}
	if compared > 0 {
		work.Waiting, work.WaitingKnown = work.Waiting*float64(c.allThreads)/float64(compared), true
	}
	return work
}

func cpuLine(stat string, cpu int) string { return line(stat, "cpu"+strconv.Itoa(cpu)+" ") }

// onlineCPUs keeps those of a list that /proc/stat has: the list may name cores that could be plugged in.
func onlineCPUs(stat, list string) []int {
	return slices.DeleteFunc(parseCPUList(list), func(cpu int) bool { return cpuLine(stat, cpu) == "" })
}
