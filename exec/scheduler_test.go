package exec

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"benchmatrix/internal/load"
	"benchmatrix/internal/measure"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/store"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

// scriptedSender answers each job as a function says, and keeps the jobs.
type scriptedSender struct {
	answer func(load.Job, load.Watch) (sender.Result, error)
	jobs   []load.Job
}

func (*scriptedSender) Inspect(context.Context, string, int, ...netip.Addr) ([]sender.ClientInfo, error) {
	return []sender.ClientInfo{{}}, nil
}

func (s *scriptedSender) Send(_ context.Context, job load.Job, watch load.Watch) (sender.Result, error) {
	s.jobs = append(s.jobs, job)
	if s.answer == nil {
		return allGood(job), nil
	}
	return s.answer(job, watch)
}

const everyScheduler = `
	base_url = "http://127.0.0.1:1"
	target "a" {}
	matrix "sides" {
	  requests    = 1000
	  concurrency = [1, 2]
	  compare     = "concurrency"
	  repeats     = 3
	  cooldown    = "0s"
	}
	matrix "capacity" {
	  requests = 1000
	  cooldown = "0s"
	  search "concurrency" {
	    from = 1
	    to   = 100
	    goal = result.rps < 30000
	  }
	}`

// perConnection is a server that does 1,000 requests per second on each connection.
func perConnection(job load.Job, _ load.Watch) (sender.Result, error) {
	result := allGood(job)
	result.Sample.Elapsed /= time.Duration(job.Concurrency)
	return result, nil
}

func TestARunCutOffUnderAnySchedulerResumesToTheSameResult(t *testing.T) {
	plan, whole := loadPlan(t, everyScheduler), &scriptedSender{answer: perConnection}
	want, err := prepared(t, whole, plan, Options{Out: t.TempDir()}).complete(t.Context())
	testbed.Must(t, err)
	if confirmed, found := want.Rows[0].ConfirmRepeats.Value, want.Rows[2].Capacity.Value; confirmed != 10 || found != 29 {
		t.Fatalf("%d rounds confirmed, and the search found %v", confirmed, found)
	}
	for cut := 1; cut < len(whole.jobs); cut += 3 {
		options, machine := Options{Out: t.TempDir()}, &scriptedSender{}
		machine.answer = func(job load.Job, watch load.Watch) (sender.Result, error) {
			if len(machine.jobs) == cut+1 {
				return sender.Result{}, errors.New("cut off")
			}
			return perConnection(job, watch)
		}
		if partial, err := prepared(t, machine, plan, options).complete(t.Context()); err == nil || !partial.Run.Finished.IsZero() {
			t.Fatalf("cut after %d: the run finished with %v", cut, err)
		}
		options.Resume = true
		got, err := prepared(t, machine, plan, options).complete(t.Context())
		testbed.Must(t, err)
		if diff := cmp.Diff(want.Rows, got.Rows); diff != "" || len(machine.jobs) != len(whole.jobs)+1 || got.Run.Finished.IsZero() {
			t.Fatalf("cut after %d: %d jobs for %d (-want +got):\n%s", cut, len(machine.jobs), len(whole.jobs), diff)
		}
	}
}

// doubling asks for ever more connections than the matrix's first cell has.
type doubling struct{ from *matrix.Cell }

func (doubling) expected(journal) []step { return nil }

func (d doubling) steps(j journal) iter.Seq[step] {
	var steps []step
	for cell := *d.from; cell.ID.Concurrency < 8; {
		cell.ID.Concurrency *= 2
		steps = append(steps, step{cell: new(cell), round: 1})
	}
	return pending(j, steps)
}

func TestASchedulerMayAskForCellsThatThePlanLacks(t *testing.T) {
	plan := loadPlan(t, `
		base_url = "http://127.0.0.1:1"
		target "a" {}
		matrix "m" {
		  requests    = 10
		  concurrency = 1
		  cooldown    = "0s"
		}`)
	m, machine, out := &plan.Matrices[0], &scriptedSender{}, t.TempDir()
	for _, resume := range []bool{false, true} {
		r := prepared(t, machine, plan, Options{Out: out, Resume: resume})
		testbed.Must(t, r.measureAll(t.Context(), []schedule{{Matrix: m, schedulers: []scheduler{newRounds(m, 1), doubling{&m.Cells[0]}}}}))
		r.recorder.folder.Close()
	}
	result, err := store.Reader{}.Read(out)
	testbed.Must(t, err)
	var got []string
	for _, row := range result.Rows {
		got = append(got, fmt.Sprint(row.Concurrency, " ", row.Status))
	}
	if want := []string{"1 ok", "2 ok", "4 ok", "8 ok"}; !slices.Equal(got, want) || len(machine.jobs) != 4 {
		t.Errorf("%d jobs gave the rows %q, want %q", len(machine.jobs), got, want)
	}
}

func TestASlowDiskDoesNotHoldUpTheLoad(t *testing.T) {
	const windows = 500
	sent := make(chan struct{})
	machine := &scriptedSender{answer: func(job load.Job, watch load.Watch) (sender.Result, error) {
		for i := range windows {
			watch.Window(load.Window{Start: time.Duration(i)})
		}
		close(sent)
		return allGood(job), nil
	}}
	plan := loadPlan(t, everyScheduler)
	r := prepared(t, machine, plan, Options{Out: t.TempDir()})
	defer r.recorder.folder.Close()
	var written []measure.Window
	to := sink{
		windows: func(_ *matrix.Cell, batch []measure.Window) error {
			select {
			case <-sent:
			case <-time.After(time.Minute):
				return errors.New("the load waited for the disk")
			}
			written = append(written, batch...)
			return nil
		},
		reading: func(reading) error {
			inOrder := slices.IsSortedFunc(written, func(a, b measure.Window) int { return int(a.Start - b.Start) })
			if len(written) != windows || !inOrder {
				t.Errorf("%d windows were written before the measurement, in order: %v", len(written), inOrder)
			}
			return nil
		},
	}
	m := &plan.Matrices[0]
	testbed.Must(t, r.measurer.inMatrix(t.Context(), m, func() error {
		return r.measurer.measure(t.Context(), step{cell: &m.Cells[0], round: 1}, to)
	}))
}

func TestRunLeavesItsCallersMemoryAlone(t *testing.T) {
	forced := func() uint64 {
		sample := []metrics.Sample{{Name: "/gc/cycles/forced:gc-cycles"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	plan := loadPlan(t, `
		target "a" {}
		matrix "m" {
		  requests    = 1
		  concurrency = 1
		}`)
	before := forced()
	_, err := Run(t.Context(), plan, Options{Out: t.TempDir()})
	if testbed.Must(t, err); forced() != before {
		t.Error("Run forced a garbage collection")
	}
}
