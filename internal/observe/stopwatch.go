package observe

import (
	"sync"
	"time"
)

// stopwatch is a watch's own clock, which stands still during pauses. Any goroutine may use it.
type stopwatch struct {
	mutex sync.Mutex
	start time.Time
	// rested is the length of the pauses that have ended. pausedAt is zero outside a pause.
	rested   time.Duration
	pausedAt time.Time
	pauses   int
	// timer fires when the clock shows alarm.
	timer *time.Timer
	alarm time.Duration
	// timerStopped says that the timer was waiting when the pause began, or was set during it.
	timerStopped bool
}

func newStopwatch() *stopwatch {
	s := &stopwatch{start: time.Now(), timer: time.NewTimer(0)}
	s.timer.Stop()
	return s
}

// read is elapsed for a caller that holds the mutex.
func (s *stopwatch) read() time.Duration {
	if s.pausedAt.IsZero() {
		return time.Since(s.start) - s.rested
	}
	return s.pausedAt.Sub(s.start) - s.rested
}

func (s *stopwatch) elapsed() time.Duration {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.read()
}

func (s *stopwatch) isPaused() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return !s.pausedAt.IsZero()
}

func (s *stopwatch) pauseCount() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.pauses
}

// after is time.After on this clock, for one caller at a time.
func (s *stopwatch) after(wait time.Duration) <-chan time.Time {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.alarm = s.read() + wait
	if s.timerStopped = !s.pausedAt.IsZero(); !s.timerStopped {
		s.timer.Reset(wait)
	}
	return s.timer.C
}

// pause stops a clock that is running.
func (s *stopwatch) pause() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.pausedAt, s.pauses, s.timerStopped = time.Now(), s.pauses+1, s.timer.Stop()
}

// resume starts a clock that is paused.
func (s *stopwatch) resume() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.rested, s.pausedAt = s.rested+time.Since(s.pausedAt), time.Time{}
	if s.timerStopped {
		s.timer.Reset(s.alarm - s.read())
	}
}
