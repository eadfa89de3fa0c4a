package fleet

import (
	"context"
	"flag"
	"strconv"
	"testing"

	"benchmatrix/internal/load"
	"benchmatrix/internal/load/loadtest"
	"benchmatrix/internal/sender"
	"benchmatrix/internal/testbed"
)

// parallel is more than most machines' cores, as these tests mostly wait for their starts.
const parallel = 6

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", strconv.Itoa(parallel)) // The flag exists.
	m.Run()
}

// pool is a load.Engine that gives each job a fleet to itself.
type pool chan *Fleet

func (p pool) Run(ctx context.Context, job load.Job, watch load.Watch) (load.Sample, error) {
	f := <-p
	defer func() { p <- f }()
	result, err := f.Send(ctx, job, watch)
	return result.Sample, err
}

func TestTheEnginesSuite(t *testing.T) {
	hub, fleets := startWorkers(t, 2*parallel, sender.Caps{}), make(pool, parallel)
	for range parallel {
		f, err := Claim(t.Context(), hub, 2)
		testbed.Must(t, err)
		t.Cleanup(f.Close)
		fleets <- f
	}
	loadtest.Run(t, fleets,
		// A worker refuses these: it dials only what it has looked up and checked itself.
		"Unix socket", "resolved addresses",
		// The fleet chooses the parts.
		"parts",
	)
}
