package fleet

import (
	"context"
	"errors"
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
	// Warning is empty, or a sentence on the connection.
	Warning string

	hub  Hub
	conn *nats.Conn
	// run is empty if the workers are not claimed.
	run  string
	size int

	mutex   sync.Mutex
	members []*member

	stopBeating context.CancelFunc
	beating     sync.WaitGroup
}

// Survey finds size workers, or with 0 all, to Look through. It claims none.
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
	f := &Fleet{hub: hub, conn: conn, run: run, size: size, Warning: hub.unencrypted(conn)}
	beats, stop := context.WithCancel(context.Background())
	f.stopBeating = stop
	f.beating.Go(func() { f.beat(beats) })
	if err := f.muster(ctx); err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// Close frees the workers.
func (f *Fleet) Close() {
	f.stopBeating()
	f.beating.Wait()
	if f.run != "" {
		f.tellAll(f.current(), func(int) question { return question{Verb: verbRelease} })
	}
	f.conn.Close()
}

// tellAll asks each once. One that does not hear is freed by its lease.
func (f *Fleet) tellAll(members []*member, q func(i int) question) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = each(ctx, members, func(ctx context.Context, i int, m *member) error {
		_, _ = m.try(ctx, q(i))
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

// IsLocal reports whether all workers have this process's loopback for their own.
func (f *Fleet) IsLocal() bool {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return !slices.ContainsFunc(f.members, func(m *member) bool { return m.network != ownNetwork() })
}

func (f *Fleet) current() []*member {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(f.members), (*member).isLost)
}

// beat keeps the leases and the clock readings fresh, also between measurements.
func (f *Fleet) beat(ctx context.Context) {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for f.run != "" {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for _, m := range f.current() {
			f.beating.Go(func() {
				if a, err := m.try(ctx, question{Verb: verbClock}); err == nil && (a.Lapsed || a.BusyWith != "") {
					_ = m.lose("") // Whoever asks next finds out.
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
func (f *Fleet) Inspect(ctx context.Context, dial string, connections int) ([]sender.ClientInfo, error) {
	views, err := f.look(ctx, dial, connections)
	if errors.Is(err, sender.ErrWorkerLost) {
		return f.look(ctx, dial, connections)
	}
	return views, err
}

func (f *Fleet) look(ctx context.Context, dial string, connections int) ([]sender.ClientInfo, error) {
	members, err := f.complete(ctx)
	if err != nil {
		return nil, err
	}
	views := make([]sender.ClientInfo, len(members))
	return views, each(ctx, members, func(ctx context.Context, i int, m *member) error {
		a, err := m.ask(ctx, question{Verb: verbLook, Dial: dial, Connections: connections})
		if err == nil && a.View == nil {
			err = m.lose("answers without what was asked")
		}
		if err == nil {
			views[i] = *a.View
			views[i].Name = m.Name
		}
		return err
	})
}
