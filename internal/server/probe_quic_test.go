package server

import (
	"crypto/tls"
	"testing"

	"github.com/quic-go/quic-go"
)

func TestServerWithOnlyAUDPPortIsReady(t *testing.T) {
	t.Parallel()
	listener, err := quic.ListenAddr("127.0.0.1:0", &tls.Config{}, nil)
	if err != nil {
		t.Fatal(err)
	}
	p := probe{network: "tcp", address: listener.Addr().String(), quic: true}
	if err := p.ready(t.Context()); err != nil {
		t.Errorf("it is not ready: %v", err)
	}
	if _ = listener.Close(); p.answersQUIC(t.Context()) {
		t.Error("it answers after it has closed")
	}
}
