package exec

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

func loadPlan(t *testing.T, text string) *matrix.Plan {
	t.Helper()
	path := filepath.Join(t.TempDir(), "bench.hcl")
	testbed.Must(t, os.WriteFile(path, []byte(text), 0o644))
	plan, err := matrix.Load(path, matrix.Options{})
	testbed.Must(t, err)
	return plan
}

func TestAnUnknownNameFailsOnlyItsCell(t *testing.T) {
	plan := loadPlan(t, `
		target "page" { url = "http://page.invalid/" }
		target "asset" { assets = ["http://asset.invalid/a.css"] }
		target "good" {}
		matrix "m" {
		  requests    = 5
		  concurrency = 1
		  cooldown    = "0s"
		}`)
	local := &sender.Local{Engine: load.Default(), Lookup: func(ctx context.Context, hostPort string) ([]netip.AddrPort, error) {
		if name, _, _ := net.SplitHostPort(hostPort); strings.HasSuffix(name, ".invalid") {
			return nil, errors.New("cannot resolve " + name)
		}
		address, err := netip.ParseAddrPort(hostPort)
		return []netip.AddrPort{address}, err
	}}
	result, err := prepared(t, local, plan, Options{Out: t.TempDir()}).complete(t.Context())
	testbed.Must(t, err)
	for _, row := range result.Rows[:2] {
		says := "resolve " + row.Target + ".invalid"
		if row.Status != matrix.StatusFailed || !slices.Contains(row.Causes, matrix.CauseServerDown) || row.Sent.Known || !strings.Contains(row.Note, says) {
			t.Errorf("%s: %+v", row.Target, row.Outcome)
		}
		if !strings.Contains(strings.Join(result.Run.Warnings, "\n"), says) {
			t.Errorf("no warning says %q: %q", says, result.Run.Warnings)
		}
	}
	if good := result.Rows[2]; good.OK.Value != 5 {
		t.Errorf("the run did not go on: %+v", good.Outcome)
	}
}

// prepared returns a run whose load goes to a sender of the test's own.
func prepared(t *testing.T, to sender.Sender, plan *matrix.Plan, options Options) *run {
	t.Helper()
	c, err := newClient(plan, options)
	testbed.Must(t, err)
	t.Cleanup(c.close)
	local, isLocal := to.(*sender.Local)
	if c.sender = to; isLocal {
		c.local.Lookup = local.Lookup
	}
	r, err := prepare(t.Context(), c, options)
	testbed.Must(t, err)
	return r
}

func allGood(job load.Job) sender.Result {
	sample := load.Sample{Tally: load.Tally{OK: job.Requests}, Elapsed: time.Second}
	return sender.Result{Sample: sample, Workers: []sender.WorkerResult{{Sample: sample}}}
}

// drainedMachine has other limits for a while after each load.
type drainedMachine struct {
	drained host.Limits
	lasts   time.Duration
	sent    []time.Time
}

func (m *drainedMachine) Inspect(context.Context, string, int, ...netip.Addr) ([]sender.ClientInfo, error) {
	if n := len(m.sent); n > 0 && time.Since(m.sent[n-1]) < m.lasts {
		return []sender.ClientInfo{{Limits: m.drained}}, nil
	}
	return []sender.ClientInfo{{}}, nil
}

func (m *drainedMachine) Send(_ context.Context, job load.Job, _ load.Watch) (sender.Result, error) {
	m.sent = append(m.sent, time.Now())
	return allGood(job), nil
}

func TestWhatTheLastCellStillHolds(t *testing.T) {
	hundred := host.Value{N: 100, Known: true}
	var noFiles, noPorts host.Limits
	noFiles.FileTable = host.Quota{Max: hundred, Used: hundred}
	noPorts.Ports.Usable, noPorts.Ports.Live, noPorts.Ports.Closing = hundred, host.Value{Known: true}, hundred
	for name, c := range map[string]struct {
		machine  drainedMachine
		cooldown string
		want     matrix.Status
	}{
		"is back after the cooldown": {drainedMachine{drained: noFiles, lasts: 200 * time.Millisecond}, "200ms", matrix.StatusOK},
		"is not":                     {drainedMachine{drained: noFiles, lasts: time.Hour}, "0s", matrix.StatusSkipped},
		"is awaited if it is ports":  {drainedMachine{drained: noPorts, lasts: 200 * time.Millisecond}, "0s", matrix.StatusOK},
	} {
		t.Run(name, func(t *testing.T) {
			r := prepared(t, &c.machine, loadPlan(t, `
				base_url = "http://127.0.0.1:1"
				target "a" {}
				matrix "m" {
				  requests    = [10, 20]
				  concurrency = 10
				  cooldown    = "`+c.cooldown+`"
				}`), Options{Out: t.TempDir()})
			result, err := r.complete(t.Context())
			testbed.Must(t, err)
			second, sent := result.Rows[1], c.machine.sent
			if second.Status != c.want || (len(sent) == 2) != (c.want == matrix.StatusOK) {
				t.Fatalf("after %d loads, the second cell is %+v", len(sent), second.Outcome)
			}
			if len(sent) == 2 && sent[1].Sub(sent[0]) < c.machine.lasts {
				t.Errorf("it waited only %s", sent[1].Sub(sent[0]))
			}
		})
	}
}
