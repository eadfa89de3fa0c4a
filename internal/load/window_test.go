package load_test

import (
	"net"
	"sync/atomic"
	"testing"
	"time"

	"benchmatrix/internal/load"
)

func TestABlockedWatchDoesNotStallTheLoad(t *testing.T) {
	for name, engine := range engines {
		var requests atomic.Int64
		job := get(serve(t, func(conn net.Conn) {
			requests.Add(1)
			send(hello)(conn)
		}), 60, 1)
		job.Rate, job.Interval = 100, time.Millisecond
		var inWindows int64
		end := time.Now().Add(20 * time.Second)
		block := func() {
			for requests.Load() < job.Requests && time.Now().Before(end) {
				time.Sleep(time.Millisecond)
			}
		}
		_, err := engine.Run(t.Context(), job, load.Watch{
			Progress: func(load.Progress) { block() },
			Window:   func(w load.Window) { block(); inWindows += w.OK },
		})
		if stalled := time.Now().After(end); err != nil || stalled || inWindows != job.Requests {
			t.Errorf("%s: %d good replies in the windows, stalled %t, error %v", name, inWindows, stalled, err)
		}
	}
}
