package hclsafe

import (
	"context"
	"errors"
	"runtime"
	"time"
)

var (
	maxTime = 5 * time.Second
	errTime = errors.New("the evaluation takes longer than the limit of 5 s")
)

// Watch runs work on a thread of its own, and cancels work's context when that
// thread has used up the time limit. A library call cannot be interrupted, so
// work that has not returned a second later is left to end by itself.
func Watch[T any](work func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var result, none T
	var err error
	started, done := make(chan func() time.Duration, 1), make(chan struct{})
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(done)
		started <- startThreadClock()
		result, err = work(ctx)
	}()
	for used, tick := <-started, time.Tick(50*time.Millisecond); used() < maxTime+time.Second; {
		if used() > maxTime {
			cancel()
		}
		select {
		case <-done:
			return result, err
		case <-tick:
		}
	}
	return none, errTime
}
