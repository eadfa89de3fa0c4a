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
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"

	"benchmatrix/internal/human"
	"benchmatrix/internal/version"
	"benchmatrix/matrix"
)

const (
	// discoveryWindow is how long a discovery waits after the last response.
	discoveryWindow = 150 * time.Millisecond
	// acquireTimeout outlasts the lease of a controller that was killed.
	acquireTimeout = lease + 2*time.Second
	// clockReadings is how many are taken before a claim. The one with the shortest round trip counts.
	clockReadings = 5
)

// ensureMembers returns the members, after replacing any that were lost.
func (f *Fleet) ensureMembers(ctx context.Context) ([]*member, error) {
	for {
		if members := f.current(); len(members) == f.size {
			return members, nil
		}
		if err := f.acquireWorkers(ctx); err != nil {
			return nil, err
		}
	}
}

// acquireWorkers adds members until the fleet has its size.
func (f *Fleet) acquireWorkers(ctx context.Context) error {
	for end := time.Now().Add(acquireTimeout); f.size == 0 || len(f.current()) < f.size; {
		candidates, err := f.discover(ctx)
		if err != nil {
			return err
		}
		var busy []string
		if f.run == "" {
			f.addUnclaimed(ctx, candidates)
		} else {
			busy = f.claimWorkers(ctx, candidates)
		}
		found := len(f.current())
		if f.size == 0 {
			f.size = found
		}
		if found < max(f.size, 1) && (time.Now().After(end) || f.isForbidden()) {
			return f.shortage(busy)
		}
	}
	return ctx.Err()
}

func (f *Fleet) isForbidden() bool { return errors.Is(f.conn.LastError(), nats.ErrPermissionViolation) }

func (f *Fleet) shortage(busy []string) error {
	if !f.conn.IsConnected() {
		return fmt.Errorf("the hub at %s is gone", f.hub)
	}
	if f.isForbidden() {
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
	responses, err := f.conn.SubscribeSync(f.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer responses.Unsubscribe() //nolint:errcheck // It fails only on a closed connection.
	rtt, _ := f.conn.RTT()
	_ = f.conn.PublishRequest(subject, responses.Subject, nil) // Without the hub, nobody answers.
	var found []*member
	for {
		waiting, cancel := context.WithTimeout(ctx, discoveryWindow+3*rtt)
		message, err := responses.NextMsgWithContext(waiting)
		if errors.Is(err, nats.ErrNoResponders) {
			<-waiting.Done()
		}
		if cancel(); err != nil {
			slices.SortFunc(found, byName)
			return found, context.Cause(ctx)
		}
		m, err := f.parsePing(message.Data)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(slices.Concat(f.current(), found), func(known *member) bool { return known.subject == m.subject }) {
			found = append(found, m)
		}
	}
}

func (f *Fleet) parsePing(data []byte) (*member, error) {
	var ping micro.Ping
	if err := json.Unmarshal(data, &ping); err != nil || !strings.HasPrefix(ping.Metadata["subject"], WorkerSubjects+".") {
		return nil, fmt.Errorf("a service at the hub is named %s, but is not a worker", serviceName)
	}
	text := func(key string) string { return human.OneLine(ping.Metadata[key]) }
	if text("version") != version.String() || ping.Version != protocolVersion {
		return nil, fmt.Errorf("worker %s is benchmatrix %s, and this is %s. All machines need the same version", text("name"), text("version"), version.String())
	}
	cores, _ := strconv.Atoi(text("cores"))
	info := matrix.WorkerInfo{Name: text("name"), Cores: cores, Allow: text("allow")}
	return &member{WorkerInfo: info, conn: f.conn, subject: ping.Metadata["subject"], network: ping.Metadata["network"]}, nil
}

// addUnclaimed adds candidates without a claim: the free ones first, as a run would.
func (f *Fleet) addUnclaimed(ctx context.Context, candidates []*member) {
	errs := make([]error, len(candidates))
	_ = each(ctx, candidates, func(ctx context.Context, i int, m *member) error {
		var resp response
		resp, errs[i] = m.callOnce(ctx, request{Op: opClock})
		m.BusyWith = human.OneLine(resp.BusyWith)
		return nil
	})
	for _, busy := range []bool{false, true} {
		for i, m := range candidates {
			if errs[i] == nil && (m.BusyWith != "") == busy && (f.size == 0 || len(f.current()) < f.size) {
				f.add(m)
			}
		}
	}
}

// claimWorkers claims candidates until the fleet is full, and says which are busy.
func (f *Fleet) claimWorkers(ctx context.Context, candidates []*member) (busy []string) {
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
			holders[i], errs[i] = f.claimWorker(ctx, m)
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

// claimWorker claims one worker. If another run holds it, it returns that run's controller.
func (f *Fleet) claimWorker(ctx context.Context, m *member) (holder string, err error) {
	var resp response
	for range clockReadings {
		if resp, err = m.callOnce(ctx, request{Op: opClock}); err != nil {
			return "", err
		}
	}
	// A worker that comes back may still be running the job in which it was lost.
	m.run = f.run
	m.endJobs()
	host, _ := os.Hostname()
	if resp, err = m.callOnce(ctx, request{Op: opClaim, Controller: fmt.Sprintf("process %d on %s", os.Getpid(), host)}); err != nil {
		return "", err
	}
	return resp.BusyWith, m.responseError(&resp)
}

// add makes m a member. A name that is taken, as by two workers on one host, gets a number.
func (f *Fleet) add(m *member) {
	members, name := f.current(), m.Name
	for n := 2; slices.ContainsFunc(members, func(other *member) bool { return other.Name == m.Name }); n++ {
		m.Name = fmt.Sprintf("%s#%d", name, n)
	}
	// In the order of names, a worker that comes back gets the share that it had.
	members = append(members, m)
	slices.SortFunc(members, byName)
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.members = members
}

func byName(a, b *member) int { return cmp.Compare(a.Name, b.Name) }
