package sender

import (
	"cmp"
	"fmt"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
)

// Caps are the limits that a worker's owner sets on its load. Zero means no limit.
type Caps struct {
	Connections int           `json:"connections,omitempty"`
	Rate        float64       `json:"rate,omitempty"`
	Duration    time.Duration `json:"duration_ns,omitempty"`
}

// Refusal says how a part of a job exceeds the caps, or returns "" if it does not.
func (c Caps) Refusal(job load.Job, part load.Part) string {
	job.Part = part
	switch rate, paced := job.MaxPerSecond(); {
	case c.Connections > 0 && job.Connections() > c.Connections:
		return fmt.Sprintf("needs %s, and its --max-connections is %s", human.Plural(job.Connections(), "connection"), human.Count(c.Connections))
	case c.Duration > 0 && minDuration(&job) > c.Duration:
		return fmt.Sprintf("needs %s, and its --max-duration is %s", human.Duration(minDuration(&job)), human.Duration(c.Duration))
	case c.Rate > 0 && !paced:
		return fmt.Sprintf("the cell has no rate or think to keep it under its --max-rate of %s", human.Number(c.Rate))
	case c.Rate > 0 && rate > c.Rate:
		return fmt.Sprintf("needs %s requests per second, and its --max-rate is %s", human.Number(rate), human.Number(c.Rate))
	}
	return ""
}

// Bound gives a job the deadline that keeps it within the cap on duration, and paces its setup.
func (c Caps) Bound(job *load.Job) {
	if job.SetupRate = c.Rate; c.Duration == 0 {
		return
	}
	limit := max(c.Duration-job.Ramp, 1)
	if job.Duration > 0 && job.Duration <= limit {
		// The replies that are in flight when the duration ends are awaited.
		limit = max(limit, job.Duration+min(job.Timeout, 30*time.Second))
	}
	if job.Deadline <= 0 || job.Deadline > limit {
		job.Deadline = limit
	}
}

// minDuration is how long the job takes with a server that answers at once.
func minDuration(job *load.Job) time.Duration {
	var seconds float64
	whole := *job
	whole.Part = load.Part{}
	switch replay := job.Target.Replay; {
	case replay != nil && (job.Requests == 0 || job.Requests >= replay.Requests):
		seconds = replay.AtSpeed(replay.Length).Seconds()
	case job.Requests == 0:
		return job.Ramp + job.Duration
	case job.Rate > 0:
		seconds = float64(job.Requests-1) / job.Rate
	case job.Think > 0:
		seconds = float64((job.Requests-1)/int64(max(whole.Users(), 1))) * job.Think.Seconds()
	}
	return job.Ramp + min(time.Duration(min(seconds*float64(time.Second), 1<<62)), cmp.Or(job.Duration, 1<<62))
}
