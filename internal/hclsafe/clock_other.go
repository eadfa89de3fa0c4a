//go:build !linux

package hclsafe

import "time"

// startThreadClock counts elapsed time, as another thread's CPU time cannot be read here.
func startThreadClock() func() time.Duration {
	start := time.Now()
	return func() time.Duration { return time.Since(start) }
}
