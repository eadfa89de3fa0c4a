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
	share   sender.WorkerResult
	err     error
}

func startOrder(w *Worker, c *claim, q *question, job []byte) *order {
	ctx, cancel := context.WithCancel(c.ctx)
	o := &order{
		worker: w, number: q.Order, cancel: cancel,
		start: make(chan workerTime, 1), ready: make(chan struct{}), done: make(chan struct{}),
	}
	go o.run(ctx, c, job, q.Part)
	return o
}

func (o *order) run(ctx context.Context, c *claim, data []byte, part load.Part) {
	defer close(o.done)
	defer o.cancel()
	c.busy.Lock()
	defer c.busy.Unlock()
	job, err := decodeJob(data)
	if job.Part = part; err != nil {
		o.err = errors.New("the job is not understood")
		return
	}
	if o.err = o.worker.permit(&job); o.err != nil {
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
		o.share = delivery.Workers[0]
		o.share.Caps = o.worker.Caps
		o.worker.Log(fmt.Sprintf("Sent %s to %s", human.Plural(o.share.Sample.Sent(), "request"), o.share.Sample.Address))
	}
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
