package observe

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
)

// statusTimeout is short, as the page waits in the same queue as the load.
const statusTimeout = 500 * time.Millisecond

// statusPage is Apache's mod_status or nginx's stub_status.
type statusPage struct {
	url    string
	before statusReading
	status Status
}

// statusReading is one reply of a status page.
type statusReading struct {
	// slots, busy and async are Apache's, and dropped is nginx's count since it started.
	slots, busy, dropped host.Value
	async                bool
}

// statusClient follows no redirect, and holds no connection open, as that would occupy a worker.
var statusClient = http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// openStatus takes the reading from before the load. It returns nil without a URL.
func openStatus(ctx context.Context, address string) *statusPage {
	if address == "" {
		return nil
	}
	// This makes mod_status answer in plain text, and stub_status ignores it.
	if parsed, err := url.Parse(address); err == nil && parsed.RawQuery == "" {
		parsed.RawQuery = "auto"
		address = parsed.String()
	}
	s := &statusPage{url: address}
	s.before, _ = s.read(ctx)
	return s
}

// poll reads Apache's page under load. nginx's counters need no polling.
func (s *statusPage) poll(ctx context.Context, isPaused func() bool) {
	for pause := 250 * time.Millisecond; s.before.slots.Known; pause = min(2*pause, 2*time.Second) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if isPaused() {
			continue
		}
		now, err := s.read(ctx)
		if ctx.Err() != nil {
			return
		}
		s.status.Polls++
		if errors.Is(err, errSlowStatus) {
			s.status.TimedOut++
		} else if now.slots.Known && now.busy.N >= now.slots.N {
			s.status.Full++
		}
	}
}

// close returns what the page showed over the watch, or why it could not be read.
func (s *statusPage) close(ctx context.Context) (status Status, unread []string) {
	known := s.before
	if !known.slots.Known {
		after, err := s.read(ctx)
		if err != nil && !known.dropped.Known {
			return s.status, []string{human.Sentence(err.Error()) + " It should lead to Apache's mod_status or nginx's stub_status."}
		}
		if after.dropped.Known && known.dropped.Known {
			s.status.Dropped = host.Known(after.dropped.Since(known.dropped))
		}
		known = after
	}
	s.status.Slots, s.status.Async = known.slots, known.async
	return s.status, nil
}

// No error quotes the URL, which may hold a password.
var (
	errSlowStatus = errors.New("the server's status_url does not answer in time")
	errNoStatus   = errors.New("the server's status_url cannot be reached, or its certificate is not trusted")
	errNotStatus  = errors.New("the server's status_url gives no status page")
)

func (s *statusPage) read(ctx context.Context) (statusReading, error) {
	const maxBytes = 1 << 20
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url, nil)
	if err != nil {
		return statusReading{}, errNoStatus
	}
	request.Header.Set("User-Agent", "benchmatrix-status")
	reply, err := statusClient.Do(request)
	var body []byte
	if err == nil {
		defer reply.Body.Close()
		body, err = io.ReadAll(io.LimitReader(reply.Body, maxBytes))
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return statusReading{}, errSlowStatus
	case err != nil:
		return statusReading{}, errNoStatus
	case reply.StatusCode != http.StatusOK:
		return statusReading{}, fmt.Errorf("the server's status_url answers with status %d", reply.StatusCode)
	}
	return parseStatus(string(body))
}

func parseStatus(text string) (statusReading, error) {
	var p statusReading
	if _, counts, found := strings.Cut(text, "server accepts handled requests"); found {
		var accepted, handled int64
		if _, err := fmt.Sscan(counts, &accepted, &handled); err == nil && 0 <= handled && handled <= accepted {
			p.dropped = host.Known(accepted - handled)
			return p, nil
		}
	}
	for line := range strings.Lines(text) {
		switch label, value, _ := strings.Cut(strings.TrimSpace(line), ": "); label {
		case "Scoreboard":
			// It has a letter for each of MaxRequestWorkers: idle, not started, starting, or else at work.
			free := strings.Count(value, "_") + strings.Count(value, ".") + strings.Count(value, "S")
			p.slots, p.busy = host.Known(int64(len(value))), host.Known(int64(len(value)-free))
		case "ConnsTotal":
			p.async = true
		}
	}
	if p.slots.N == 0 {
		return statusReading{}, errNotStatus
	}
	return p, nil
}
