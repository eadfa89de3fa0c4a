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
	// requestTimeout bounds a request that is sent only once.
	requestTimeout = lease/2 + heartbeat
	// resendAfter is when an unanswered request is repeated, and retryPause when a failed one is.
	resendAfter = maxPollWait + heartbeat
	retryPause  = 50 * time.Millisecond
	// clockDrift is the maximum rate at which two monotonic clocks run apart.
	clockDrift = 1e-4
)

// member is the controller's side of one worker.
type member struct {
	matrix.WorkerInfo
	conn    *nats.Conn
	subject string
	network string
	// run is empty for a worker that is only inspected.
	run string

	mutex     sync.Mutex
	clock     clockReading
	lastJobID int64
	// endedJobID is the last job that the controller no longer follows.
	endedJobID int64
	lost       bool
}

// clockReading ties a worker's clock to this machine's, to within half of the round trip.
type clockReading struct {
	local  time.Time
	remote workerTime
	rtt    time.Duration
}

func (r clockReading) uncertainty(now time.Time) time.Duration {
	return r.rtt/2 + time.Duration(clockDrift*float64(now.Sub(r.local)))
}

func (m *member) toWorker(t time.Time) workerTime {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.clock.remote + workerTime(t.Sub(m.clock.local))
}

func (m *member) roundTrip() time.Duration {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.clock.rtt
}

func (m *member) nextJobID() int64 {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.lastJobID++
	return m.lastJobID
}

// endJobs makes every later request, heartbeats too, stop the jobs so far.
func (m *member) endJobs() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.endedJobID = m.lastJobID
}

func (m *member) isLost() bool {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	return m.lost
}

func (m *member) markLost(how string) error {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.lost = true
	return fmt.Errorf("%w: %s %s", sender.ErrWorkerLost, m.Name, how)
}

func (m *member) callOnce(ctx context.Context, req request) (response, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return m.send(ctx, req)
}

// send makes one request. Every response is also a reading of the worker's clock.
func (m *member) send(ctx context.Context, req request) (response, error) {
	req.Run, req.Expires = m.run, m.toWorker(time.Now().Add(lease))
	m.mutex.Lock()
	req.EndedJobID = m.endedJobID
	m.mutex.Unlock()
	data, err := encode(&req)
	if err != nil {
		return response{}, err
	}
	sent := time.Now()
	reply, err := m.conn.RequestWithContext(ctx, m.subject, data)
	if err != nil {
		return response{}, err
	}
	now := time.Now()
	var resp response
	if err := decode(reply.Data, &resp); err != nil {
		return response{}, err
	}
	reading := clockReading{local: sent.Add(now.Sub(sent) / 2), remote: resp.Now, rtt: now.Sub(sent)}
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if m.clock.local.IsZero() || reading.uncertainty(now) <= m.clock.uncertainty(now) {
		m.clock = reading
	}
	m.lastJobID = max(m.lastJobID, resp.LastJobID)
	return resp, nil
}

// call repeats a request until the worker responds, or its lease has run out. It takes
// the first response to any attempt, since a lost message cannot be told from a slow one.
func (m *member) call(ctx context.Context, req request) (response, error) {
	asking, cancel := context.WithTimeout(ctx, lease+heartbeat)
	defer cancel()
	responses := make(chan response, 1)
	for {
		failed := make(chan struct{})
		go func() {
			resp, err := m.send(asking, req)
			if err != nil {
				time.AfterFunc(retryPause, func() { close(failed) })
				return
			}
			select {
			case responses <- resp:
			default:
			}
		}()
		select {
		case resp := <-responses:
			return resp, m.responseError(&resp)
		case <-asking.Done():
			return response{}, m.timeoutError(ctx)
		case <-failed:
		case <-time.After(resendAfter):
		}
	}
}

func (m *member) timeoutError(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !m.conn.IsConnected():
		return m.markLost("cannot be reached, as the hub is gone")
	}
	return m.markLost("has not answered for " + human.Duration(lease))
}

func (m *member) responseError(resp *response) error {
	switch {
	case resp.Refusal != "":
		return fmt.Errorf("worker %s refuses: %s", m.Name, human.OneLine(resp.Refusal))
	case resp.Expired:
		return m.markLost("was stopped, or had no word from this run for " + human.Duration(lease))
	}
	return nil
}
