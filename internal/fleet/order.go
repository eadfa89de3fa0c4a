package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
)

const (
	// startWait is how long a prepared job waits for the others to be ready.
	startWait = time.Minute
	// windowsPerPoll keeps an answer small.
	windowsPerPoll = 8
)

// order is one job on a worker, from its preparation to its result.
type order struct {
	worker *Worker
	number int64
	cancel context.CancelFunc
	// start has room for one time, so a second start has no effect.
	start       chan workerTime
	ready, done chan struct{}

	mutex          sync.Mutex
	finished, good int64
	// windows are those that the controller has not confirmed, after delivered others.
	windows   []load.Window
	delivered int

	// These are valid once done is closed.
	started workerTime
	share   sender.Share
	err     error
}

// receive takes a piece of a job. With the last one it prepares the job, which sends nothing yet.
func (w *Worker) receive(c *claim, q *question) answer {
	o, job, refusal := w.accept(c, q)
	if o == nil {
		return refusal
	}
	ctx, cancel := context.WithCancel(c.ctx)
	o.cancel = cancel
	w.mutex.Lock()
	if c.order != nil {
		c.order.cancel()
	}
	c.order = o
	w.mutex.Unlock()
	go o.run(ctx, c, job)
	return o.awaitReady()
}

func (w *Worker) accept(c *claim, q *question) (*order, load.Job, answer) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	var job load.Job
	if q.Offset == 0 {
		c.upload, c.uploadOrder = nil, q.Order
	}
	if q.Order <= w.lastOrder || q.Order != c.uploadOrder || q.Offset != len(c.upload) {
		return nil, job, answer{Lapsed: true}
	}
	if len(c.upload)+len(q.Piece) > maxMessage {
		return nil, job, answer{Refusal: "the job is larger than " + human.Bytes(maxMessage)}
	}
	if c.upload = append(c.upload, q.Piece...); q.Verb == verbUpload {
		return nil, job, answer{}
	}
	data := c.upload
	w.lastOrder, c.upload = q.Order, nil
	if err := decode(data, &job); err != nil {
		return nil, job, answer{Refusal: "the job is not understood"}
	}
	if refusal := w.Caps.Refusal(job, job.Part); refusal != "" {
		return nil, job, answer{Refusal: refusal}
	}
	w.Caps.Bound(&job)
	o := &order{worker: w, number: q.Order, start: make(chan workerTime, 1), ready: make(chan struct{}), done: make(chan struct{})}
	return o, job, answer{}
}

func (o *order) run(ctx context.Context, c *claim, job load.Job) {
	defer close(o.done)
	defer o.cancel()
	c.busy.Lock()
	defer c.busy.Unlock()
	if o.err = o.worker.permit(ctx, &job); o.err != nil {
		return
	}
	delivery, err := c.local.Send(ctx, job, load.Watch{
		Ready: func() error { return o.awaitStart(ctx) },
		Progress: func(finished, good int64) {
			o.mutex.Lock()
			defer o.mutex.Unlock()
			o.finished, o.good = finished, good
		},
		Window: func(window load.Window) {
			o.mutex.Lock()
			defer o.mutex.Unlock()
			o.windows = append(o.windows, window)
		},
	})
	if o.err = err; err == nil {
		o.share = delivery.Shares[0]
		o.worker.Log(fmt.Sprintf("Sent %s to %s", human.Plural(o.share.Sample.Sent(), "request"), o.share.Sample.Address))
	}
}

// permit refuses what the lookup would not be asked about, and what is too large to set up.
func (w *Worker) permit(ctx context.Context, job *load.Job) error {
	const mostConnections = 1_000_000
	if job.Concurrency > mostConnections || job.Connections() > mostConnections {
		return errors.New("the job has more than " + human.Plural(mostConnections, "connection"))
	}
	dials, err := job.Target.Dials()
	for i := 0; i < len(dials) && err == nil; i++ {
		_, err = w.Allowed.lookup(ctx, dials[i])
	}
	return err
}

func (o *order) awaitStart(ctx context.Context) error {
	close(o.ready)
	ctx, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	select {
	case at := <-o.start:
		select {
		case <-time.After(time.Duration(at - o.worker.now())):
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	o.started = o.worker.now()
	return ctx.Err()
}

// awaitReady answers in time for the lease. A job that needs longer is asked about by verbPoll.
func (o *order) awaitReady() answer {
	select {
	case <-o.ready:
		return answer{Ready: true}
	case <-o.done:
		return o.result()
	case <-time.After(longestPoll):
		return answer{}
	}
}

func (o *order) answer(q *question) answer {
	switch q.Verb {
	case verbStart:
		select {
		case o.start <- q.At:
		default:
		}
		return answer{}
	case verbCancel:
		o.cancel()
		<-o.done
		return answer{}
	case verbReady:
		return o.awaitReady()
	case verbPoll:
		return o.poll(q.Windows)
	}
	return answer{Refusal: "the question is not understood"}
}

func (o *order) poll(confirmed int) answer {
	var a answer
	o.mutex.Lock()
	drop := min(max(confirmed-o.delivered, 0), len(o.windows))
	o.windows, o.delivered = o.windows[drop:], o.delivered+drop
	backlog := len(o.windows) > 0
	o.mutex.Unlock()

	wait := longestPoll
	if backlog {
		wait = 0
	}
	select {
	case <-o.done:
		a = o.result()
	case <-time.After(wait):
	}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	// An answer that the controller no longer waits for may have dropped further windows.
	if confirmed != o.delivered {
		return answer{}
	}
	a.Finished, a.Good, a.Windows = o.finished, o.good, o.windows[:min(len(o.windows), windowsPerPoll)]
	if len(a.Windows) < len(o.windows) {
		a.Share = nil
	}
	return a
}

func (o *order) result() answer {
	switch {
	case errors.Is(o.err, context.Canceled) || errors.Is(o.err, context.DeadlineExceeded):
		return answer{Lapsed: true}
	case o.err != nil:
		return answer{Refusal: o.err.Error()}
	}
	return answer{Share: &o.share, Started: o.started}
}
