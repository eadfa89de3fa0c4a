package fleet

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/nats-io/nuid"

	"benchmatrix/internal/sender"
	"benchmatrix/internal/version"
)

// Worker generates the load that a controller asks for.
type Worker struct {
	Name    string
	Allowed Allowed
	Caps    sender.Caps
	// Log gets one line for each run, job and refusal.
	Log func(string)

	// epoch is the zero of the worker's clock.
	epoch time.Time

	mutex     sync.Mutex
	claim     *claim
	lastJobID int64
}

// Serve takes jobs until ctx ends. It waits for a hub that is not there yet.
func (w *Worker) Serve(ctx context.Context, hub Hub) error {
	w.epoch = time.Now()
	closed := make(chan struct{})
	conn, err := w.connect(ctx, hub, closed)
	if conn == nil {
		return err
	}
	defer conn.Close()
	defer w.drop(func(*claim) bool { return true }, "the worker is stopping")
	// A subject of this process's own keeps its jobs from reaching a restarted worker.
	subject := WorkerSubjects + "." + nuid.Next()
	_, err = micro.AddService(conn, micro.Config{
		Name: serviceName, Version: protocolVersion, Description: "Generates load for benchmatrix",
		Metadata: map[string]string{
			"name": w.Name, "version": version.String(), "subject": subject,
			"cores": strconv.Itoa(runtime.NumCPU()), "allow": w.Allowed.String(), "network": ownNetwork(),
		},
		// A cluster would go on giving a queue's messages to a node that has fallen silent.
		QueueGroupDisabled: true,
		Endpoint:           &micro.EndpointConfig{Subject: subject, Handler: micro.HandlerFunc(func(r micro.Request) { go w.handle(conn, r.Reply(), r.Data()) })},
	})
	if err = errors.Join(err, conn.Flush(), conn.LastError()); err != nil {
		return fmt.Errorf("the hub at %s does not take this worker: %w. A worker's credentials are worker.pem", hub, err)
	}
	if warning := hub.plaintextWarning(conn); warning != "" {
		w.Log(warning)
	}
	w.Log(fmt.Sprintf("Worker %s is ready at the hub %s, for load to %s", w.Name, hub, w.Allowed))
	select {
	case <-ctx.Done():
		return nil
	case <-closed:
		return fmt.Errorf("the hub at %s has closed the connection for good: %w", hub, conn.LastError())
	}
}

func (w *Worker) connect(ctx context.Context, hub Hub, closed chan struct{}) (*nats.Conn, error) {
	for attempt := 0; ; attempt++ {
		conn, err := hub.connect("benchmatrix worker "+w.Name,
			nats.NoCallbacksAfterClientClose(),
			nats.DisconnectErrHandler(func(*nats.Conn, error) { w.Log("Lost the hub, and trying again") }),
			nats.ReconnectHandler(func(*nats.Conn) { w.Log("Reached the hub again") }),
			nats.ClosedHandler(func(*nats.Conn) { close(closed) }),
		)
		dialling, failed := errors.AsType[*net.OpError](err)
		if absent := errors.Is(err, nats.ErrNoServers) || failed && dialling.Op == "dial"; !absent {
			return conn, err
		}
		if attempt == 0 {
			w.Log("Waiting for the hub at " + hub.String())
		}
		select {
		case <-ctx.Done():
			return nil, nil
		case <-time.After(heartbeat):
		}
	}
}

// ownNetwork returns an ID that is equal for processes that share a loopback interface.
// Outside Linux it depends on the host name alone.
var ownNetwork = sync.OnceValue(func() string {
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, _ := os.Readlink("/proc/self/ns/net")
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(boot, name, namespace)))
})

func (w *Worker) now() workerTime { return workerTime(time.Since(w.epoch)) }

func (w *Worker) handle(conn *nats.Conn, inbox string, data []byte) {
	// Where the server has no permissions, a response could otherwise be aimed at another worker.
	if !strings.HasPrefix(inbox, InboxSubjects+".") {
		return
	}
	var req request
	resp := response{Refusal: "the request is not understood"}
	if decode(data, &req) == nil {
		resp = w.respond(&req)
	}
	if resp.Refusal != "" {
		w.Log("Refused: " + resp.Refusal)
	}
	resp.Now = w.now()
	data, err := encode(&resp)
	if err == nil {
		err = conn.Publish(inbox, data)
	}
	if errors.Is(err, nats.ErrMaxPayload) {
		data, _ = encode(&response{Now: w.now(), Refusal: "its response is too large for the hub's max_payload"})
		_ = conn.Publish(inbox, data) // The controller asks again.
	}
}

func (w *Worker) respond(req *request) response {
	if now := w.now(); req.Op != opClock && (req.Expires < now || req.Expires > now+workerTime(2*lease)) {
		return response{Expired: true}
	}
	c, resp := w.renew(req)
	switch {
	case req.Op == opClock || req.Op == opClaim:
		return resp
	case req.Op == opInspect:
		return w.inspect(req.Dial, req.Connections, req.Sources)
	case c == nil:
		return response{Expired: true}
	case req.Op == opRelease:
		w.drop(func(held *claim) bool { return held == c }, "it has ended")
		return response{}
	case req.Op == opUpload || req.Op == opPrepare:
		j, resp := w.receive(c, req)
		if j == nil {
			return resp
		}
		return j.awaitReady()
	}
	w.mutex.Lock()
	j := c.job
	w.mutex.Unlock()
	if j == nil || j.id != req.JobID {
		return response{Expired: true}
	}
	return j.respond(req)
}

// inspect returns the worker's limits for a destination. It needs no claim, so that
// a plan can be checked while another run goes on.
func (w *Worker) inspect(dial string, connections int, sources []netip.Addr) response {
	ctx, cancel := context.WithTimeout(context.Background(), lease/2)
	defer cancel()
	if _, err := w.Allowed.lookup(ctx, dial); err != nil {
		if _, refused := errors.AsType[forbiddenError](err); refused {
			return response{Refusal: err.Error()}
		}
		return response{Client: &sender.ClientInfo{Unresolved: err.Error()}}
	}
	local := w.newLocal()
	clients, err := local.Inspect(ctx, dial, connections, sources...)
	if err != nil {
		return response{Refusal: err.Error()}
	}
	clients[0].Caps = w.Caps
	return response{Client: &clients[0]}
}
