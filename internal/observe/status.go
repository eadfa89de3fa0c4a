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
)

// statusTimeout is short, as the page waits in the same queue as the load.
const statusTimeout = 500 * time.Millisecond

// statusPage is Apache's mod_status or nginx's stub_status.
type statusPage struct {
	url    string
	before page
	seen   host.Status
}

// page is one reading.
type page struct {
	// slots, busy and async are Apache's, and dropped is nginx's count since it started.
	slots, busy, dropped host.Value
	async                bool
}

// statusClient holds no connection open, as that would pin a worker, and goes nowhere but to the URL.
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
func (s *statusPage) poll(ctx context.Context) {
	for pause := 250 * time.Millisecond; s.before.slots.Known; pause = min(2*pause, 2*time.Second) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		now, err := s.read(ctx)
		if ctx.Err() != nil {
			return
		}
		s.seen.Polls++
		if errors.Is(err, errSlowStatus) {
			s.seen.Unanswered++
		} else if now.slots.Known && now.busy.N >= now.slots.N {
			s.seen.Full++
		}
	}
}

func (s *statusPage) close(ctx context.Context) (status host.Status, unread []string) {
	known := s.before
	if !known.slots.Known {
		after, err := s.read(ctx)
		if err != nil && !known.dropped.Known {
			return s.seen, []string{fmt.Sprintf("The server's status_url %s. It should lead to Apache's mod_status or nginx's stub_status.", err)}
		}
		if after.dropped.Known && known.dropped.Known {
			s.seen.Dropped = host.Known(after.dropped.Since(known.dropped))
		}
		known = after
	}
	s.seen.Slots, s.seen.Async = known.slots, known.async
	return s.seen, nil
}

// These read on from "status_url". None quotes the URL, which may hold a password.
var (
	errSlowStatus = errors.New("does not answer in time")
	errNoStatus   = errors.New("cannot be reached, or its certificate is not trusted")
	errNotStatus  = errors.New("gives no status page")
)

func (s *statusPage) read(ctx context.Context) (page, error) {
	const longest = 1 << 20
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url, nil)
	if err != nil {
		return page{}, errNoStatus
	}
	request.Header.Set("User-Agent", "benchmatrix-status")
	reply, err := statusClient.Do(request)
	var body []byte
	if err == nil {
		defer reply.Body.Close()
		body, err = io.ReadAll(io.LimitReader(reply.Body, longest))
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return page{}, errSlowStatus
	case err != nil:
		return page{}, errNoStatus
	case reply.StatusCode != http.StatusOK:
		return page{}, fmt.Errorf("answers with status %d", reply.StatusCode)
	}
	return parseStatus(string(body))
}

func parseStatus(text string) (page, error) {
	var p page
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
		return page{}, errNotStatus
	}
	return p, nil
}
