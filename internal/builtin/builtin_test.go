package builtin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"benchmatrix/internal/fixtures"
	"benchmatrix/internal/testbed"
)

var testFiles = []fixtures.File{
	{Path: "/small", Size: 1500, Sized: true},
	{Path: "/a b", Query: "n=1", Size: 10, Sized: true},
	{Path: "/a b", Query: "n=2", Size: 2_000_000, Sized: true},
	{Path: "/small", Size: 7, Sized: true, Origin: "http://localhost:1"},
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startServer(t *testing.T) *Server {
	t.Helper()
	server, err := Start(t.Context(), testFiles)
	noError(t, err)
	t.Cleanup(server.Stop)
	return server
}

func summarize(t *testing.T, reply *http.Response) string {
	t.Helper()
	n, err := io.Copy(io.Discard, reply.Body)
	noError(t, err)
	return fmt.Sprint(reply.Header.Get("Server"), " ", reply.StatusCode, reply.ContentLength, n)
}

func TestBuiltInReplies(t *testing.T) {
	server := startServer(t)
	for _, protocol := range []string{"HTTP/1.1", "HTTP/2.0"} {
		transport := &http.Transport{Protocols: new(http.Protocols)}
		transport.Protocols.SetUnencryptedHTTP2(protocol == "HTTP/2.0")
		transport.Protocols.SetHTTP1(protocol == "HTTP/1.1")
		for _, c := range []struct {
			method, path string
			upload       int
			want         string
		}{
			{"GET", "/small", 0, "200 1500 1500"},
			{"GET", "/small?any=query", 0, "200 1500 1500"},
			{"HEAD", "/small", 0, "200 1500 0"},
			{"PURGE", "/small", 3 << 20, "200 1500 1500"},
			{"GET", "/a%20b?n=1", 0, "200 10 10"},
			{"GET", "/a%20b?n=2", 0, "200 2000000 2000000"},
			{"POST", "/absent", 3 << 20, "404 29 29"},
		} {
			request, err := http.NewRequest(c.method, server.URL()+c.path, strings.NewReader(strings.Repeat("x", c.upload)))
			noError(t, err)
			reply, err := transport.RoundTrip(request)
			noError(t, err)
			if got := summarize(t, reply); got != "benchmatrix "+c.want || reply.Proto != protocol || reply.Close {
				t.Errorf("%s %s %s: got %s %q, closing %t; want %q", c.method, c.path, protocol, reply.Proto, got, reply.Close, c.want)
			}
			reply.Body.Close()
		}
	}
}

func TestBuiltInHoldsTenThousandConnections(t *testing.T) {
	const count = 10_000
	testbed.NeedFiles(t, count+100)
	address, err := net.ResolveTCPAddr("tcp", strings.TrimPrefix(startServer(t).URL(), "http://"))
	noError(t, err)
	replies := bufio.NewReader(nil)
	ask := func(connection net.Conn) {
		_, err := io.WriteString(connection, "GET /small HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
		noError(t, err)
		replies.Reset(connection)
		reply, err := http.ReadResponse(replies, nil)
		noError(t, err)
		defer reply.Body.Close()
		if got := summarize(t, reply); got != "benchmatrix 200 1500 1500" {
			t.Fatalf("got %q", got)
		}
	}
	connections := make([]*net.TCPConn, count)
	for i := range connections {
		connections[i], err = net.DialTCP("tcp", nil, address)
		noError(t, err)
		// A reset leaves no TIME_WAIT socket to hold a port that other tests need.
		noError(t, connections[i].SetLinger(0))
		defer connections[i].Close()
		// Waiting for a reply now and then keeps within any listen queue.
		if i%100 == 99 {
			ask(connections[i])
		}
	}
	for i := 0; i < count; i += 9 {
		ask(connections[i])
	}
}

type countingWriter struct {
	http.ResponseWriter
	written int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	w.written += int64(len(p))
	return len(p), nil
}

func TestHugeBodyIsNeverHeld(t *testing.T) {
	const size = 2_500_000_000
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	handler, err := newHandler([]fixtures.File{{Path: "/huge", Size: size}})
	noError(t, err)
	w := &countingWriter{ResponseWriter: httptest.NewRecorder()}
	handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/huge", nil))
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; w.written != size || allocated > size/10 {
		t.Errorf("it wrote %d bytes and allocated %d", w.written, allocated)
	}
}

func TestServeEndsWithItsContext(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	noError(t, Serve(ctx, listener, testFiles[:1]))
	if _, err := listener.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the listener is still open: %v", err)
	}
}

func TestBuiltInProcess(t *testing.T) {
	server := startServer(t)
	if group, err := syscall.Getpgid(server.PID()); err != nil || group != server.PID() || !server.Alive() {
		t.Errorf("process %d: group %d, %v, alive %t", server.PID(), group, err, server.Alive())
	}
	server.Stop()
	if err := syscall.Kill(server.PID(), 0); !errors.Is(err, syscall.ESRCH) || server.Alive() {
		t.Errorf("after Stop: %v, alive %t", err, server.Alive())
	}
}

func TestBuiltInSaysWhyItDidNotStart(t *testing.T) {
	_, err := Start(t.Context(), []fixtures.File{testFiles[0], {Path: "/small", Size: 1, Sized: true}})
	if err == nil || !strings.Contains(err.Error(), "two sizes") {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Start(ctx, testFiles); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestBuiltInDiesWithAKilledParent(t *testing.T) {
	if os.Getenv("BUILT_IN_PARENT") != "" {
		os.Clearenv()
		fmt.Println(startServer(t).URL())
		time.Sleep(time.Minute)
		return
	}
	parent := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = []string{"BUILT_IN_PARENT=1"}
	output, err := parent.StdoutPipe()
	noError(t, err)
	testbed.Start(t, parent)
	var port int
	_, err = fmt.Fscanf(output, "http://127.0.0.1:%d\n", &port)
	noError(t, err)
	connection, err := net.DialTCP("tcp", nil, &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	noError(t, err)
	defer connection.Close()
	noError(t, parent.Process.Kill())
	noError(t, connection.SetDeadline(time.Now().Add(20*time.Second)))
	if _, err := connection.Read(make([]byte, 1)); !errors.Is(err, io.EOF) && !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("the server outlived its parent: %v", err)
	}
}
