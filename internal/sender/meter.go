package sender

import (
	"sync"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
)

const (
	// heartbeat is how often the meter checks that the process runs. The engine wakes as often.
	heartbeat = 100 * time.Millisecond
	// minPause is more than the scheduler of a busy machine keeps a waking thread waiting.
	minPause = 200 * time.Millisecond
)

// meter measures what keeps this process from sending a job: its wait for a core, a CPU
// quota, and pauses. It runs only while the job's clock does.
type meter struct {
	cpu *host.CPUMeter

	mutex sync.Mutex
	timer *time.Timer
	// started is when the stretch began, and last the latest sign of life in it.
	started, last host.Clocks
	running       bool
	use           host.ClientUse
}

// around returns a watch that starts and stops the meter with the job's clock.
func (m *meter) around(watch load.Watch) load.Watch {
	inner := watch
	watch.Started = func() {
		if inner.Started != nil {
			inner.Started()
		}
		m.start()
	}
	if inner.Slice != nil {
		watch.Slice = func(soFar load.SoFar) time.Duration {
			m.stop()
			defer m.start()
			return inner.Slice(soFar)
		}
	}
	return watch
}

func (m *meter) start() {
	m.cpu.Start()
	m.mutex.Lock()
	defer m.mutex.Unlock()
	m.started = host.ReadClocks()
	m.last, m.running = m.started, true
	m.timer = time.AfterFunc(heartbeat, func() {
		m.mutex.Lock()
		defer m.mutex.Unlock()
		if m.running {
			m.beat()
			m.timer.Reset(heartbeat)
		}
	})
}

// beat counts a pause if it comes late. A process that used the CPU meanwhile was only busy.
func (m *meter) beat() {
	now := host.ReadClocks()
	if late := now.Uptime - m.last.Uptime - heartbeat; late >= minPause && now.CPU-m.last.CPU < late {
		m.use.Pauses++
		m.use.Paused, m.use.MaxPause = m.use.Paused+late, max(m.use.MaxPause, late)
	}
	m.last = now
}

func (m *meter) stop() {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	if !m.running {
		return
	}
	m.running = false
	m.timer.Stop()
	m.beat()
	m.use.Elapsed += m.last.Uptime - m.started.Uptime
	m.cpu.Stop()
}

// finish stops the meter, and returns what it found.
func (m *meter) finish() host.ClientUse {
	m.stop()
	m.use.CPUUse = m.cpu.Use()
	return m.use
}
