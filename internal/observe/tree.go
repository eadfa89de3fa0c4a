package observe

import (
	"maps"
	"slices"
	"strings"

	"benchmatrix/internal/host"
)

// processTree tracks a server's main processes and all their descendants.
// It is not safe for concurrent use, but a copy is not affected by later samples.
type processTree struct {
	system system
	// table has every process of the machine. Only the members' entries are kept fresh.
	table            map[int]process
	roots            []processID
	members, workers []int

	server   Server
	user     host.Value
	tasksDir string
	// quotaGroup is the control group that has its CPU quota.
	quotaGroup string
}

// processID identifies a process, even after its pid is used again.
type processID struct {
	pid       int
	startTime int64
}

// newProcessTree reads the machine's processes. It tracks none until follow is called.
func newProcessTree(sys system) *processTree {
	t := &processTree{system: sys, table: map[int]process{}}
	t.refresh()
	return t
}

// sibling returns a tree of the same machine that tracks no process yet.
func (t *processTree) sibling() *processTree { return &processTree{system: t.system, table: t.table} }

// programs returns the machine's processes, without the kernel's threads, in rising order.
func (t *processTree) programs() []int {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.table)), func(pid int) bool { return t.table[pid].pages == 0 })
}

// socketOwners returns the processes that hold the sockets while their parents do not.
// It looks first among the descendants of under, if that is not 0.
func (t *processTree) socketOwners(inodes []uint32, under int) []processID {
	holders := t.system.SocketHolders(t.descendants([]int{under}), inodes)
	if len(holders) == 0 {
		holders = t.system.SocketHolders(slices.Sorted(maps.Keys(t.table)), inodes)
	}
	// systemd holds the sockets that it opens for services. A server inside this process cannot be told from the client.
	holders = slices.DeleteFunc(holders, func(pid int) bool { return t.table[pid].name == "systemd" || pid == t.system.Self() })
	var roots []processID
	for _, pid := range holders {
		if _, inherited := slices.BinarySearch(holders, t.table[pid].parent); !inherited {
			roots = append(roots, t.lookup(pid)...)
		}
	}
	return roots
}

// lookup returns the process's id, or nothing if it does not run.
func (t *processTree) lookup(pid int) []processID {
	if p, found := t.table[pid]; found && !p.zombie {
		return []processID{{pid, p.startTime}}
	}
	return nil
}

// name returns the name of the first process if all of them still run, and otherwise "".
func (t *processTree) name(roots []processID) string {
	if len(roots) == 0 || slices.ContainsFunc(roots, func(r processID) bool { return !slices.Contains(t.lookup(r.pid), r) }) {
		return ""
	}
	return t.table[roots[0].pid].name
}

// follow makes roots the server's main processes, and reads their limits. roots must not be empty.
func (t *processTree) follow(roots []processID) {
	t.roots = roots
	t.findMembers()
	main, worker := roots[0].pid, roots[0].pid
	if len(t.workers) > 0 {
		worker = t.workers[0]
	}
	t.server = parseBatched(t.system, func(file host.Source) Server {
		server := Server{Software: t.name(roots), PID: main, OpenFiles: parseSoftLimit(file(procPath(worker, "limits")), "Max open files")}
		// RLIMIT_NPROC applies to the process that starts the tasks, and never to root.
		// The main process forks the workers, and a worker starts its own threads.
		starter := main
		if parseUser(file(procPath(main, "status"))).N == 0 && t.table[worker].threads > 1 {
			starter = worker
		}
		if t.user = parseUser(file(procPath(starter, "status"))); t.user.N != 0 {
			server.UserTasks.Max = parseSoftLimit(file(procPath(starter, "limits")), "Max processes")
		}
		t.tasksDir = parseCgroupTasks(file, main)
		// Workers may each be pinned to a core of those that the main process has.
		server.CPUs = host.Line(file(procPath(main, "status")), "Cpus_allowed_list:")
		server.Cores = float64(len(onlineCPUs(file("/proc/stat"), server.CPUs)))
		if quota, dirs := host.ParseCPUQuota(file, main); quota > 0 && quota < server.Cores {
			server.Cores, server.HasCPUQuota, t.quotaGroup = quota, true, dirs[0]
		}
		return server
	})
}

// sample reads the processes again. cost is about the number of files that it read.
func (t *processTree) sample() (server Server, cost int) {
	cost = t.refresh()
	if len(t.members) == 0 {
		server = t.server
		server.Usage = Usage{}
		return server, cost
	}
	counts, listed := t.system.Descriptors(t.members)
	t.server.Usage = t.usage(counts)
	cost += t.countTasks() + int(listed/10)
	return t.server, cost
}

