package diagnose

import (
	"cmp"
	"fmt"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// maxChildren returns the limit of php-fpm's pool, from the best source that has it.
func (e *Evidence) maxChildren() host.Value {
	log, config := e.Server.Log, e.Server.Config
	if log.MaxChildren > 0 && (config.Pool == "" || config.Pool == log.Pool) {
		return host.Known(log.MaxChildren)
	}
	// The status page may be that of another pool, so the configuration comes first if the pool has that size.
	if config.MaxChildren == host.Known(e.pool().max) {
		return config.MaxChildren
	}
	return cmp.Or(e.Server.Status.Slots, config.MaxChildren)
}

func (e *Evidence) phpPoolName() string {
	if name := cmp.Or(e.Server.Config.Pool, e.Server.Log.Pool); name != "" {
		return "php-fpm's pool " + human.OneLine(name)
	}
	return "php-fpm's pool"
}

// fullPHPPool explains a lasting accept queue by the number of children, each of which serves one request at a time.
func (e *Evidence) fullPHPPool() Finding {
	p, limit := e.pool(), e.maxChildren()
	if p.max == 0 {
		return e.fullUnseenPHPPool()
	}
	if !e.queuePersisted() || e.Sample.OK == 0 || p.max >= e.connections() || e.hadIdleWorkers(p) && !e.turnedAway() || !e.hadCoresToSpare(p.max) {
		return Finding{}
	}
	if !e.atLimit(p) {
		return e.tooShortToTell(p)
	}
	share, _ := e.Server.CPU()
	note := fmt.Sprintf("%s while every child of %s was busy, with its CPU at %.0f%%. ", e.waited(), e.phpPoolName(), 100*share)
	if limit.Known && limit.N != p.max {
		return Finding{Cause: matrix.CauseServerWorkers, Note: note + fmt.Sprintf(
			"It had %s, although pm.max_children is %s: reload php-fpm, or raise process.max.", human.Count(p.max), human.Count(limit.N))}
	}
	return Finding{Cause: matrix.CauseServerWorkers, Note: note + fmt.Sprintf("Raise pm.max_children (now %s), as far as the memory allows.", human.Count(p.max))}
}

// fullUnseenPHPPool judges by the status page or the log, for when the processes cannot be read.
func (e *Evidence) fullUnseenPHPPool() Finding {
	const unknownCPU = "If it has CPU to spare, raise pm.max_children."
	status, limit := e.Server.Status, e.maxChildren()
	// The page is served by a child, so a late reply also means that none was free.
	full := status.Full + status.TimedOut
	switch {
	case !limit.Below(e.connections()) || e.Sample.OK == 0:
	case full > 0 && 2*full >= status.Polls:
		return Finding{Cause: matrix.CauseServerWorkers, Note: fmt.Sprintf(
			"php-fpm has a pm.max_children of %s for %s, and its status page showed no idle child, or did not answer, %s of %s. %s",
			human.Count(limit.N), human.Plural(e.Connections, "connection"), human.Count(full), human.Plural(status.Polls, "time"), unknownCPU)}
	case e.Server.Log.MaxChildren > 0 && e.queuePersisted():
		return Finding{Cause: matrix.CauseServerWorkers, Note: fmt.Sprintf(
			"%s, and the log says that %s reached its pm.max_children of %s. %s", e.waited(), e.phpPoolName(), human.Count(limit.N), unknownCPU)}
	}
	return e.fullPool()
}

// growingPHPPool adds to the note on a cold pool that its limit is too low as well.
func (e *Evidence) growingPHPPool(growing Finding) Finding {
	if limit, wanted := e.maxChildren(), e.pool().max+e.queue().median; growing.Note != "" && e.queuePersisted() && limit.Below(wanted) {
		growing.Note += fmt.Sprintf(" Its pm.max_children of %s is also below the %s that it had at a time.", human.Count(limit.N), human.Plural(wanted, "request"))
	}
	return growing
}
