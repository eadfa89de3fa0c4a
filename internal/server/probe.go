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

type probes []probe

// newProbes puts that of the ready URL first, if there is one.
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
		if path, isUnix := strings.CutPrefix(dial, "unix:"); isUnix {
			p = probe{network: "unix", address: path}
		}
		if !slices.ContainsFunc(all, func(known probe) bool { return known.address == p.address }) {
			all = append(all, p)
		}
	}
	if len(all) == 0 {
		return nil, errors.New("it needs a ready URL, as the load does not reach it directly")
	}
	return all, nil
}

// taken returns an address at which something still listens after the patience, or "".
func (all probes) taken(ctx context.Context, patience time.Duration) string {
	end := time.Now().Add(patience)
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
	}
	return err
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
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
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
