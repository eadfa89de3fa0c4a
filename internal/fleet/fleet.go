package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"github.com/nats-io/nuid"

	"benchmatrix/internal/human"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/version"
	"benchmatrix/matrix"
)

const (
	// roll is how long one call for workers listens after the last answer.
	roll = 150 * time.Millisecond
	// musterTime outlasts the lease of a controller that was killed.
	musterTime = lease + 2*time.Second
	// clockReadings are taken at first, of which the quickest counts.
	clockReadings = 5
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

// muster fills the fleet's places, also those of workers that were lost.
func (f *Fleet) muster(ctx context.Context) error {
	for end := time.Now().Add(musterTime); f.size == 0 || len(f.current()) < f.size; {
		candidates, err := f.discover(ctx)
		if err != nil {
			return err
		}
		busy := f.enlist(ctx, candidates)
		found := len(f.current())
		if f.size == 0 {
			f.size = found
		}
		if time.Now().After(end) && found < max(f.size, 1) {
			return f.shortage(busy)
		}
	}
	return ctx.Err()
}

func (f *Fleet) shortage(busy []string) error {
	if !f.conn.IsConnected() {
		return fmt.Errorf("the hub at %s is gone", f.hub)
	}
	if err := f.conn.LastError(); errors.Is(err, nats.ErrPermissionViolation) {
		return fmt.Errorf("the hub at %s takes no orders with these credentials. A controller's are controller.pem", f.hub)
	}
	var names []string
	for _, m := range f.current() {
		names = append(names, m.Name)
	}
	text := fmt.Sprintf("too few workers at %s: the run needs %d, and found %d", f.hub, max(f.size, 1), len(names))
	if len(names) > 0 {
		text += " (" + strings.Join(names, ", ") + ")"
	}
	return errors.New(strings.Join(append([]string{text}, busy...), "\n  "))
}

// discover returns the workers that are not members, in the order of their names.
func (f *Fleet) discover(ctx context.Context) ([]*member, error) {
	subject, _ := micro.ControlSubject(micro.PingVerb, serviceName, "") // The verb is valid.
	answers, err := f.conn.SubscribeSync(f.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer answers.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	trip, _ := f.conn.RTT()
	_ = f.conn.PublishRequest(subject, answers.Subject, nil) // Without the hub, nobody answers.
	var found []*member
	for {
		waiting, cancel := context.WithTimeout(ctx, roll+3*trip)
		message, err := answers.NextMsgWithContext(waiting)
		if errors.Is(err, nats.ErrNoResponders) {
			<-waiting.Done()
		}
		if cancel(); err != nil {
			slices.SortFunc(found, func(a, b *member) int { return cmp.Compare(a.Name, b.Name) })
			return found, context.Cause(ctx)
		}
		m, err := f.introduce(message.Data)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(slices.Concat(f.current(), found), func(known *member) bool { return known.subject == m.subject }) {
			found = append(found, m)
		}
	}
}

func (f *Fleet) introduce(data []byte) (*member, error) {
	var ping micro.Ping
	if err := json.Unmarshal(data, &ping); err != nil || !strings.HasPrefix(ping.Metadata["subject"], workerSubjects+".") {
		return nil, fmt.Errorf("something at the hub calls itself %s, and is none", serviceName)
	}
	text := func(key string) string { return human.OneLine(ping.Metadata[key]) }
	if text("version") != version.String() || ping.Version != protocolVersion {
		return nil, fmt.Errorf("worker %s is benchmatrix %s, and this is %s. All machines need the same version", text("name"), text("version"), version.String())
	}
	cores, _ := strconv.Atoi(text("cores"))
	return &member{WorkerInfo: matrix.WorkerInfo{Name: text("name"), Cores: cores, Allow: text("allow")}, conn: f.conn, subject: ping.Metadata["subject"]}, nil
}

// enlist takes candidates while there is room, and says which are busy.
func (f *Fleet) enlist(ctx context.Context, candidates []*member) (busy []string) {
	for len(candidates) > 0 {
		room := len(candidates)
		if f.size > 0 {
			room = min(room, f.size-len(f.current()))
		}
		if room == 0 {
			break
		}
		holders, errs := make([]string, room), make([]error, room)
		_ = each(ctx, candidates[:room], func(ctx context.Context, i int, m *member) error {
			holders[i], errs[i] = f.hire(ctx, m)
			return nil
		})
		for i, m := range candidates[:room] {
			if holders[i] != "" {
				busy = append(busy, m.Name+" is busy with "+human.OneLine(holders[i]))
			} else if errs[i] == nil {
				f.add(m)
			}
		}
		candidates = candidates[room:]
	}
	return busy
}

// hire returns who holds the worker, if another run does.
func (f *Fleet) hire(ctx context.Context, m *member) (holder string, err error) {
	var a answer
	for range clockReadings {
		if a, err = m.try(ctx, question{Verb: verbClock}); err != nil {
			return "", err
		}
	}
	if m.run = f.run; f.run == "" {
		m.BusyWith = human.OneLine(a.BusyWith)
		return "", nil
	}
	host, _ := os.Hostname()
	if a, err = m.try(ctx, question{Verb: verbClaim, Controller: fmt.Sprintf("process %d on %s", os.Getpid(), host)}); err != nil {
		return "", err
	}
	return a.BusyWith, m.objection(&a)
}

// add numbers a name that is taken, as by two workers on one host.
func (f *Fleet) add(m *member) {
	members, name := f.current(), m.Name
	for n := 2; slices.ContainsFunc(members, func(other *member) bool { return other.Name == m.Name }); n++ {
		m.Name = fmt.Sprintf("%s#%d", name, n)
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.members = append(members, m)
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

// Look implements sender.Sender. It first replaces the workers that were lost.
func (f *Fleet) Look(ctx context.Context, dial string, connections int) ([]sender.View, error) {
	views, err := f.look(ctx, dial, connections)
	if errors.Is(err, sender.ErrWorkerLost) {
		return f.look(ctx, dial, connections)
	}
	return views, err
}

func (f *Fleet) look(ctx context.Context, dial string, connections int) ([]sender.View, error) {
	members, err := f.complete(ctx)
	if err != nil {
		return nil, err
	}
	views := make([]sender.View, len(members))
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

// complete returns all the members that the run has to have.
func (f *Fleet) complete(ctx context.Context) ([]*member, error) {
	for {
		if members := f.current(); len(members) == f.size {
			return members, nil
		}
		if err := f.muster(ctx); err != nil {
			return nil, err
		}
	}
}
