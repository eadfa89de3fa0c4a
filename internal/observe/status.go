package observe

import (
	"cmp"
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

// statusPage is Apache's mod_status, nginx's stub_status, php-fpm's status page or haproxy's stats.
type statusPage struct {
	url    string
	before statusReading
	status Status
}

// statusReading is one reply of a status page.
type statusReading struct {
	program string
	// slots and busy count workers, and dropped is nginx's count since it started.
	slots, busy, dropped host.Value
	// full says that there was no room for another request, and async is Apache's.
	full, async bool
	maxconn     Maxconn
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
	s := &statusPage{url: address}
	// This makes mod_status answer in plain text, and the others ignore it.
	if parsed, err := url.Parse(address); err == nil && parsed.RawQuery == "" {
		parsed.RawQuery = "auto"
		s.url = parsed.String()
	}
	var err error
	if s.before, err = s.read(ctx); errors.Is(err, errHTMLStats) {
		s.url = address + ";csv"
		s.before, _ = s.read(ctx)
	}
	return s
}

// poll reads the page under load, whenever that is wanted. nginx's counters need no polling.
func (s *statusPage) poll(ctx context.Context, wanted func(program string) bool) {
	for pause := 250 * time.Millisecond; s.before.program != "" && s.before.program != Nginx; pause = min(2*pause, 2*time.Second) {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		if !wanted(s.before.program) {
			continue
		}
		now, err := s.read(ctx)
		if ctx.Err() != nil {
			return
		}
		s.status.Polls++
		if errors.Is(err, errSlowStatus) {
			s.status.TimedOut++
		} else if now.full {
			s.status.Full, s.status.Maxconn = s.status.Full+1, now.maxconn
		}
	}
}

// close returns what the page showed over the watch, or why it could not be read. s may be nil.
func (s *statusPage) close(ctx context.Context) (status Status, unread []string) {
	if s == nil {
		return Status{}, nil
	}
	known := s.before
	if !known.slots.Known && known.program != HAProxy {
		after, err := s.read(ctx)
		if err != nil && known.program == "" {
			return s.status, []string{human.Sentence(err.Error()) +
				" It should lead to Apache's mod_status, nginx's stub_status, php-fpm's pm.status_path or haproxy's stats uri."}
		}
		if after.dropped.Known && known.dropped.Known {
			s.status.Dropped = host.Known(after.dropped.Since(known.dropped))
		}
		known = cmp.Or(after, known)
	}
	s.status.Program, s.status.Slots, s.status.Async = known.program, known.slots, known.async
	return s.status, nil
}

// No error quotes the URL, which may hold a password.
var (
	errSlowStatus = errors.New("the server's status_url does not answer in time")
	errNoStatus   = errors.New("the server's status_url cannot be reached, or its certificate is not trusted")
	errNotStatus  = errors.New("the server's status_url gives no status page")
	errHTMLStats  = errors.New("the server's status_url gives haproxy's stats as HTML, not as CSV")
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
	if p, ok := parseHAProxyStats(text); ok {
		return p, nil
	} else if p, ok := parsePHPStatus(text); ok {
		return p, nil
	} else if strings.Contains(text, "<title>Statistics Report for HAProxy") {
		return p, errHTMLStats
	}
	var p statusReading
	if _, counts, found := strings.Cut(text, "server accepts handled requests"); found {
		var accepted, handled int64
		if _, err := fmt.Sscan(counts, &accepted, &handled); err == nil && 0 <= handled && handled <= accepted {
			p.program, p.dropped = Nginx, host.Known(accepted-handled)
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
	p.program, p.full = Apache, p.busy.N >= p.slots.N
	return p, nil
}
