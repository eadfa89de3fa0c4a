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
	uploadJobID int64
	job         *workerJob
}

// renew extends the lease of the request's run, or grants it a claim on opClaim.
// The claim is nil if the run holds none.
func (w *Worker) renew(req *request) (*claim, response) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	resp := response{LastJobID: w.lastJobID}
	if w.claim == nil && req.Op == opClaim && req.Run != "" {
		c := &claim{run: req.Run, controller: human.OneLine(req.Controller), local: w.newLocal()}
		c.ctx, c.end = context.WithCancel(context.Background())
		c.timer = time.AfterFunc(lease, func() {
			w.drop(func(held *claim) bool { return held == c }, "no word from it for "+human.Duration(lease))
		})
		w.claim = c
		w.Log("Working for " + c.controller)
	}
	switch {
	case w.claim == nil:
		resp.Expired = req.Run != ""
		return nil, resp
	case w.claim.run != req.Run:
		resp.BusyWith = w.claim.controller
		return nil, resp
	}
	w.claim.timer.Reset(lease)
	if j := w.claim.job; j != nil && j.id <= req.EndedJobID {
		j.cancel()
	}
	return w.claim, resp
}

func (w *Worker) newLocal() sender.Local {
	return sender.Local{SharesSources: true, Engine: load.Default(), Lookup: w.Allowed.lookup}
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

// receive takes a chunk of a job. With the last one it returns the job, which is
// being prepared and sends nothing yet.
func (w *Worker) receive(c *claim, req *request) (*workerJob, response) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if req.JobID > c.uploadJobID {
		c.upload, c.uploadJobID = nil, req.JobID
	}
	if req.JobID <= w.lastJobID || req.JobID != c.uploadJobID || req.Offset != len(c.upload) {
		return nil, response{Expired: true}
	}
	if len(c.upload)+len(req.Chunk) > maxMessage {
		return nil, response{Refusal: errTooLarge.Error()}
	}
	if c.upload = append(c.upload, req.Chunk...); req.Op == opUpload {
		return nil, response{}
	}
	if c.job != nil {
		c.job.cancel()
	}
	c.job = startJob(w, c, req, c.upload)
	w.lastJobID, c.upload = req.JobID, nil
	return c.job, response{}
}
