package testbed

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var small = map[string]int64{"/small": 1500}

func fetch(t *testing.T, transport *http.Transport, urls ...string) {
	t.Helper()
	defer transport.CloseIdleConnections()
	for _, url := range urls {
		reply, err := (&http.Client{Transport: transport}).Get(url)
		Must(t, err)
		_, err = io.Copy(io.Discard, reply.Body)
		Must(t, err)
		reply.Body.Close()
	}
}

func TestLogsTellWhatWasServed(t *testing.T) {
	for name, start := range map[string]func(T) *Server{
		"nginx":  func(t T) *Server { return StartNginx(t, NginxOptions{Files: small}).Server },
		"apache": func(t T) *Server { return StartApache(t, ApacheOptions{Files: small, Modules: []string{"status"}}) },
	} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			fetch(t, &http.Transport{}, server.URL+"/small?a=1", server.URL+"/small")
			server.AccessLog(t, 2)
			fetch(t, &http.Transport{}, server.URL+"/absent")
			log := server.AccessLog(t, 3)
			if len(log) != 3 || log.Connections() != 2 || log[:2].Bytes() != 3000 || log[2].Status != 404 {
				t.Fatalf("got %+v", log)
			}
			want := Request{
				Status: 200, Bytes: 1500, Connection: log[1].Connection, Protocol: "HTTP/1.1",
				Method: "GET", URI: "/small?a=1", Host: server.Address,
			}
			if diff := cmp.Diff(want, log[0]); diff != "" {
				t.Error(diff)
			}
			server.Stop()
			if listening(server.Address) {
				t.Error("it still listens after Stop")
			}
		})
	}
}

func TestNginxListeners(t *testing.T) {
	nginx := StartNginx(t, NginxOptions{Files: small, TLS: true, H2C: true, Unix: true})
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	secure := &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{
		RootCAs: nginx.Certificates.Pool, ServerName: "example.test", ClientSessionCache: tls.NewLRUClientSessionCache(1),
	}}
	unix := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", nginx.Socket)
	}}
	for _, c := range []struct {
		transport *http.Transport
		url, want string
	}{
		{secure, nginx.TLSURL, "200 HTTP/2.0 example.test false"},
		{secure.Clone(), nginx.TLSURL, "200 HTTP/2.0 example.test true"},
		{&http.Transport{Protocols: &h2c}, nginx.H2CURL, "200 HTTP/2.0  false"},
		{unix, "http://localhost", "200 HTTP/1.1  false"},
	} {
		nginx.ClearAccessLog(t)
		fetch(t, c.transport, c.url+"/small")
		line := nginx.AccessLog(t, 1)[0]
		if got := fmt.Sprintf("%d %s %s %t", line.Status, line.Protocol, line.ServerName, line.Resumed); got != c.want {
			t.Errorf("%s: got %q, want %q", c.url, got, c.want)
		}
	}
}

func TestNginxChecksClientCertificates(t *testing.T) {
	nginx := StartNginx(t, NginxOptions{Files: small, TLS: true, ClientCert: true})
	for want, pairs := range map[int][]tls.Certificate{400: nil, 200: {nginx.Certificates.Client.TLS}} {
		nginx.ClearAccessLog(t)
		config := &tls.Config{RootCAs: nginx.Certificates.Pool, Certificates: pairs}
		fetch(t, &http.Transport{TLSClientConfig: config}, nginx.TLSURL+"/small")
		if got := nginx.AccessLog(t, 1)[0].Status; got != want {
			t.Errorf("with %d certificates: got %d, want %d", len(pairs), got, want)
		}
	}
}

func TestServersDieWithTheTestProcess(t *testing.T) {
	if os.Getenv("TESTBED_CHILD") != "" {
		nginx := StartNginx(t, NginxOptions{})
		fmt.Println(nginx.Address, nginx.Dir)
		time.Sleep(startTimeout)
		return
	}
	Need(t, "nginx")
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "TESTBED_CHILD=1")
	output, err := child.StdoutPipe()
	Must(t, err)
	Start(t, child)
	line, err := bufio.NewReader(output).ReadString('\n')
	Must(t, err)
	address, dir, _ := strings.Cut(strings.TrimSpace(line), " ")
	if !strings.HasPrefix(address, "127.0.0.1:") || !listening(address) {
		t.Fatalf("nginx did not start: %s", line)
	}
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	Must(t, child.Process.Kill())
	for deadline := time.Now().Add(startTimeout); listening(address); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("nginx outlived the test process")
		}
	}
}

func listening(address string) bool {
	connection, err := net.Dial("tcp", address)
	if err == nil {
		connection.Close()
	}
	return err == nil
}

type fakeT struct {
	T
	text string
}

func (v *fakeT) Fatalf(string, ...any) { v.text = "fail" }
func (v *fakeT) Skipf(string, ...any)  { v.text = "skip" }

func TestMissingProgramSkipsButFailsInCI(t *testing.T) {
	for ci, want := range map[string]string{"": "skip", "true": "fail"} {
		t.Setenv("CI", ci)
		got := &fakeT{T: t}
		if Need(got, "no-such-program"); got.text != want {
			t.Errorf("CI=%s: got %q, want %q", ci, got.text, want)
		}
	}
}
