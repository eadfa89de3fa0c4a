package load

import (
	"runtime/debug"
	"sync"
)

// manyHandshakes is the number of TLS connections from which their handshakes' garbage decides a job's peak memory.
const manyHandshakes = 2000

// eagerCollection has the garbage collector run sooner while any job asks for that. Once a
// job's connections stand it allocates next to nothing, so only its start pays.
type eagerCollection struct {
	mutex          sync.Mutex
	jobs, previous int
}

var eagerGC eagerCollection

func (e *eagerCollection) begin() {
	const percent = 30
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.jobs++; e.jobs == 1 {
		e.previous = debug.SetGCPercent(percent)
		debug.SetGCPercent(min(e.previous, percent))
	}
}

func (e *eagerCollection) end() {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.jobs--; e.jobs == 0 {
		debug.SetGCPercent(e.previous)
	}
}