// refresh reads the members and the processes that are new.
func (t *processTree) refresh() (cost int) {
	pids := t.system.NumericEntries([]string{"/proc"})["/proc"]
	table := make(map[int]process, len(pids))
	var stale []int
	for _, pid := range pids {
		p, known := t.table[pid]
		if _, member := slices.BinarySearch(t.members, pid); known && !member {
			table[pid] = p
		} else {
			stale = append(stale, pid)
		}
	}
	maps.Copy(table, readProcesses(t.system, stale))
	t.table = table
	t.findMembers()
	return len(stale) + len(pids)/10
}

// findMembers finds the server's processes, and the workers among them.
func (t *processTree) findMembers() {
	t.members, t.workers = nil, nil
	name := t.name(t.roots)
	if name == "" {
		return
	}
	var mains []int
	for _, root := range t.roots {
		mains = append(mains, root.pid)
	}
	t.members = t.descendants(mains)
	if t.isClientAncestor() {
		t.members = mains
	}
	for _, pid := range t.members {
		if p := t.table[pid]; p.name == name && !p.zombie && slices.Contains(mains, p.parent) {
			t.workers = append(t.workers, pid)
		}
	}
	if len(t.workers) == 0 {
		t.workers = mains
	}
}

// isClientAncestor reports whether this process descends from the server, as from a shell
// or a test. The server's descendants then do not count as part of it.
func (t *processTree) isClientAncestor() bool {
	pid := t.system.Self()
	for range len(t.table) {
		if pid = t.table[pid].parent; pid == 0 {
			break
		}
		if slices.ContainsFunc(t.roots, func(r processID) bool { return r.pid == pid }) {
			return true
		}
	}
	return false
}

// descendants returns the given processes and all below them, in rising order.
func (t *processTree) descendants(pids []int) []int {
	children := map[int][]int{}
	for pid, p := range t.table {
		children[p.parent] = append(children[p.parent], pid)
	}
	found := slices.DeleteFunc(slices.Clone(pids), func(pid int) bool { return len(t.lookup(pid)) == 0 })
	for i := 0; i < len(found); i++ {
		parent := found[i]
		found = append(found, children[parent]...)
		delete(children, parent)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (t *processTree) usage(descriptors map[int]int64) Usage {
	var pages, all int64
	for _, pid := range t.members {
		pages, all = pages+t.table[pid].pages, all+descriptors[pid]
	}
	usage := Usage{Workers: host.Known(int64(len(t.workers))), Memory: host.Known(pages).Times(t.system.PageSize())}
	for _, pid := range t.workers {
		usage.Threads = host.Known(usage.Threads.N + t.table[pid].threads)
		if count, known := descriptors[pid]; known {
			usage.Descriptors, usage.MaxWorkerFiles = host.Known(all), host.Known(max(usage.MaxWorkerFiles.N, count))
		}
	}
	return usage
}

// countTasks updates the number of tasks in the server's control group and of its user.
func (t *processTree) countTasks() (cost int) {
	if t.tasksDir != "" {
		t.server.GroupTasks = parseBatched(t.system, func(file host.Source) host.Quota { return parseTasksQuota(file, t.tasksDir) })
		t.server.OwnGroupTasks = 0
		if tasks := t.server.GroupTasks; tasks.Max.Below(tasks.Used.N + 1) {
			t.server.OwnGroupTasks = t.ownTasks(func(file host.Source, pid int) bool {
				return slices.Contains(host.CgroupDirs(file, pid, "pids"), t.tasksDir)
			})
		}
	}
	limit := t.server.UserTasks.Max
	if !limit.Below(host.Unlimited) {
		return 0
	}
	// Finding a user's tasks takes a file for each process, which is wasted while the whole machine has fewer.
	_, all, _ := strings.Cut(t.system.Files([]string{"/proc/loadavg"})["/proc/loadavg"], "/")
	if host.Field(all, 0).Below(limit.N) {
		return 0
	}
	var names []string
	for pid := range t.table {
		names = append(names, procPath(pid, "status"))
	}
	var tasks int64
	for _, status := range t.system.Files(names) {
		if parseUser(status) == t.user {
			tasks += host.Field(host.Line(status, "Threads:"), 0).N
		}
	}
	t.server.UserTasks.Used = host.Known(tasks)
	t.server.OwnUserTasks = t.ownTasks(func(file host.Source, pid int) bool { return parseUser(file(procPath(pid, "status"))) == t.user })
	return 2 * len(names)
}

// ownTasks counts the threads of this process and its helpers that come under one of the server's limits.
func (t *processTree) ownTasks(isLimited func(file host.Source, pid int) bool) int64 {
	self := t.system.Self()
	return parseBatched(t.system, func(file host.Source) (tasks int64) {
		for pid, p := range t.table {
			if self != 0 && (pid == self || p.parent == self) && !slices.Contains(t.members, pid) && isLimited(file, pid) {
				tasks += host.Field(host.Line(file(procPath(pid, "status")), "Threads:"), 0).N
			}
		}
		return tasks
	})
}
