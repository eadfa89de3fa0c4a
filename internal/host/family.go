package host

import (
	"maps"
	"slices"
	"strings"
)

// Family follows a server's processes: the main ones and all their descendants.
// It is not safe for concurrent use.
type Family struct {
	system System
	// table has every process of the machine. Only the members' entries are kept fresh.
	table            map[int]process
	roots            []Root
	members, workers []int

	server   Server
	user     Value
	tasksDir string
}

// Root names a server's main process.
type Root struct {
	PID  int
	Born int64
}

// NewFamily reads the machine's processes. It follows none of them yet.
func NewFamily(system System) *Family {
	f := &Family{system: system, table: map[int]process{}}
	f.refresh()
	return f
}

// Holding returns the main processes among those that hold the sockets. It
// looks first under the given process, if that is not 0.
func (f *Family) Holding(inodes []uint32, under int) []Root {
	holders := f.system.Holders(f.descendants([]int{under}), inodes)
	if len(holders) == 0 {
		holders = f.system.Holders(slices.Sorted(maps.Keys(f.table)), inodes)
	}
	// systemd keeps the sockets that it opens for others, and a server in this process cannot be told from the client.
	holders = slices.DeleteFunc(holders, func(pid int) bool { return f.table[pid].name == "systemd" || pid == f.system.Self() })
	var roots []Root
	for _, pid := range holders {
		if _, inherited := slices.BinarySearch(holders, f.table[pid].parent); !inherited {
			roots = append(roots, f.Rooted(pid)...)
		}
	}
	return roots
}

// Rooted returns the process as a root, or nothing if it does not run.
func (f *Family) Rooted(pid int) []Root {
	if p, found := f.table[pid]; found && !p.zombie {
		return []Root{{pid, p.born}}
	}
	return nil
}

// Name returns the name of the first of the processes if all of them still run, and otherwise "".
func (f *Family) Name(roots []Root) string {
	if len(roots) == 0 || slices.ContainsFunc(roots, func(r Root) bool { return !slices.Contains(f.Rooted(r.PID), r) }) {
		return ""
	}
	return f.table[roots[0].PID].name
}

// Follow makes these the server's main processes, and reads their limits. There must be one.
func (f *Family) Follow(roots []Root) {
	f.roots = roots
	f.sort()
	main, worker := roots[0].PID, roots[0].PID
	if len(f.workers) > 0 {
		worker = f.workers[0]
	}
	f.server = parseFrom(f.system, func(file source) Server {
		server := Server{Software: f.Name(roots), OpenFiles: parseSoftLimit(file(procPath(worker, "limits")), "Max open files")}
		// The limit binds whoever starts the tasks, and never root: the main process forks, and workers start threads.
		starter := main
		if parseUser(file(procPath(main, "status"))).N == 0 && f.table[worker].threads > 1 {
			starter = worker
		}
		if f.user = parseUser(file(procPath(starter, "status"))); f.user.N != 0 {
			server.UserTasks.Max = parseSoftLimit(file(procPath(starter, "limits")), "Max processes")
		}
		f.tasksDir = parseCgroupTasks(file, main)
		// Workers may each be pinned to a core of those that the main process has.
		server.CPUs = line(file(procPath(main, "status")), "Cpus_allowed_list:")
		server.Cores = float64(len(onlineCPUs(file("/proc/stat"), server.CPUs)))
		if quota := parseCgroupCores(file, main); quota > 0 && quota < server.Cores {
			server.Cores, server.Throttled = quota, true
		}
		return server
	})
}

// Sample reads the processes again. effort is about the number of files that it took.
func (f *Family) Sample() (server Server, effort int) {
	effort = f.refresh()
	if len(f.members) == 0 {
		server = f.server
		server.Usage = Usage{}
		return server, effort
	}
	counts, listed := f.system.Descriptors(f.members)
	f.server.Usage = f.usage(counts)
	effort += f.countTasks() + int(listed/10)
	return f.server, effort
}

// refresh reads the members and the processes that are new.
func (f *Family) refresh() (effort int) {
	pids := f.system.Numbered([]string{"/proc"})["/proc"]
	table := make(map[int]process, len(pids))
	var stale []int
	for _, pid := range pids {
		p, known := f.table[pid]
		if _, member := slices.BinarySearch(f.members, pid); known && !member {
			table[pid] = p
		} else {
			stale = append(stale, pid)
		}
	}
	maps.Copy(table, readProcesses(f.system, stale))
	f.table = table
	f.sort()
	return len(stale) + len(pids)/10
}

// sort finds the members, and the workers among them.
func (f *Family) sort() {
	f.members, f.workers = nil, nil
	name := f.Name(f.roots)
	if name == "" {
		return
	}
	var mains []int
	for _, root := range f.roots {
		mains = append(mains, root.PID)
	}
	f.members = f.descendants(mains)
	if f.startedClient() {
		f.members = mains
	}
	for _, pid := range f.members {
		if p := f.table[pid]; p.name == name && !p.zombie && slices.Contains(mains, p.parent) {
			f.workers = append(f.workers, pid)
		}
	}
	if len(f.workers) == 0 {
		f.workers = mains
	}
}

// startedClient reports whether this process descends from the server, whose other children are then no part of it either.
func (f *Family) startedClient() bool {
	pid := f.system.Self()
	for range len(f.table) {
		if pid = f.table[pid].parent; pid == 0 {
			break
		}
		if slices.ContainsFunc(f.roots, func(r Root) bool { return r.PID == pid }) {
			return true
		}
	}
	return false
}

// descendants includes the given processes, and is in rising order.
func (f *Family) descendants(pids []int) []int {
	children := map[int][]int{}
	for pid, p := range f.table {
		children[p.parent] = append(children[p.parent], pid)
	}
	found := slices.DeleteFunc(slices.Clone(pids), func(pid int) bool { return len(f.Rooted(pid)) == 0 })
	for i := 0; i < len(found); i++ {
		parent := found[i]
		found = append(found, children[parent]...)
		delete(children, parent)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (f *Family) usage(descriptors map[int]int64) Usage {
	var pages, all int64
	for _, pid := range f.members {
		pages, all = pages+f.table[pid].pages, all+descriptors[pid]
	}
	usage := Usage{Workers: Known(int64(len(f.workers))), Memory: Known(pages).times(f.system.PageSize())}
	for _, pid := range f.workers {
		usage.Threads = Known(usage.Threads.N + f.table[pid].threads)
		if count, known := descriptors[pid]; known {
			usage.Descriptors, usage.Fullest = Known(all), Known(max(usage.Fullest.N, count))
		}
	}
	return usage
}

func (f *Family) countTasks() (effort int) {
	if f.tasksDir != "" {
		f.server.GroupTasks = parseFrom(f.system, func(file source) Quota { return parseTasksQuota(file, f.tasksDir) })
	}
	limit := f.server.UserTasks.Max
	if !limit.Below(Unlimited) {
		return 0
	}
	// Finding a user's tasks takes a file for each process, which is wasted while the whole machine has fewer.
	_, all, _ := strings.Cut(f.system.Files([]string{"/proc/loadavg"})["/proc/loadavg"], "/")
	if field(all, 0).Below(limit.N) {
		return 0
	}
	var names []string
	for pid := range f.table {
		names = append(names, procPath(pid, "status"))
	}
	var tasks int64
	for _, status := range f.system.Files(names) {
		if parseUser(status) == f.user {
			tasks += field(line(status, "Threads:"), 0).N
		}
	}
	f.server.UserTasks.Used = Known(tasks)
	return 2 * len(names)
}
