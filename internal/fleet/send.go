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

// largestPiece is small, as heartbeats wait behind one piece for each worker.
const largestPiece = 32 << 10

// sortie is one job on its way through the members.
type sortie struct {
	watch   load.Watch
	members []*member

	// mutex also keeps the watch's functions from being called at the same time.
	mutex    sync.Mutex
	parts    []part
	reported time.Time
}

// part is what is known of one member's share.
type part struct {
	order          int64
	finished, good int64
	// windows are those not yet merged, the last of received in all.
	windows  []load.Window
	received int
	share    *sender.WorkerResult
	started  time.Time
}

// Send implements sender.Sender. If any worker is lost, it stops the others and
// returns an error that matches sender.ErrWorkerLost, never a part of the figures.
func (f *Fleet) Send(ctx context.Context, job load.Job, watch load.Watch) (sender.Result, error) {
	members, err := f.complete(ctx)
	if err != nil {
		return sender.Result{}, err
	}
	shares := sender.Parts(&job, len(members))
	s := &sortie{watch: watch, members: members[:len(shares)], parts: make([]part, len(shares))}
	data, err := encodeJob(job)
	if err != nil {
		return sender.Result{}, err
	}
	err = each(ctx, s.members, func(ctx context.Context, i int, m *member) error {
		return s.parts[i].prepare(ctx, m, data, shares[i])
	})
	if err == nil && watch.Ready != nil {
		err = watch.Ready()
	}
	if err == nil {
		at := time.Now().Add(s.lead())
		err = each(ctx, s.members, func(ctx context.Context, i int, m *member) error { return s.follow(ctx, m, at, &s.parts[i]) })
	}
	for _, m := range s.members {
		m.endOrders()
	}
	if err != nil {
		f.tellAll(s.members, func(i int) question { return question{Verb: verbCancel, Order: s.parts[i].order} })
		return sender.Result{}, err
	}
	return s.delivery(), nil
}

// prepare has the member set the job up. An order that may have been lost is
// not sent again: a new one, with a new number, takes its place.
func (p *part) prepare(ctx context.Context, m *member, data []byte, share load.Part) error {
	a, err := p.upload(ctx, m, data, share)
	for end := time.Now().Add(lease); err != nil; a, err = p.upload(ctx, m, data, share) {
		if ctx.Err() != nil || time.Now().After(end) {
			return m.giveUp(ctx)
		}
		time.Sleep(retryPause)
	}
	for err = m.objection(&a); err == nil && !a.Ready; {
		a, err = m.ask(ctx, question{Verb: verbReady, Order: p.order})
	}
	return err
}

func (p *part) upload(ctx context.Context, m *member, data []byte, share load.Part) (a answer, err error) {
	p.order = m.nextOrder()
	// JSON makes a piece a third larger.
	size := min(max(int(m.conn.MaxPayload()/2), 1<<10), largestPiece)
	for offset := 0; offset < len(data) && err == nil && !a.Lapsed && a.Refusal == ""; offset += size {
		q := question{Verb: verbUpload, Order: p.order, Offset: offset, Piece: data[offset:min(offset+size, len(data))]}
		if offset+size >= len(data) {
			q.Verb, q.Part = verbOrder, share
		}
		a, err = m.try(ctx, q)
	}
	return a, err
}

// lead is the time in which the start reaches every member, with room to spare.
func (s *sortie) lead() time.Duration {
	slowest := slices.MaxFunc(s.members, func(a, b *member) int { return cmp.Compare(a.roundTrip(), b.roundTrip()) })
	return 30*time.Millisecond + 2*slowest.roundTrip() + time.Duration(len(s.members))*500*time.Microsecond
}

func (s *sortie) follow(ctx context.Context, m *member, at time.Time, p *part) error {
	startThere := m.toWorker(at)
	if _, err := m.ask(ctx, question{Verb: verbStart, Order: p.order, At: startThere}); err != nil {
		return err
	}
	for {
		a, err := m.ask(ctx, question{Verb: verbPoll, Order: p.order, Windows: p.received})
		if err != nil {
			return err
		}
		if a.Share != nil {
			a.Share.Name = m.Name
		}
		if s.note(p, &a, at.Add(time.Duration(a.Started-startThere))); a.Share != nil {
			return nil
		}
	}
}

func (s *sortie) note(p *part, a *answer, started time.Time) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	p.finished, p.good = max(p.finished, a.Finished), max(p.good, a.Good)
	p.windows, p.received = append(p.windows, a.Windows...), p.received+len(a.Windows)
	p.share, p.started = a.Share, started
	for s.windowIsWhole() {
		s.emitWindow()
	}
	if s.watch.Progress != nil && time.Since(s.reported) >= longestPoll {
		var finished, good int64
		for i := range s.parts {
			finished, good = finished+s.parts[i].finished, good+s.parts[i].good
		}
		s.reported = time.Now()
		s.watch.Progress(finished, good)
	}
}

func (s *sortie) windowIsWhole() bool {
	return slices.ContainsFunc(s.parts, func(p part) bool { return len(p.windows) > 0 }) &&
		!slices.ContainsFunc(s.parts, func(p part) bool { return len(p.windows) == 0 && p.share == nil })
}

func (s *sortie) emitWindow() {
	var merged load.Window
	for i := range s.parts {
		if p := &s.parts[i]; len(p.windows) > 0 {
			merged.Add(&p.windows[0].Tally)
			merged.Start, merged.Length = p.windows[0].Start, max(merged.Length, p.windows[0].Length)
			p.windows = p.windows[1:]
		}
	}
	if s.watch.Window != nil {
		s.watch.Window(merged)
	}
}

// delivery times the whole from the first attempt of any worker to the last
// reply of any, so that a late start lowers the rate and never raises it.
func (s *sortie) delivery() sender.Result {
	var d sender.Result
	var starts, firsts, lasts []time.Time
	for i := range s.parts {
		p := &s.parts[i]
		sample := &p.share.Sample
		d.Workers = append(d.Workers, *p.share)
		d.Sample.Add(&sample.Tally)
		d.Sample.Stop, d.Sample.CPU = cmp.Or(d.Sample.Stop, sample.Stop), max(d.Sample.CPU, sample.CPU)
		d.Sample.Address, d.Sample.Software = cmp.Or(d.Sample.Address, sample.Address), cmp.Or(d.Sample.Software, sample.Software)
		starts = append(starts, p.started)
		if sample.Sent() > 0 {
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
	d.Sample.Elapsed, d.StartSpread = span(firsts, lasts), span(starts, starts)
	return d
}
