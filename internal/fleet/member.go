package fleet

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"benchmatrix/internal/human"
	"benchmatrix/internal/sender"
	"benchmatrix/matrix"
)

const (
	// patience is how long a question waits that is asked only once.
	patience = lease/2 + heartbeat
	// againAfter is when an unanswered question is repeated, and retryPause when a failed one is.
	againAfter = longestPoll + heartbeat
	retryPause = 50 * time.Millisecond
	// clockDrift is the most that two monotonic clocks run apart, per unit of time.
	clockDrift = 1e-4
)

// member is the controller's side of one worker.
type member struct {
	matrix.WorkerInfo
	conn    *nats.Conn
	subject string
	network string
	// run is empty for a worker that is only looked at.
	run string

	mutex     sync.Mutex
	clock     clockReading
	lastOrder int64
	// endedOrder is the last one that the controller no longer follows.
	endedOrder int64
	lost       bool
}

// clockReading ties a worker's clock to this machine's, to within half of the round trip.
type clockReading struct {
	here  time.Time
	there workerTime
	trip  time.Duration
}

func (r clockReading) doubt(now time.Time) time.Duration {
	return r.trip/2 + time.Duration(clockDrift*float64(now.Sub(r.here)))
}

func (m *member) toWorker(t time.Time) workerTime {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.clock.there + workerTime(t.Sub(m.clock.here))
}

func (m *member) roundTrip() time.Duration {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.clock.trip
}

func (m *member) nextOrder() int64 {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.lastOrder++
	return m.lastOrder
}

// endOrders makes every later question, heartbeats too, stop the jobs so far.
func (m *member) endOrders() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.endedOrder = m.lastOrder
}

func (m *member) isLost() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.lost
}

func (m *member) lose(how string) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.lost = true
	return fmt.Errorf("%w: %s %s", sender.ErrWorkerLost, m.Name, how)
}

func (m *member) try(ctx context.Context, q question) (answer, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return m.request(ctx, q)
}

// request asks once. Every answer is also a reading of the worker's clock.
func (m *member) request(ctx context.Context, q question) (answer, error) {
	q.Run, q.Expires = m.run, m.toWorker(time.Now().Add(lease))
	m.mutex.Lock()
	q.Ended = m.endedOrder
	m.mutex.Unlock()
	data, err := encode(&q)
	if err != nil {
		return answer{}, err
	}
	sent := time.Now()
	reply, err := m.conn.RequestWithContext(ctx, m.subject, data)
	if err != nil {
		return answer{}, err
	}
	now := time.Now()
	var a answer
	if err := decode(reply.Data, &a); err != nil {
		return answer{}, err
	}
	reading := clockReading{here: sent.Add(now.Sub(sent) / 2), there: a.Now, trip: now.Sub(sent)}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.clock.here.IsZero() || reading.doubt(now) <= m.clock.doubt(now) {
		m.clock = reading
	}
	m.lastOrder = max(m.lastOrder, a.LastOrder)
	return a, nil
}

// ask repeats a question until the worker answers, or has been silent for so long
// that it has stopped its load. A slow answer counts as much as that to a repeat,
// since a message that a cluster lost looks the same as one behind a full link.
func (m *member) ask(ctx context.Context, q question) (answer, error) {
	asking, cancel := context.WithTimeout(ctx, lease+heartbeat)
	defer cancel()
	answers := make(chan answer, 1)
	for {
		failed := make(chan struct{})
		go func() {
			a, err := m.request(asking, q)
			if err != nil {
				time.AfterFunc(retryPause, func() { close(failed) })
				return
			}
			select {
			case answers <- a:
			default:
			}
		}()
		select {
		case a := <-answers:
			return a, m.objection(&a)
		case <-asking.Done():
			return answer{}, m.giveUp(ctx)
		case <-failed:
		case <-time.After(againAfter):
		}
	}
}

func (m *member) giveUp(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !m.conn.IsConnected():
		return m.lose("cannot be reached, as the hub is gone")
	}
	return m.lose("has not answered for " + human.Duration(lease))
}

func (m *member) objection(a *answer) error {
	switch {
	case a.Refusal != "":
		return fmt.Errorf("worker %s refuses: %s", m.Name, human.OneLine(a.Refusal))
	case a.Lapsed:
		return m.lose("was stopped, or had no word from this run for " + human.Duration(lease))
	}
	return nil
}
