package observe

import (
	"time"

	"benchmatrix/internal/host"
)

// baseline keeps the CPU time of every process from the start of a watch, and what each used during
// the pauses. A tier that is found under load can thus be counted from the first moment.
type baseline struct {
	// tree is the machine as it was at the start.
	tree        processTree
	first, rest map[int]time.Duration
	// atPause is nil outside a pause.
	atPause map[int]time.Duration
}

func newBaseline(tree *processTree) *baseline {
	b := &baseline{tree: *tree, rest: map[int]time.Duration{}}
	b.first = b.read()
	return b
}

func (b *baseline) read() map[int]time.Duration {
	sys, pids := b.tree.system, b.tree.programs()
	times := make(map[int]time.Duration, len(pids))
	if sys.Self() != 0 {
		for _, pid := range pids {
			times[pid] = sys.CPUClock(pid)
		}
		return times
	}
	files := sys.Files(formatEach("/proc/%d/schedstat", pids))
	for _, pid := range pids {
		times[pid] = max(time.Duration(b.tree.table[pid].ticks)*time.Second/ticksPerSecond, time.Duration(host.Field(files[procPath(pid, "schedstat")], 0).N))
	}
	return times
}

func (b *baseline) pause() { b.atPause = b.read() }

func (b *baseline) resume() {
	for pid, now := range b.read() {
		b.rest[pid] += max(0, now-b.atPause[pid])
	}
	b.atPause = nil
}

// since splits what a program has used since the start, given the seconds that it has used in all.
func (b *baseline) since(roots []processID, total float64) (loaded, rested float64) {
	then := b.tree
	then.roots = roots
	then.findMembers()
	for _, pid := range then.members {
		total, rested = total-b.first[pid].Seconds(), rested+b.rest[pid].Seconds()
		if !then.isClientAncestor() {
			total -= float64(then.table[pid].childTicks) / ticksPerSecond
		}
	}
	return max(0, total-rested), rested
}
