package exec

import (
	"sync"

	"benchmatrix/internal/measure"
)

// windowQueue writes windows from a goroutine of its own, so that a slow disk
// cannot hold up the load. Those that gather during one write go out in the next.
type windowQueue struct {
	mutex   sync.Mutex
	waiting []measure.Window
	wake    chan struct{}
	writer  sync.WaitGroup
}

func newWindowQueue(write func([]measure.Window) error, fail func(error)) *windowQueue {
	q := &windowQueue{wake: make(chan struct{}, 1)}
	q.writer.Go(func() {
		for range q.wake {
			q.mutex.Lock()
			windows := q.waiting
			q.waiting = nil
			q.mutex.Unlock()
			if err := write(windows); err != nil {
				fail(err)
				return
			}
		}
	})
	return q
}

// add never waits for the writer.
func (q *windowQueue) add(window measure.Window) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.waiting = append(q.waiting, window); len(q.waiting) == 1 {
		q.wake <- struct{}{}
	}
}

// drain returns once all windows are written, or a write has failed.
func (q *windowQueue) drain() {
	close(q.wake)
	q.writer.Wait()
}
