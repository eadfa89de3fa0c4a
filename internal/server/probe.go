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
	"slices"
	"time"

	"benchmatrix/internal/weburl"
)

const probeTimeout = 2 * time.Second

// readyClient follows no redirect, and holds no connection open.
var readyClient = http.Client{
	Transport: &http.Transport{
		DisableKeepAlives: true,
		// The cells check the certificate, as their target says.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext:     (&net.Dialer{Timeout: probeTimeout}).DialContext,
	},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// probe tells whether a server listens, and whether it is ready.
type probe struct {
	network, address string
	// url is empty if a connection is all that can be tried.
	url string
	// quic says that an answer on the UDP port counts too.
	quic bool
}

type probes []probe

// newProbes returns a probe for each address, that of the ready URL first.
func newProbes(readyURL string, dials []string) (probes, error) {
	var all probes
	if readyURL != "" {
		u, err := url.Parse(readyURL)
		if err != nil {
			return nil, errors.New("its ready URL is not valid")
		}
		port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
		all = probes{{network: "tcp", address: net.JoinHostPort(u.Hostname(), port), url: readyURL}}
	}
	for _, dial := range dials {
		p := probe{network: "tcp", address: dial}
		if path, isUnix := weburl.UnixPath(dial); isUnix {
			p = probe{network: "unix", address: path}
		}
		if !slices.ContainsFunc(all, func(known probe) bool { return known.address == p.address }) {
			all = append(all, p)
		}
	}
	return all, nil
}

// listening returns an address at which something still listens after the timeout, or "".
func (all probes) listening(ctx context.Context, timeout time.Duration) string {
	end := time.Now().Add(timeout)
	for _, p := range all {
		for ; p.connect(ctx) == nil; time.Sleep(50 * time.Millisecond) {
			if !time.Now().Before(end) {
				return p.address
			}
		}
	}
	return ""
}

func (p probe) connect(ctx context.Context) error {
	conn, err := (&net.Dialer{Timeout: probeTimeout}).DialContext(ctx, p.network, p.address)
	if err == nil {
		_ = conn.Close()
	} else if p.quic && p.answersQUIC(ctx) {
		return nil
	}
	return err
}

// ready returns nil if the server replies with a status below 500. Many send 503 while they start.
func (p probe) ready(ctx context.Context) error {
	if p.url == "" {
		return p.connect(ctx)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url, nil)
	if err != nil {
		return errors.New("its ready URL is not valid")
	}
	request.Header.Set("User-Agent", "benchmatrix (ready)")
	response, err := readyClient.Do(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer", p.address)
	} else if err != nil {
		return errors.Unwrap(err) // The *url.Error around it quotes the URL, which may hold a secret.
	}
	_ = response.Body.Close()
	if response.StatusCode >= http.StatusInternalServerError {
		return fmt.Errorf("its ready URL answers with status %d", response.StatusCode)
	}
	return nil
}
