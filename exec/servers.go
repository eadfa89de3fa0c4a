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
	"sync"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/human"
	"benchmatrix/internal/measure"
	"benchmatrix/internal/server"
	"benchmatrix/matrix"
)

// sameServers reports whether one stack would serve both cells.
func sameServers(a, b *matrix.Cell) bool {
	return a.Dir == b.Dir && reflect.DeepEqual(a.Servers(), b.Servers())
}

func isManaged(block *matrix.Server) bool {
	return block != nil && len(block.Command)+len(block.Start) > 0
}

func hasManaged(c *matrix.Cell) bool { return slices.ContainsFunc(c.Servers(), isManaged) }

const notBeside = "a server would not start beside the other side's. Give it server.port and server.dir for every port and file that it holds"

// errExitedBeside says that a server exited in a sliced round without having served a request.
// It may have been kept from a port by the other side's, as nginx seems ready while it tries again.
var errExitedBeside = errors.New("a server exited beside the other side's")

// errNotStarted says that one of a cell's servers would not start or get ready.
type errNotStarted struct {
	cell   *matrix.Cell
	server string
	cause  error
}

func (e errNotStarted) Error() string {
	return fmt.Sprintf("server %q would not start for the cell %s: %v", e.server, e.cell.ID, e.cause)
}

func (e errNotStarted) Unwrap() error { return e.cause }

// lostCandidate returns the reading of a cell whose server would not start, if the run goes on after that.
func (m *measurer) lostCandidate(ctx context.Context, attempts []*attempt, err error) (reading, bool) {
	failure, ok := errors.AsType[errNotStarted](err)
	if !ok || ctx.Err() != nil || m.matrix.Tune == nil {
		return reading{}, false
	}
	reason := human.OneLine(failure.cause.Error())
	if start, ok := errors.AsType[*server.StartError](err); ok {
		reason = start.Brief()
	}
	a := attempts[slices.IndexFunc(attempts, func(a *attempt) bool { return a.cell == failure.cell })]
	down := diagnose.Finding{Cause: matrix.CauseServerDown, Note: m.plan.RedactInput(fmt.Sprintf("server %q would not start: %s", failure.server, reason))}
	return reading{cell: a.row, Measurement: &measure.Measurement{Failed: true, Findings: []diagnose.Finding{down}, Instance: a.instance, Unsliced: a.unsliced}}, true
}

