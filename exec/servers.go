package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strconv"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/measure"
	"benchmatrix/internal/server"
	"benchmatrix/matrix"
)

// exitDelay is how long after its last reply a server's exit may be reported.
const exitDelay = 300 * time.Millisecond

// instance is a managed server that runs.
type instance struct {
	// cell is the one that it was started for.
	cell    *matrix.Cell
	process *server.Managed
	// ownPort is its server.port, if it uses that.
	ownPort int
	// down says that it was found gone, which of a service only the load can tell.
	down bool
}

// port returns server.port, which is 0 while there is no instance.
func (i *instance) port() int {
	if i == nil {
		return 0
	}
	return i.ownPort
}

// sameServer reports whether one instance would serve both cells.
func sameServer(a, b *matrix.Cell) bool {
	return a.Dir == b.Dir && reflect.DeepEqual(a.Server, b.Server)
}

func isManaged(block *matrix.Server) bool {
	return block != nil && len(block.Command)+len(block.Start) > 0
}

// ensureServers leaves running the servers that the attempts need, and no other managed one.
func (m *measurer) ensureServers(ctx context.Context, attempts []*attempt) error {
	find := func(a *attempt) *instance {
		for _, i := range m.instances {
			// Each side that uses server.port has an instance of its own.
			isTaken := a.cell.Target.UsesServerPort() && slices.ContainsFunc(attempts, func(other *attempt) bool { return other != a && other.server == i })
			if !isTaken && !i.down && i.process.Alive() && sameServer(i.cell, a.cell) {
				return i
			}
		}
		return nil
	}
	for _, a := range attempts {
		a.server = find(a)
	}
	for _, i := range slices.Clone(m.instances) {
		if slices.ContainsFunc(attempts, func(a *attempt) bool { return a.server == i }) {
			continue
		}
		if !i.down && !i.process.Alive() && sameServer(i.cell, attempts[0].cell) {
			m.warn(fmt.Sprintf("Server %q ended between two measurements, and was started again.", i.cell.Server.Name))
		}
		if err := m.stop(i); err != nil {
			return err
		}
	}
	for _, a := range attempts {
		if a.cell.Target.BuiltIn {
			if err := m.builtIn.ensure(ctx); err != nil {
				return err
			}
		}
		if a.server = cmp.Or(a.server, find(a)); a.server != nil || !isManaged(a.cell.Server) {
			continue
		}
		var err error
		if a.server, err = m.start(ctx, a.cell); err != nil && len(m.instances) > 0 {
			return errTakeTurns{"a server would not start beside the other side's. Give it server.port and server.dir for every port and file that it holds"}
		} else if err != nil {
			return fmt.Errorf("server %q would not start for the cell %s: %w", a.cell.Server.Name, a.cell.ID, err)
		}
		m.instances = append(m.instances, a.server)
	}
	return nil
}

// start starts a cell's server, on a free port if it uses server.port.
func (m *measurer) start(ctx context.Context, c *matrix.Cell) (_ *instance, err error) {
	const tries = 3
	m.progress.waiting("starting " + c.Server.Name)
	for try := 1; ; try++ {
		i := &instance{cell: c}
		options := server.Options{WorkDir: cmp.Or(c.Dir, m.workDir), Redact: m.plan.Redact}
		if c.Server.UsesPort() {
			if i.ownPort, err = freePort(0); err != nil {
				return nil, err
			}
			options.Dials = []string{loopback(i.ownPort)}
		}
		if !c.Target.UsesServerPort() {
			dials, err := m.serverDials(c)
			if err != nil {
				return nil, err
			}
			options.Dials = append(options.Dials, dials...)
		}
		if i.process, err = server.Start(ctx, c.Server.At(i.ownPort), options); err == nil {
			return i, nil
		}
		// Another program may have taken the port before the server could.
		if _, taken := freePort(i.ownPort); taken == nil || try == tries {
			return nil, err
		}
	}
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }

// freePort returns the wanted port if it is free on loopback, or for 0 any such port.
func freePort(wanted int) (int, error) {
	listener, err := net.Listen("tcp", loopback(wanted))
	if err != nil {
		return 0, fmt.Errorf("there is no free port for server.port: %w", err)
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

// serverDials returns where the load reaches a cell's server: for that cell
// first, and then for the others, which may follow with no new start.
func (m *measurer) serverDials(first *matrix.Cell) ([]string, error) {
	var dials []string
	seen := map[*matrix.Target]bool{}
	// Another side may be up at the same time, on a port of its own.
	isOtherSide := func(c *matrix.Cell) bool { return (c.AutoRepeats || wantsSlices(c)) && !sameServer(c, first) }
	for _, c := range slices.Concat([]*matrix.Cell{first}, cellsOf(*m.matrix)) {
		// A proxy is rightly there already.
		if c.Server == nil || c.Server.Name != first.Server.Name || c.Target.Proxy != "" || c.Target.UsesServerPort() || seen[c.Target] ||
			isOtherSide(c) {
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
		case isManaged(c.Server) && c.Target.Proxy != "" && c.Server.Ready == "" && !c.Server.UsesPort():
			return fmt.Errorf("server %q needs a ready URL, as target %q reaches it through a proxy", c.Server.Name, c.ID.Target)
		}
	}
	return nil
}

func (m *measurer) stopServers() error {
	var errs []error
	for len(m.instances) > 0 {
		errs = append(errs, m.stop(m.instances[0]))
	}
	return errors.Join(errs...)
}

func (m *measurer) stop(i *instance) error {
	m.instances = slices.DeleteFunc(m.instances, func(other *instance) bool { return other == i })
	// Stopping what is gone already may well fail.
	if err := i.process.Stop(); err != nil && !i.down {
		return fmt.Errorf("server %q would not stop: %w", i.cell.Server.Name, err)
	}
	return nil
}

// noteExit fails a measurement during which the managed server ended.
func (i *instance) noteExit(measurement *measure.Measurement) {
	if i == nil {
		return
	}
	isDown := func(f diagnose.Finding) bool { return f.Cause == matrix.CauseServerDown }
	if sample := measurement.Sample; sample != nil && sample.ConnErrors > 0 && i.process.PID() != 0 {
		for end := time.Now().Add(exitDelay); i.process.Alive() && time.Now().Before(end); {
			time.Sleep(10 * time.Millisecond)
		}
	}
	if !i.process.Alive() {
		exit := diagnose.Finding{Cause: matrix.CauseServerDown, Note: i.process.ExitReason()}
		measurement.Failed, measurement.Findings = true, []diagnose.Finding{exit}
	}
	i.down = slices.ContainsFunc(measurement.Findings, isDown)
}
