package sender

import (
	"testing"
	"time"

	"benchmatrix/internal/load"
)

func TestCapsOnAJobWithACountAndADuration(t *testing.T) {
	caps := Caps{Duration: time.Minute}
	for name, c := range map[string]struct {
		requests int64
		duration time.Duration
		refused  bool
	}{
		"the duration ends it in time": {1e6, 10 * time.Second, false},
		"the count ends it in time":    {100, time.Hour, false},
		"neither does":                 {1e6, time.Hour, true},
	} {
		job := load.Job{Requests: c.requests, Duration: c.duration, Rate: 10, Concurrency: 1, Timeout: time.Second}
		if refusal := caps.Refusal(job, load.Part{}); (refusal != "") != c.refused {
			t.Errorf("%s: the refusal is %q", name, refusal)
		}
		if caps.Bound(&job); job.Deadline != caps.Duration {
			t.Errorf("%s: the deadline is %v", name, job.Deadline)
		}
	}
}
