package importer

import (
	"fmt"
	"strings"

	"benchmatrix/internal/weburl"
	"benchmatrix/matrix"
)

// run is one measurement, in the terms that all the tools share.
type run struct {
	id matrix.Identity
	// statesConcurrency says that the concurrency is from the output itself.
	statesConcurrency      bool
	origin, path, software string

	traits []trait

	// aborted runs have no figures.
	aborted bool
	failed  bool
	notes   []string

	ok, badStatus, timeouts, connErrors, bytes count
	// rps counts good replies only.
	rps     float64
	elapsed figure
	// span is the time behind rps, with more digits than elapsed may have.
	span float64

	// timed is the number of requests behind the times, which are in ms.
	timed                             int64
	mean, sd, min, max, connect, wait figure
	percentiles                       map[float64]float64
}

func (r *run) note(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func (r *run) failWith(format string, args ...any) {
	r.failed = true
	r.note(format, args...)
}

func (r *run) setCounts(ok, badStatus, timeouts, connErrors int64) {
	r.ok, r.badStatus = matrix.Known(ok), matrix.Known(badStatus)
	r.timeouts, r.connErrors = matrix.Known(timeouts), matrix.Known(connErrors)
}

// setRate sets rps from the printed rate of all requests, counting only the good ones.
func (r *run) setRate(rate float64, requests, good int64) {
	if requests > 0 {
		r.rps = rate * (float64(good) / float64(requests))
	}
	// ab prints the time of a short run with fewer digits than its rate.
	if r.span = r.elapsed.Value; rate > r.elapsed.Value && requests > 0 {
		r.span = float64(requests) / rate
	}
}

// addPercentile records a percentile, unless it is known already or is below a
// lower one, which means that its last digits were cut off.
func (r *run) addPercentile(percent, ms float64) {
	if percent != 50 && percent != 90 && percent != 95 && percent != 99 && percent != 99.9 {
		return
	}
	for lower, value := range r.percentiles {
		if lower == percent || lower < percent && value > ms {
			return
		}
	}
	if r.percentiles == nil {
		r.percentiles = map[float64]float64{}
	}
	r.percentiles[percent] = ms
}

// splitURL returns the origin without user, password and default port, and the
// name of the path. Both are empty if the text is no URL.
func splitURL(text string) (origin, path string) {
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := weburl.Parse(text)
	if err != nil || !u.IsAbsolute() {
		return "", ""
	}
	_, rest, _ := strings.Cut(text, "://")
	rest = rest[strings.IndexAny(rest+"/", "/?#"):]
	defaultPort := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, defaultPort), TargetName("/" + strings.TrimPrefix(rest, "/"))
}
