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
	// windowsPerPoll keeps a response small.
	windowsPerPoll = 8
)

// workerJob is one job on a worker, from its preparation to its result.
type workerJob struct {
	worker *Worker
	id     int64
	cancel context.CancelFunc
	// start has room for one time, so a second start has no effect.
	start       chan workerTime
	ready, done chan struct{}

	mutex          sync.Mutex
	finished, good int64
	// windows are those that the controller has not confirmed, and delivered counts the others.
	windows   []load.Window
	delivered int

	// These are valid once done is closed.
	started workerTime
	outcome sender.WorkerResult
	err     error
}

func startJob(w *Worker, c *claim, req *request, data []byte) *workerJob {
	ctx, cancel := context.WithCancel(c.ctx)
	j := &workerJob{
		worker: w, id: req.JobID, cancel: cancel,
		start: make(chan workerTime, 1), ready: make(chan struct{}), done: make(chan struct{}),
	}
	go j.run(ctx, c, data, req.Part)
	return j
}

func (j *workerJob) run(ctx context.Context, c *claim, data []byte, part load.Part) {
	defer close(j.done)
	defer j.cancel()
	c.busy.Lock()
	defer c.busy.Unlock()
	job, err := decodeJob(data)
	if job.Part = part; err != nil {
		j.err = errors.New("the job is not understood")
		return
	}
	if j.err = j.worker.permit(&job); j.err != nil {
		return
	}
	result, err := c.local.Send(ctx, job, load.Watch{
		Ready: func() error { return j.awaitStart(ctx) },
		Progress: func(p load.Progress) {
			j.mutex.Lock()
			defer j.mutex.Unlock()
			j.finished, j.good = p.Finished, p.Good
		},
		Window: func(window load.Window) {
			j.mutex.Lock()
			defer j.mutex.Unlock()
			j.windows = append(j.windows, window)
		},
	})
	if j.err = err; err == nil {
		j.outcome = result.Workers[0]
		j.outcome.Caps = j.worker.Caps
		j.worker.Log(fmt.Sprintf("Sent %s to %s", human.Plural(j.outcome.Sample.Sent(), "request"), j.outcome.Sample.Address))
	}
}

func (j *workerJob) awaitStart(ctx context.Context) error {
	close(j.ready)
	ctx, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	select {
	case at := <-j.start:
		select {
		case <-time.After(time.Duration(at - j.worker.now())):
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
	j.started = j.worker.now()
	return ctx.Err()
}

// awaitReady waits briefly for the job to be prepared. If that takes longer, the
// controller asks again with opReady.
func (j *workerJob) awaitReady() response {
	select {
	case <-j.ready:
		return response{Ready: true}
	case <-j.done:
		return j.result()
	case <-time.After(maxPollWait):
		return response{}
	}
}

func (j *workerJob) respond(req *request) response {
	switch req.Op {
	case opStart:
		select {
		case j.start <- req.At:
		default:
		}
		return response{}
	case opCancel:
		j.cancel()
		<-j.done
		return response{}
	case opReady:
		return j.awaitReady()
	case opPoll:
		return j.poll(req.Windows)
	}
	return response{Refusal: "the request is not understood"}
}

// poll returns the progress, the windows after the confirmed ones, and at last the result.
func (j *workerJob) poll(confirmed int) response {
	var resp response
	j.mutex.Lock()
	drop := min(max(confirmed-j.delivered, 0), len(j.windows))
	j.windows, j.delivered = j.windows[drop:], j.delivered+drop
	backlog := len(j.windows) > 0
	j.mutex.Unlock()

	wait := maxPollWait
	if backlog {
		wait = 0
	}
	select {
	case <-j.done:
		resp = j.result()
	case <-time.After(wait):
	}
	j.mutex.Lock()
	defer j.mutex.Unlock()
	// A later poll has confirmed more windows meanwhile, so this one is stale.
	if confirmed != j.delivered {
		return response{}
	}
	resp.Finished, resp.Good, resp.Windows = j.finished, j.good, j.windows[:min(len(j.windows), windowsPerPoll)]
	if len(resp.Windows) < len(j.windows) {
		resp.Result = nil
	}
	return resp
}

func (j *workerJob) result() response {
	switch {
	case errors.Is(j.err, context.Canceled) || errors.Is(j.err, context.DeadlineExceeded):
		return response{Expired: true}
	case j.err != nil:
		return response{Refusal: j.err.Error()}
	}
	return response{Result: &j.outcome, Started: j.started}
}
