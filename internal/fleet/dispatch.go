package fleet

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
)

// maxChunk is small, as heartbeats wait behind one chunk for each worker.
const maxChunk = 32 << 10

// dispatch is the controller's state of one job, across all members.
type dispatch struct {
	watch   load.Watch
	members []*member

	// mutex also keeps the watch's functions from being called at the same time.
	mutex    sync.Mutex
	parts    []part
	ramping  bool
	reported time.Time
}

// part is what is known of one member's share.
type part struct {
	jobID          int64
	finished, good int64
	// windows are those not yet merged, and received counts all so far.
	windows  []load.Window
	received int
	result   *sender.WorkerResult
	started  time.Time
}

// Send implements sender.Sender. If any worker is lost, it stops the others and
// returns an error that matches sender.ErrWorkerLost, never a part of the figures.
func (f *Fleet) Send(ctx context.Context, job load.Job, watch load.Watch) (sender.Result, error) {
	members, err := f.ensureMembers(ctx)
	if err != nil {
		return sender.Result{}, err
	}
	shares := sender.Parts(&job, len(members))
	d := &dispatch{watch: watch, members: members[:len(shares)], parts: make([]part, len(shares))}
	if job.Target.Replay, err = excerpt(&job); err != nil {
		return sender.Result{}, err
	}
	data, err := encodeJob(job)
	if err != nil {
		return sender.Result{}, err
	}
	err = each(ctx, d.members, func(ctx context.Context, i int, m *member) error {
		return d.parts[i].prepare(ctx, m, data, shares[i])
	})
	if err == nil && watch.Ready != nil {
		err = watch.Ready()
	}
	if err == nil {
		at := time.Now().Add(d.startDelay())
		stop := d.startAfter(job.Ramp, at)
		err = each(ctx, d.members, func(ctx context.Context, i int, m *member) error { return d.follow(ctx, m, at, &d.parts[i]) })
		stop()
	}
	for _, m := range d.members {
		m.endJobs()
	}
	if err != nil {
		f.notifyAll(d.members, func(i int) request { return request{Op: opCancel, JobID: d.parts[i].jobID} })
		return sender.Result{}, err
	}
	return d.result(), nil
}

// prepare has the member set the job up. An upload that may have been lost is
// repeated under a new ID, so that the job cannot run twice.
func (p *part) prepare(ctx context.Context, m *member, data []byte, share load.Part) error {
	resp, err := p.upload(ctx, m, data, share)
	for end := time.Now().Add(lease); err != nil; resp, err = p.upload(ctx, m, data, share) {
		if ctx.Err() != nil || time.Now().After(end) {
			return m.timeoutError(ctx)
		}
		time.Sleep(retryPause)
	}
	for err = m.responseError(&resp); err == nil && !resp.Ready; {
		resp, err = m.call(ctx, request{Op: opReady, JobID: p.jobID})
	}
	return err
}

func (p *part) upload(ctx context.Context, m *member, data []byte, share load.Part) (resp response, err error) {
	p.jobID = m.nextJobID()
	// JSON makes a chunk a third larger.
	size := min(max(int(m.conn.MaxPayload()/2), 1<<10), maxChunk)
	for offset := 0; offset < len(data) && err == nil && !resp.Expired && resp.Refusal == ""; offset += size {
		req := request{Op: opUpload, JobID: p.jobID, Offset: offset, Chunk: data[offset:min(offset+size, len(data))]}
		if offset+size >= len(data) {
			req.Op, req.Part = opPrepare, share
		}
		resp, err = m.callOnce(ctx, req)
	}
	return resp, err
}

// startAfter calls the watch's Started at the end of a ramp that begins at the given time, or else by the time that stop returns.
func (d *dispatch) startAfter(ramp time.Duration, at time.Time) (stop func()) {
	start := sync.OnceFunc(func() {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		if d.ramping = false; d.watch.Started != nil {
			d.watch.Started()
		}
	})
	if d.ramping = ramp > 0; !d.ramping {
		start()
	}
	timer := time.AfterFunc(time.Until(at.Add(ramp)), start)
	return func() {
		timer.Stop()
		start()
	}
}

