package exec

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"benchmatrix/internal/server"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// deathNotice is how long the news of a server's end may trail its last reply.
const deathNotice = 300 * time.Millisecond

// managed is the one server of a server block that runs at a time.
type managed struct {
	// block is what it was started from, without server.dir filled in.
	block   *matrix.Server
	process *server.Managed
	// down says that it was found gone, which of a service only the load can tell.
	down bool
}

func isManaged(block *matrix.Server) bool {
	return block != nil && len(block.Command)+len(block.Start) > 0
}

// ensureServers leaves running the servers that the trial needs, and no other managed one.
func (r *runner) ensureServers(ctx context.Context, t *trial) error {
	if t.cell.Target.BuiltIn {
		if err := r.builtIn.ensure(ctx); err != nil {
			return err
		}
	}
	m, block := &r.managed, t.cell.Server
	if m.process != nil && !m.down && reflect.DeepEqual(m.block, block) {
		if m.process.Alive() {
			return nil
		}
		r.warn(fmt.Sprintf("Server %q ended between two measurements, and was started again.", block.Name))
	}
	if err := r.stopServer(); err != nil || !isManaged(block) {
		return err
	}
	dials, err := r.serverDials(t.step.cell)
	if err != nil {
		return err
	}
	r.meter.waiting("starting " + block.Name)
	process, err := server.Start(ctx, block, server.Site{WorkDir: r.workDir, Dials: dials, Redact: r.plan.Redact})
	if err != nil {
		return fmt.Errorf("server %q would not start for the cell %s: %w", block.Name, t.cell.ID, err)
	}
	*m = managed{block: block, process: process}
	return nil
}

// serverDials returns where the load reaches a cell's server: for that cell
// first, and then for the others, which may follow with no new start.
func (r *runner) serverDials(first *cell) ([]string, error) {
	var dials []string
	seen := map[*matrix.Target]bool{}
	for _, c := range slices.Concat([]*cell{first}, r.cells) {
		// A proxy is rightly there already.
		if c.matrix != first.matrix || c.Server == nil || c.Server.Name != first.Server.Name || c.Target.Proxy != "" || seen[c.Target] {
			continue
		}
		seen[c.Target] = true
		_, own, err := newTarget(c.Target, r.builtIn.origin())
		if err != nil {
			return nil, err
		}
		if !slices.Contains(dials, own[0]) {
			dials = append(dials, own[0])
		}
	}
	return dials, nil
}

// checkServers refuses a cell whose figures would not be those of its server.
func checkServers(cells []*cell) error {
	for _, c := range cells {
		switch {
		case c.Server == nil:
		case usesBuiltIn(c.Cell):
			return fmt.Errorf("matrix %q names the server %q, but target %q would measure the built-in server. Set base_url to where %[2]q listens",
				c.ID.Matrix, c.Server.Name, c.ID.Target)
		case isManaged(c.Server) && c.Target.Proxy != "" && c.Server.Ready == "":
			return fmt.Errorf("server %q needs a ready URL, as target %q reaches it through a proxy", c.Server.Name, c.ID.Target)
		}
	}
	return nil
}

func (r *runner) stopServer() error {
	m := r.managed
	if r.managed = (managed{}); m.process == nil {
		return nil
	}
	// Stopping what is gone already may well fail.
	if err := m.process.Stop(); err != nil && !m.down {
		return fmt.Errorf("server %q would not stop: %w", m.block.Name, err)
	}
	return nil
}

// noteDeath fails a measurement during which the managed server ended.
func (m *managed) noteDeath(measurement *store.Measurement) {
	if m.process == nil {
		return
	}
	isDown := func(f store.Finding) bool { return f.Cause == matrix.CauseServerDown }
	if sample := measurement.Sample; sample != nil && sample.ConnErrors > 0 && m.process.PID() != 0 {
		for end := time.Now().Add(deathNotice); m.process.Alive() && time.Now().Before(end); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	if !m.process.Alive() {
		death := store.Finding{Cause: matrix.CauseServerDown, Note: m.process.Death()}
		measurement.Failed, measurement.Findings = true, []store.Finding{death}
	}
	m.down = slices.ContainsFunc(measurement.Findings, isDown)
}
