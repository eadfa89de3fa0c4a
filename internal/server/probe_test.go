package server

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
)

func TestTheReadyURLSendsItsCredentialsAndIsNeverQuoted(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "ann" || password != "a/b" || r.URL.Path != "/ready" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	}))
	defer server.Close()
	all, err := newProbes(strings.Replace(server.URL, "//", "//ann:a%2Fb@", 1)+"/ready?key=hush", nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := all[0].ready(t.Context()); err != nil {
		t.Errorf("a server that redirects is not ready: %v", err)
	}
	server.Close()
	if err := all[0].ready(t.Context()); !errors.Is(err, syscall.ECONNREFUSED) || strings.Contains(err.Error(), "hush") {
		t.Errorf("a server that is gone: %v", err)
	}
}