// startDelay is the time in which the start reaches every member, with room to spare.
func (d *dispatch) startDelay() time.Duration {
	slowest := slices.MaxFunc(d.members, func(a, b *member) int { return cmp.Compare(a.roundTrip(), b.roundTrip()) })
	return 30*time.Millisecond + 2*slowest.roundTrip() + time.Duration(len(d.members))*500*time.Microsecond
}

// follow starts the member's part at the given time, and polls it until it has ended.
func (d *dispatch) follow(ctx context.Context, m *member, at time.Time, p *part) error {
	remoteStart := m.toWorker(at)
	if _, err := m.call(ctx, request{Op: opStart, JobID: p.jobID, At: remoteStart}); err != nil {
		return err
	}
	for {
		resp, err := m.call(ctx, request{Op: opPoll, JobID: p.jobID, Windows: p.received})
		if err != nil {
			return err
		}
		if resp.Result != nil {
			resp.Result.Name = m.Name
		}
		if d.record(p, &resp, at.Add(time.Duration(resp.Started-remoteStart))); resp.Result != nil {
			return nil
		}
	}
}

func (d *dispatch) record(p *part, resp *response, started time.Time) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	p.finished, p.good = max(p.finished, resp.Finished), max(p.good, resp.Good)
	p.windows, p.received = append(p.windows, resp.Windows...), p.received+len(resp.Windows)
	p.result, p.started = resp.Result, started
	for d.windowIsComplete() {
		d.emitWindow()
	}
	if d.watch.Progress != nil && !d.ramping && time.Since(d.reported) >= maxPollWait {
		var finished, good int64
		for i := range d.parts {
			finished, good = finished+d.parts[i].finished, good+d.parts[i].good
		}
		d.reported = time.Now()
		d.watch.Progress(load.Progress{Finished: finished, Good: good})
	}
}

func (d *dispatch) windowIsComplete() bool {
	return slices.ContainsFunc(d.parts, func(p part) bool { return len(p.windows) > 0 }) &&
		!slices.ContainsFunc(d.parts, func(p part) bool { return len(p.windows) == 0 && p.result == nil })
}

func (d *dispatch) emitWindow() {
	var merged load.Window
	for i := range d.parts {
		if p := &d.parts[i]; len(p.windows) > 0 {
			merged.Add(&p.windows[0].Tally)
			merged.Start, merged.Length = p.windows[0].Start, max(merged.Length, p.windows[0].Length)
			p.windows = p.windows[1:]
		}
	}
	if d.watch.Window != nil {
		d.watch.Window(merged)
	}
}

// result merges the parts. Elapsed runs from the first attempt of any worker to the latest
// end of any, so that a late start lowers the rate and never raises it.
func (d *dispatch) result() sender.Result {
	var r sender.Result
	var starts, firsts, lasts []time.Time
	for i := range d.parts {
		p := &d.parts[i]
		sample := &p.result.Sample
		r.Workers = append(r.Workers, *p.result)
		r.Sample.Merge(sample)
		r.Sample.Stop = cmp.Or(r.Sample.Stop, sample.Stop)
		r.Sample.Address, r.Sample.Software = cmp.Or(r.Sample.Address, sample.Address), cmp.Or(r.Sample.Software, sample.Software)
		starts = append(starts, p.started)
		// A worker with nothing to send is busy for a moment, which says nothing of the load.
		if sample.Sent() > 0 {
			r.Sample.CPU = max(r.Sample.CPU, sample.CPU)
			first := p.started.Add(sample.Delay)
			firsts, lasts = append(firsts, first), append(lasts, first.Add(sample.Elapsed))
		}
	}
	span := func(from, to []time.Time) time.Duration {
		if len(from) == 0 {
			return 0
		}
		return slices.MaxFunc(to, time.Time.Compare).Sub(slices.MinFunc(from, time.Time.Compare))
	}
	r.Sample.Elapsed, r.StartSpread = span(firsts, lasts), span(starts, starts)
	if len(firsts) > 0 {
		r.Sample.Delay = slices.MinFunc(firsts, time.Time.Compare).Sub(slices.MinFunc(starts, time.Time.Compare))
	}
	return r
}
