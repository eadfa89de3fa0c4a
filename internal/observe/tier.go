package observe

import (
	"cmp"
	"slices"
	"sync/atomic"
	"time"

	"benchmatrix/internal/host"
)

// tier is one program under a watch: the front server, or one behind it.
type tier struct {
	*observed
	watch  *Watch
	meter  meter
	log    *errorLog
	status *statusPage
	// sharesHost and sharesServer say that another watch ran there meanwhile.
	sharesHost, sharesServer atomic.Bool

	// caller is the tier that connects to it, if that was seen. named says that the matrix file has it.
	caller *tier
	depth  int
	named  bool
	queues []*queue
	// links has the endpoints that it connects to.
	links map[host.Endpoint]*link
	// notHeld has the connections of the last survey that were looked for in vain among its descriptors.
	notHeld map[uint32]bool
	// misses counts the surveys in which that was so, for each endpoint.
	misses map[host.Endpoint]int
	// unproven counts the connections of its user to each endpoint, where its descriptors cannot be read.
	unproven map[host.Endpoint]int

	// These are from its configuration. childPools has the pool of each child of php-fpm.
	pools      []phpPool
	childPools map[int]string
	maxconns   []haproxyLimit

	peakFiles host.Value
	// latestTree is a copy of the tree, which a pause can read while the next sample is taken.
	latestTree atomic.Pointer[processTree]
}

// queue follows one of a tier's listeners.
type queue struct {
	at     host.Endpoint
	before *host.Listener
	series series
	// pool is that of php-fpm which accepts there.
	pool phpPool
	// links has the connections that other tiers make to it.
	links []*link
}

// isLocal reports whether the server's machine is this one, which is cheap enough to read at every pause.
func (t *tier) isLocal() bool { return t.system != nil && t.SSH == "" }

// open takes the first reading of all but the CPU time and the queues.
func (t *tier) open() {
	t.links, t.misses, t.unproven = map[host.Endpoint]*link{}, map[host.Endpoint]int{}, map[host.Endpoint]int{}
	if t.system == nil {
		return
	}
	t.log = t.openLog()
	switch t.name {
	case PHPFPM:
		t.pools = readPHPPools(t.system, t.mainPID)
	case HAProxy:
		t.maxconns = parseHAProxyLimits(readHAProxyConfig(t.system, t.mainPID))
	}
	t.readProcesses()
}

// readProcesses returns about the number of files that it read.
func (t *tier) readProcesses() (cost int) {
	if t.tree == nil {
		return 0
	}
	server, cost := t.tree.sample()
	server.UserTasks.Used = maxValue(server.UserTasks.Used, t.server.UserTasks.Used)
	server.GroupTasks.Used = maxValue(server.GroupTasks.Used, t.server.GroupTasks.Used)
	server.OwnGroupTasks = max(server.OwnGroupTasks, t.server.OwnGroupTasks)
	t.server, t.peakFiles = server, maxValue(t.peakFiles, server.Usage.MaxWorkerFiles)
	if t.name == PHPFPM && len(t.pools) != 1 {
		t.childPools = poolsOfChildren(t.system, t.tree.workers, t.childPools)
	}
	tree := *t.tree
	t.latestTree.Store(&tree)
	return cost
}

func maxValue(a, b host.Value) host.Value {
	if !a.Known || a.Below(b.N) {
		return b
	}
	return a
}

// addQueue starts to follow a listener.
func (t *tier) addQueue(at host.Endpoint, before *host.Listener) *queue {
	q := &queue{at: at, before: before}
	var configured bool
	if q.pool, configured = poolAt(t.pools, at); !configured && len(t.pools) == 1 {
		q.pool = t.pools[0]
	} else if !configured && t.childPools != nil && before.Listening() {
		// A child keeps only the listener of its own pool.
		for _, pid := range t.system.SocketHolders(t.tree.workers, before.Inodes) {
			q.pool.name = cmp.Or(q.pool.name, t.childPools[pid])
		}
	}
	t.queues = append(t.queues, q)
	t.record(q, before, t.watch.clock.elapsed())
	return q
}

func (t *tier) record(q *queue, listener *host.Listener, at time.Duration) {
	q.series.add(t.snapshot(q, listener, at))
}

func (t *tier) snapshot(q *queue, listener *host.Listener, at time.Duration) Snapshot {
	snapshot := Snapshot{At: at, Usage: t.server.Usage}
	if listener.Listening() {
		snapshot.Queued = host.Known(listener.Queued)
	}
	if t.childPools != nil && q.pool.name != "" {
		children := host.Known(0)
		for _, pool := range t.childPools {
			if pool == q.pool.name {
				children.N++
			}
		}
		snapshot.Usage.Workers, snapshot.Usage.Threads = children, children
	}
	return snapshot
}

// busiestQueue returns the queue in which most connections waited, or else the one that got the most.
func (t *tier) busiestQueue() *queue {
	if len(t.queues) == 0 {
		return &queue{}
	}
	return slices.MaxFunc(t.queues, func(a, b *queue) int {
		return cmp.Or(cmp.Compare(a.series.meanQueued(), b.series.meanQueued()), cmp.Compare(a.calls(), b.calls()))
	})
}

// calls sums the connections of other tiers over all surveys.
func (q *queue) calls() (sum int) {
	for _, l := range q.links {
		sum += l.calls()
	}
	return sum
}

// observe takes the last reading. after has the machine's limits, with the listener of q.
func (t *tier) observe(q *queue, after host.Limits, elapsed time.Duration) Observation {
	o := Observation{Before: t.machine, After: after, Elapsed: elapsed, PausedCounters: t.watch.pausedCounters}
	o.Before.Listener = q.before
	t.measureCPU(&o)
	o.Log, o.PeakWorkerFiles = t.log.matches(), t.peakFiles
	o.Snapshots = append(q.series.snapshots, t.snapshot(q, after.Listener, elapsed))
	t.dropSharedCounters(&o.After)
	o.Server = t.server
	o.Server.Listener, o.Server.Somaxconn = o.After.Listener, o.After.Somaxconn
	if t.tree != nil {
		o.QuotaGroup = t.tree.quotaGroup
	}
	o.Config = Config{Pool: q.pool.name, MaxChildren: q.pool.maxChildren, Frontend: maxconnAt(t.maxconns, q.at, false)}
	for _, to := range t.sortedLinks() {
		o.Upstreams = append(o.Upstreams, Upstream{Pending: t.links[to].medianPending(), Maxconn: maxconnAt(t.maxconns, to, true)})
	}
	return o
}

func (t *tier) sortedLinks() []host.Endpoint {
	var endpoints []host.Endpoint
	for to := range t.links {
		endpoints = append(endpoints, to)
	}
	slices.SortFunc(endpoints, func(a, b host.Endpoint) int { return cmp.Compare(a.String(), b.String()) })
	return endpoints
}
