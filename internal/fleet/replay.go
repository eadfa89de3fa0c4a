package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"time"

	"benchmatrix/internal/accesslog"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
)

// maxExcerpt fits in a job, where JSON makes it a third larger.
const maxExcerpt = 100_000_000

// excerpt returns a job's replay as the workers get it: with the part of the log that they need.
func excerpt(job *load.Job) (*load.Replay, error) {
	if job.Target.Replay == nil {
		return nil, nil
	}
	replay := *job.Target.Replay
	log, err := replay.Open()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	requests := job.Requests
	if requests > 0 {
		requests++ // The time of the next one ends the measurement.
	}
	length := time.Duration(min(float64(job.Duration)*replay.Speed, float64(replay.Length)))
	if replay.Log, err = accesslog.Excerpt(log, replay.Methods, requests, length, maxExcerpt); errors.Is(err, accesslog.ErrTooLarge) {
		return nil, fmt.Errorf("workers take up to %s of a log, compressed. Replay less of it, with requests or duration", human.Bytes(maxExcerpt))
	}
	return &replay, err
}

// findPeak reads the log that a worker was sent, so that its cap on the rate does not rest on the controller's word.
func findPeak(replay *load.Replay) error {
	if replay == nil {
		return nil
	}
	summary, err := accesslog.Scan(bytes.NewReader(replay.Log), replay.Methods, 0)
	if err != nil {
		return errors.New("the job's log is not understood")
	}
	replay.Peak = summary.Peak
	return nil
}
