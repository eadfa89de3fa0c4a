package hclsafe

import (
	"context"
	"runtime"
	"testing"
	"time"
)

func TestTimeOfOtherGoroutinesDoesNotCount(t *testing.T) {
	setLimit(t, &maxTime, 50*time.Millisecond)
	_, err := Watch(func(ctx context.Context) (struct{}, error) {
		busy := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			defer close(busy)
			for used := startThreadClock(); used() < 4*maxTime; {
				continue
			}
		}()
		<-busy
		return struct{}{}, ctx.Err()
	})
	if err != nil {
		t.Error(err)
	}
}
