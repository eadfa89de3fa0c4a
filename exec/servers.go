package exec

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/measure"
	"benchmatrix/internal/server"
	"benchmatrix/matrix"
)

// exitDelay is how long after its last reply a server's exit may be reported.
const exitDelay = 300 * time.Millisecond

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

// ensureServers leaves running the servers that the cell needs, and no other managed one.
func (m *measurer) ensureServers(ctx context.Context, c *matrix.Cell) error {
	if c.Target.BuiltIn {
		if err := m.builtIn.ensure(ctx); err != nil {
			return err
		}
	}
	running, block := &m.managed, c.Server
	if running.process != nil && !running.down && reflect.DeepEqual(running.block, block) {
		if running.process.Alive() {
			return nil
		}
		m.warn(fmt.Sprintf("Server %q ended between two measurements, and was started again.", block.Name))
	}
	if err := m.stopServer(); err != nil || !isManaged(block) {
		return err
	}
	dials, err := m.serverDials(c)
	if err != nil {
		return err
	}
	m.progress.waiting("starting " + block.Name)
	process, err := server.Start(ctx, block, server.Options{WorkDir: m.workDir, Dials: dials, Redact: m.plan.Redact})
	if err != nil {
		return fmt.Errorf("server %q would not start for the cell %s: %w", block.Name, c.ID, err)
	}
	*running = managed{block: block, process: process}
	return nil
}

// serverDials returns where the load reaches a cell's server: for that cell
// first, and then for the others, which may follow with no new start.
func (m *measurer) serverDials(first *matrix.Cell) ([]string, error) {
	var dials []string
	seen := map[*matrix.Target]bool{}
	for _, c := range slices.Concat([]*matrix.Cell{first}, cellsOf(*m.matrix)) {
		// A proxy is rightly there already.
		if c.Server == nil || c.Server.Name != first.Server.Name || c.Target.Proxy != "" || seen[c.Target] {
			continue
		}
		seen[c.Target] = true
		_, own, err := newTarget(c.Target, m.builtIn.origin())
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
func checkServers(cells []*matrix.Cell) error {
	for _, c := range cells {
		switch {
		case c.Server == nil:
		case usesBuiltIn(c):
			return fmt.Errorf("matrix %q names the server %q, but target %q would measure the built-in server. Set base_url to where %[2]q listens",
				c.ID.Matrix, c.Server.Name, c.ID.Target)
		case isManaged(c.Server) && c.Target.Proxy != "" && c.Server.Ready == "":
			return fmt.Errorf("server %q needs a ready URL, as target %q reaches it through a proxy", c.Server.Name, c.ID.Target)
		}
	}
	return nil
}

func (m *measurer) stopServer() error {
	running := m.managed
	if m.managed = (managed{}); running.process == nil {
		return nil
	}
	// Stopping what is gone already may well fail.
	if err := running.process.Stop(); err != nil && !running.down {
		return fmt.Errorf("server %q would not stop: %w", running.block.Name, err)
	}
	return nil
}

// noteExit fails a measurement during which the managed server ended.
func (m *managed) noteExit(measurement *measure.Measurement) {
	if m.process == nil {
		return
	}
	isDown := func(f diagnose.Finding) bool { return f.Cause == matrix.CauseServerDown }
	if sample := measurement.Sample; sample != nil && sample.ConnErrors > 0 && m.process.PID() != 0 {
		for end := time.Now().Add(exitDelay); m.process.Alive() && time.Now().Before(end); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	if !m.process.Alive() {
		exit := diagnose.Finding{Cause: matrix.CauseServerDown, Note: m.process.ExitReason()}
		measurement.Failed, measurement.Findings = true, []diagnose.Finding{exit}
	}
	m.down = slices.ContainsFunc(measurement.Findings, isDown)
}
