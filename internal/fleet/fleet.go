package fleet

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"

	"benchmatrix/internal/sender"
	"benchmatrix/matrix"
)

// Fleet is a set of workers, as a sender.Sender. It is not safe for concurrent use.
type Fleet struct {
	// Warning is empty, or says that the connection to the hub is not encrypted.
	Warning string

	hub  Hub
	conn *nats.Conn
	// run is empty if the workers are not claimed.
	run  string
	size int

	mutex   sync.Mutex
	members []*member

	stopHeartbeats context.CancelFunc
	heartbeats     sync.WaitGroup
}

// Survey finds size workers, or with 0 all, for Inspect. It claims none.
func Survey(ctx context.Context, hub Hub, size int) (*Fleet, error) { return open(ctx, hub, size, "") }

// Claim finds size free workers, or with 0 all, and holds them until Close.
func Claim(ctx context.Context, hub Hub, size int) (*Fleet, error) {
	return open(ctx, hub, size, nuid.Next())
}

func open(ctx context.Context, hub Hub, size int, run string) (*Fleet, error) {
	conn, err := hub.connect("benchmatrix controller")
	if err != nil {
		return nil, err
	}
	f := &Fleet{hub: hub, conn: conn, run: run, size: size, Warning: hub.plaintextWarning(conn)}
	heartbeatCtx, stop := context.WithCancel(context.Background())
	f.stopHeartbeats = stop
	f.heartbeats.Go(func() { f.sendHeartbeats(heartbeatCtx) })
	if err := f.acquireWorkers(ctx); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close frees the workers.
func (f *Fleet) Close() {
	f.stopHeartbeats()
	f.heartbeats.Wait()
	if f.run != "" {
		f.notifyAll(f.current(), func(int) request { return request{Op: opRelease} })
	}
	f.conn.Close()
}

// notifyAll sends each member one request. One that misses it is freed when its lease ends.
func (f *Fleet) notifyAll(members []*member, req func(i int) request) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = each(ctx, members, func(ctx context.Context, i int, m *member) error {
		_, _ = m.callOnce(ctx, req(i))
		return nil
	})
}

// Workers describes the fleet's members, in the order of their shares.
func (f *Fleet) Workers() []matrix.WorkerInfo {
	var workers []matrix.WorkerInfo
	for _, m := range f.current() {
		workers = append(workers, m.WorkerInfo)
	}
	return workers
}

// IsLocal reports whether all workers share this process's loopback interface.
func (f *Fleet) IsLocal() bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return !slices.ContainsFunc(f.members, func(m *member) bool { return m.network != ownNetwork() })
}

// current returns the members that are not lost.
func (f *Fleet) current() []*member {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(f.members), (*member).isLost)
}

// sendHeartbeats keeps the leases and the clock readings fresh, also between measurements.
func (f *Fleet) sendHeartbeats(ctx context.Context) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for f.run != "" {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, m := range f.current() {
			f.heartbeats.Go(func() {
				if resp, err := m.callOnce(ctx, request{Op: opClock}); err == nil && (resp.Expired || resp.BusyWith != "") {
					_ = m.markLost("") // The next cell replaces it.
				}
			})
		}
	}
}

// each does something for all members at once. The first error ends the others' context.
func each(ctx context.Context, members []*member, do func(ctx context.Context, i int, m *member) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var group sync.WaitGroup
	for i, m := range members {
		group.Go(func() {
			if err := do(ctx, i, m); err != nil {
				fail(err)
			}
		})
	}
	group.Wait()
	return context.Cause(ctx)
}

// Inspect implements sender.Sender. It first replaces the workers that were lost.
func (f *Fleet) Inspect(ctx context.Context, dial string, connections int, sources ...netip.Addr) ([]sender.ClientInfo, error) {
	clients, err := f.inspect(ctx, dial, connections, sources)
	if errors.Is(err, sender.ErrWorkerLost) {
		return f.inspect(ctx, dial, connections, sources)
	}
	return clients, err
}

func (f *Fleet) inspect(ctx context.Context, dial string, connections int, sources []netip.Addr) ([]sender.ClientInfo, error) {
	members, err := f.ensureMembers(ctx)
	if err != nil {
		return nil, err
	}
	clients := make([]sender.ClientInfo, len(members))
	return clients, each(ctx, members, func(ctx context.Context, i int, m *member) error {
		resp, err := m.call(ctx, request{Op: opInspect, Dial: dial, Connections: connections, Sources: sources})
		if err == nil && resp.Client == nil {
			err = m.markLost("answers without what was asked")
		}
		if err == nil {
			clients[i] = *resp.Client
			clients[i].Name = m.Name
		}
		return err
	})
}
