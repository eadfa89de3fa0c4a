package fleet

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"benchmatrix/internal/human"
	"benchmatrix/internal/sender"
	"benchmatrix/matrix"
)

const (
	// patience is how long one try of a question waits. A look may take a name's lookup.
	patience = lease/2 + heartbeat
	// clockDrift is the most that two monotonic clocks run apart, per unit of time.
	clockDrift = 1e-4
)

// member is the controller's side of one worker.
type member struct {
	matrix.WorkerInfo
	conn    *nats.Conn
	subject string
	// run is empty for a worker that is only looked at.
	run string

	mutex     sync.Mutex
	clock     clockReading
	lastOrder int64
	lost      bool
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

// try asks once. Every answer is also a reading of the worker's clock.
func (m *member) try(ctx context.Context, q question) (answer, error) {
	wait := patience
	if q.Verb == verbPoll || q.Verb == verbStart || q.Verb == verbClock {
		// These are lost when a node of a cluster goes, and time matters then.
		wait = longestPoll + heartbeat + 2*m.roundTrip()
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	q.Run, q.Expires = m.run, m.toWorker(time.Now().Add(lease))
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

// ask tries until the worker answers, or has been silent for so long that it has stopped its load.
func (m *member) ask(ctx context.Context, q question) (answer, error) {
	var a answer
	err := m.persist(ctx, func(ctx context.Context) (err error) {
		a, err = m.try(ctx, q)
		return err
	})
	if err != nil {
		return a, err
	}
	return a, m.objection(&a)
}

func (m *member) persist(ctx context.Context, try func(context.Context) error) error {
	for end := time.Now().Add(lease); ; {
		err := try(ctx)
		switch {
		case err == nil || ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, nats.ErrMaxPayload):
			return fmt.Errorf("the hub's max_payload is too small: %w", err)
		case time.Now().Before(end):
			time.Sleep(50 * time.Millisecond)
		case !m.conn.IsConnected():
			return m.lose("cannot be reached, as the hub is gone")
		default:
			return m.lose("has not answered for " + human.Duration(lease))
		}
	}
}

func (m *member) objection(a *answer) error {
	switch {
	case a.Refusal != "":
		return fmt.Errorf("worker %s refuses: %s", m.Name, human.OneLine(a.Refusal))
	case a.Lapsed:
		return m.lose("gave up, as it had no word from this run in time")
	}
	return nil
}