// ensureServers leaves running the servers that the attempts need, and no other managed one.
func (m *measurer) ensureServers(ctx context.Context, attempts []*attempt) error {
	if len(attempts) == 1 && len(m.stacks) == 1 {
		attempts[0].stack = m.stacks[0] // What it has in common with the last cell keeps running.
	}
	if err := m.stopStacks(func(s *stack) bool {
		return !slices.ContainsFunc(attempts, func(a *attempt) bool { return a.stack == s })
	}); err != nil {
		return err
	}
	for i, a := range attempts {
		// Each side that uses server.port has a stack of its own.
		if same := slices.IndexFunc(attempts[:i], func(b *attempt) bool { return sameServers(a.cell, b.cell) }); same >= 0 && !a.cell.Target.UsesServerPort() {
			a.stack = attempts[same].stack
			continue
		}
		if a.stack == nil {
			a.stack = &stack{}
			m.stacks = append(m.stacks, a.stack)
		}
		if err := a.stack.turnTo(a.cell, m.warn); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(attempts, func(a *attempt) bool { return a.cell.Target.BuiltIn }) {
		if err := m.builtIn.ensure(ctx); err != nil {
			return err
		}
	}
	return m.startStacks(ctx)
}

// startStacks starts all that is missing.
func (m *measurer) startStacks(ctx context.Context) error {
	errs := make([]error, len(m.stacks))
	var starting sync.WaitGroup
	for i, s := range m.stacks {
		starting.Go(func() { errs[i] = m.startStack(ctx, s) })
		// A tuning starts two stacks for each round. The first time shows that they can be up at once.
		if m.matrix.Tune == nil || !m.ranTogether {
			if starting.Wait(); errs[i] != nil {
				break
			}
		}
	}
	starting.Wait()
	for _, s := range m.stacks {
		s.warnOfUnconfirmed(m.warn)
	}
	if failed := slices.IndexFunc(errs, func(err error) bool { return err != nil }); failed >= 0 {
		return m.retryAlone(ctx, m.stacks[failed], errs[failed])
	}
	return nil
}

// checkTogether notes whether the servers of a sliced round got on with each other.
func (m *measurer) checkTogether(attempts []*attempt) error {
	served := true
	for _, a := range attempts {
		if a.result.Sample.OK > 0 {
			continue
		}
		if served = false; !m.ranTogether && len(m.stacks) > 1 && slices.ContainsFunc(a.stack.instances, (*instance).hasExited) {
			return errExitedBeside
		}
	}
	m.ranTogether = m.ranTogether || served && len(m.stacks) > 1
	return nil
}

// retryAlone tells a stack that will not start at all from one that will not start beside the other side's.
func (m *measurer) retryAlone(ctx context.Context, s *stack, err error) error {
	isOther := func(other *stack) bool { return other != s }
	if ctx.Err() != nil || !slices.ContainsFunc(m.stacks, func(other *stack) bool { return isOther(other) && other.runs() }) {
		return err
	}
	// A second wait is too dear to rule out what has not happened before.
	if start, ok := errors.AsType[*server.StartError](err); ok && start.TimedOut && m.ranTogether {
		return err
	}
	if err := m.stopStacks(isOther); err != nil {
		return err
	}
	if err := m.startStack(ctx, s); err != nil {
		return err
	}
	return errTakeTurns{notBeside}
}

// startStack starts the servers that do not run yet, in order.
func (m *measurer) startStack(ctx context.Context, s *stack) error {
	for at, block := range s.cell.Servers() {
		if s.instances[at] != nil {
			continue
		}
		i := s.newInstance(at)
		if isManaged(block) {
			m.starting.Lock()
			m.progress.waiting("starting " + block.Name)
			m.starting.Unlock()
			if err := m.start(ctx, s.cell, i); err != nil {
				return errNotStarted{s.cell, block.Name, err}
			}
		}
		s.instances[at] = i
	}
	return nil
}

// start starts one of a cell's servers, on a free port if it uses server.port.
func (m *measurer) start(ctx context.Context, c *matrix.Cell, i *instance) (err error) {
	const tries = 3
	for try := 1; ; try++ {
		options := server.Options{WorkDir: cmp.Or(c.Dir, m.workDir), Redact: m.plan.Redact, IsBackend: i.declared != c.Server, IsReferredTo: isReferredTo(c, i.declared)}
		options.QUIC = !options.IsBackend && c.ID.Protocol == matrix.H3
		if i.block.UsesPort() {
			if i.port, err = m.reservePort(); err != nil {
				return err
			}
			defer m.reserved.Delete(i.port)
			options.Dials = []string{loopback(i.port)}
		}
		if !options.IsBackend && !c.Target.UsesServerPort() {
			options.Dials = append(options.Dials, m.serverDials(c)...)
		}
		if i.process, err = server.Start(ctx, i.block.At(i.port), options); err == nil {
			i.block = i.process.Block
			return nil
		}
		// Another program may have taken the port before the server could.
		if _, taken := freePort(i.port); taken == nil || try == tries {
			return err
		}
	}
}

// reservePort returns a free port that no other server is about to listen on.
func (m *measurer) reservePort() (int, error) {
	for {
		port, err := freePort(0)
		if _, isTaken := m.reserved.LoadOrStore(port, true); !isTaken || err != nil {
			return port, err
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
func (m *measurer) serverDials(first *matrix.Cell) []string {
	var dials []string
	seen := map[*matrix.Target]bool{}
	// Another side may be up at the same time, on a port of its own.
	isOtherSide := func(c *matrix.Cell) bool { return (c.AutoRepeats || wantsSlices(c)) && !sameServers(c, first) }
	for _, c := range slices.Concat([]*matrix.Cell{first}, cellsOf(*m.matrix)) {
		// A proxy is rightly there already.
		if c.Server == nil || c.Server.Name != first.Server.Name || c.Target.Proxy != "" || c.Target.UsesServerPort() || seen[c.Target] ||
			isOtherSide(c) {
			continue
		}
		seen[c.Target] = true
		if own := dialOf(c); !slices.Contains(dials, own) {
			dials = append(dials, own)
		}
	}
	return dials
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

func (m *measurer) stopServers() error { return m.stopStacks(func(*stack) bool { return true }) }

// stopStacks stops the chosen stacks at the same time, as order matters only within each.
func (m *measurer) stopStacks(chosen func(*stack) bool) error {
	errs := make([]error, len(m.stacks))
	var stopping sync.WaitGroup
	for i, s := range m.stacks {
		if chosen(s) {
			stopping.Go(func() { errs[i] = s.stop(nil) })
		}
	}
	stopping.Wait()
	m.stacks = slices.DeleteFunc(m.stacks, chosen)
	return errors.Join(errs...)
}
