package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const probeTimeout = 2 * time.Second

// probe tells whether a server listens, and whether it is ready.
type probe struct {
	network, address string
	// url is empty if a connection is all that can be tried.
	url string
}

func newProbe(readyURL, dial string) (probe, error) {
	if path, isUnix := strings.CutPrefix(dial, "unix:"); readyURL == "" && isUnix {
		return probe{network: "unix", address: path}, nil
	} else if readyURL == "" {
		return probe{network: "tcp", address: dial}, nil
	}
	u, err := url.Parse(readyURL)
	if err != nil {
		return probe{}, errors.New("its ready URL is not valid")
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	return probe{network: "tcp", address: net.JoinHostPort(u.Hostname(), port), url: readyURL}, nil
}

func (p probe) connect(ctx context.Context) error {
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, p.network, p.address)
	if err == nil {
		_ = conn.Close()
	}
	return err
}

func (p probe) listening(ctx context.Context) bool { return p.connect(ctx) == nil }

func (p probe) awaitSilence(ctx context.Context, limit time.Duration) bool {
	for end := time.Now().Add(limit); p.listening(ctx); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return ctx.Err() == nil
}

// ready takes any reply but a server error, which is how many say "still starting".
func (p probe) ready(ctx context.Context) error {
	if p.url == "" {
		return p.connect(ctx)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return errors.New("its ready URL is not valid")
	}
	request.Header.Set("User-Agent", "benchmatrix (ready)")
	transport := &http.Transport{
		DisableKeepAlives: true,
		// Nothing is trusted here: the cells check the certificate as their target says.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext:     (&net.Dialer{Timeout: probeTimeout}).DialContext,
	}
	if password, has := request.URL.User.Password(); has || request.URL.User != nil {
		request.SetBasicAuth(request.URL.User.Username(), password)
	}
	response, err := transport.RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer", p.address)
	} else if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return fmt.Errorf("its ready URL answers with status %d", response.StatusCode)
	}
	return nil
}
