package fleet

import (
	"context"
	"sync"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
)

// claim is a run's hold on a worker.
type claim struct {
	run, controller string
	// ctx ends with the claim, and timer ends it when the lease runs out.
	ctx   context.Context
	end   context.CancelFunc
	timer *time.Timer

	// busy makes a job wait for the end of the one that it replaces.
	busy  sync.Mutex
	local sender.Local

	upload      []byte
	uploadOrder int64
	order       *order
}

// renew returns the claim of the question's run, if it has or now gets one.
func (w *Worker) renew(q *question) (*claim, answer) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	a := answer{LastOrder: w.lastOrder}
	if w.claim == nil && q.Verb == verbClaim && q.Run != "" {
		c := &claim{run: q.Run, controller: human.OneLine(q.Controller), local: w.newLocal()}
		c.ctx, c.end = context.WithCancel(context.Background())
		c.timer = time.AfterFunc(lease, func() {
			w.drop(func(held *claim) bool { return held == c }, "no word from it for "+human.Duration(lease))
		})
		w.claim = c
		w.Log("Working for " + c.controller)
	}
	switch {
	case w.claim == nil:
		a.Lapsed = q.Run != ""
		return nil, a
	case w.claim.run != q.Run:
		a.BusyWith = w.claim.controller
		return nil, a
	}
	w.claim.timer.Reset(lease)
	if o := w.claim.order; o != nil && o.number <= q.Ended {
		o.cancel()
	}
	return w.claim, a
}

func (w *Worker) newLocal() sender.Local {
	return sender.Local{Engine: load.Default(), Lookup: w.Allowed.lookup}
}

// drop ends the claim, if it matches, and with it any load.
func (w *Worker) drop(matches func(*claim) bool, why string) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if c := w.claim; c != nil && matches(c) {
		c.timer.Stop()
		c.end()
		w.claim = nil
		w.Log("Free of " + c.controller + ": " + why)
	}
}

// receive takes a piece of a job. With the last one it returns the order, which
// prepares the job and sends nothing yet.
func (w *Worker) receive(c *claim, q *question) (*order, answer) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if q.Order > c.uploadOrder {
		c.upload, c.uploadOrder = nil, q.Order
	}
	if q.Order <= w.lastOrder || q.Order != c.uploadOrder || q.Offset != len(c.upload) {
		return nil, answer{Lapsed: true}
	}
	if len(c.upload)+len(q.Piece) > maxMessage {
		return nil, answer{Refusal: errTooLarge.Error()}
	}
	if c.upload = append(c.upload, q.Piece...); q.Verb == verbUpload {
		return nil, answer{}
	}
	if c.order != nil {
		c.order.cancel()
	}
	c.order = startOrder(w, c, q, c.upload)
	w.lastOrder, c.upload = q.Order, nil
	return c.order, answer{}
}
