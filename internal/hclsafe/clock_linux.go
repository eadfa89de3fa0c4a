package hclsafe

import (
	"time"

	"golang.org/x/sys/unix"
)

// startThreadClock returns a function that tells any goroutine how much CPU
// time the calling thread has used since.
func startThreadClock() func() time.Duration {
	clock := ^int32(unix.Gettid())<<3 | 6 // As pthread_getcpuclockid(3) computes it.
	now := func() time.Duration {
		var t unix.Timespec
		_ = unix.ClockGettime(clock, &t) // It fails only when the thread has ended.
		return time.Duration(t.Nano())
	}
	start := now()
	return func() time.Duration { return now() - start }
}
