package exec

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/human"
	"benchmatrix/internal/load"
	"benchmatrix/internal/measure"
	"benchmatrix/internal/observe"
	"benchmatrix/internal/server"
	"benchmatrix/matrix"
)

// exitDelay is how long after its last reply a server's exit may be reported.
const exitDelay = 300 * time.Millisecond

// stack is the servers of one cell while they run.
type stack struct {
	cell *matrix.Cell
	// instances has an element for each of the cell's servers, nil until it has started.
	instances []*instance
}

// instance is a server that runs.
type instance struct {
	// declared is the block as the plan has it, and block that with its placeholders filled in.
	declared, block *matrix.Server
	// process is nil if the block only observes.
	process *server.Managed
	// port is its server.port, if it uses that.
	port int
	// needs are the instances that it cannot outlast.
	needs []*instance
	// down says that it was found gone, which of a service only the load can tell.
	down bool
}

func (i *instance) pid() int {
	if i.process == nil {
		return 0
	}
	return i.process.PID()
}

func (i *instance) hasExited() bool { return i.process != nil && !i.process.Alive() }

func isReferredTo(c *matrix.Cell, block *matrix.Server) bool {
	return slices.ContainsFunc(c.Servers(), func(other *matrix.Server) bool { return other.RefersTo(block.Name) })
}

// hasFixedAddress reports whether a managed backend can be reached only at an address that the file writes out.
func hasFixedAddress(c *matrix.Cell, backend *matrix.Server) bool {
	return isManaged(backend) && !backend.UsesPort() && !isReferredTo(c, backend)
}

// needs returns the instances before a server on which it depends. Any server may depend on one
// at a fixed address, and would keep dead connections to it, or take it for down, after its restart.
func (s *stack) needs(at int) (needs []*instance) {
	servers := s.cell.Servers()
	for before, backend := range servers[:at] {
		if servers[at].RefersTo(backend.Name) || hasFixedAddress(s.cell, backend) {
			needs = append(needs, s.instances[before])
		}
	}
	return needs
}

// newInstance prepares a server whose backends run.
func (s *stack) newInstance(at int) *instance {
	block := s.cell.Servers()[at]
	i := &instance{declared: block, block: block, needs: s.needs(at)}
	for _, backend := range i.needs {
		i.block = i.block.Reaching(backend.block.Name, backend.process.Dir(), backend.port)
	}
	return i
}

// turnTo makes the stack that of another cell. It keeps the instances that would be started
// in the same way for that, and stops the others.
func (s *stack) turnTo(c *matrix.Cell, warn func(string)) error {
	next := stack{cell: c, instances: make([]*instance, len(c.Servers()))}
	for at, block := range c.Servers() {
		for _, i := range s.instances {
			switch {
			case i == nil || i.down || s.cell.Dir != c.Dir || !reflect.DeepEqual(i.declared, block):
			case i.hasExited():
				warn(fmt.Sprintf("Server %q ended between two measurements, and was started again.", block.Name))
			case slices.Equal(i.needs, next.needs(at)):
				next.instances[at] = i
			}
		}
	}
	err := s.stop(next.instances)
	*s = next
	return err
}

// stop stops all instances but those to keep, the last one first.
func (s *stack) stop(keep []*instance) error {
	var errs []error
	for _, i := range slices.Backward(s.instances) {
		if i == nil || i.process == nil || slices.Contains(keep, i) {
			continue
		}
		// Stopping what is gone already may well fail.
		if err := i.process.Stop(); err != nil && !i.down {
			errs = append(errs, fmt.Errorf("server %q would not stop: %w", i.block.Name, err))
		}
	}
	return errors.Join(errs...)
}

// runs reports whether the stack has started a server.
func (s *stack) runs() bool {
	return slices.ContainsFunc(s.instances, func(i *instance) bool { return i != nil && i.process != nil })
}

// front returns the instance that gets the load, or nil.
func (s *stack) front() *instance {
	if s == nil || len(s.instances) == 0 {
		return nil
	}
	return s.instances[len(s.instances)-1]
}

// port returns the server.port that targets see, which is 0 while there is no instance.
func (s *stack) port() int {
	if front := s.front(); front != nil {
		return front.port
	}
	return 0
}

// backends says where the servers behind the front one can be observed.
func (s *stack) backends() (places []observe.Location) {
	for _, i := range s.instances[:len(s.cell.Backends)] {
		b := i.block
		places = append(places, observe.Location{Local: b.SSH == "", PID: i.pid(), PIDFile: b.PIDFile, StatusURL: b.StatusURL, ErrorLog: b.ErrorLog, SSH: b.SSH})
	}
	return places
}

// warnOfUnconfirmed names the backends of which it is not known that they are ready.
func (s *stack) warnOfUnconfirmed(warn func(string)) {
	for _, i := range s.instances {
		if i != nil && i.process != nil && i.process.Unconfirmed {
			warn(fmt.Sprintf("Server %q was not seen to listen within %s, and is taken as ready. Give it ready or server.port, or set the wait with ready_timeout.",
				i.block.Name, human.Duration(i.block.ListenWait())))
		}
	}
}

// warnOfPrivateSockets gives the likely reason why no request got through under root. It
// does not open the socket to all, as any user could then run code as root.
func (s *stack) warnOfPrivateSockets(sample *load.Sample, warn func(string)) {
	for _, i := range s.instances[:len(s.cell.Backends)] {
		if i.process == nil || sample.OK > 0 || i.down {
			continue
		}
		if name := i.process.PrivateSocket(); name != "" {
			warn(fmt.Sprintf("Only root can connect to %q of server %q, and the workers of server %q may run as another user. Give that user the socket, as with listen.owner in php-fpm.",
				name, i.block.Name, s.cell.Server.Name))
		}
	}
}

// noteExit fails a measurement during which a managed server ended. With sessions,
// the server may have logged secrets that the plan does not know.
func (s *stack) noteExit(measurement *measure.Measurement, hasSessions bool) {
	s.awaitExit(measurement)
	var exits []diagnose.Finding
	for _, i := range s.instances {
		if i.down = i.hasExited(); i.down {
			name := "the server"
			if len(s.instances) > 1 {
				name = fmt.Sprintf("server %q", i.block.Name)
			}
			exits = append(exits, diagnose.Finding{Cause: matrix.CauseServerDown, Note: name + " " + i.process.ExitReason(!hasSessions)})
		}
	}
	if exits != nil {
		measurement.Failed, measurement.Findings = true, exits[:1]
	} else if slices.ContainsFunc(measurement.Findings, func(f diagnose.Finding) bool { return f.Cause == matrix.CauseServerDown }) {
		// There is no telling which one it was.
		for _, i := range s.instances {
			i.down = true
		}
	}
}

// awaitExit gives a server that may be on its way out the time to go.
func (s *stack) awaitExit(measurement *measure.Measurement) {
	sample := measurement.Sample
	// The loss of a backend comes to the client as an error page.
	if sample == nil || sample.ConnErrors == 0 && (sample.Failed() == 0 || len(s.cell.Backends) == 0) ||
		!slices.ContainsFunc(s.instances, func(i *instance) bool { return i.pid() != 0 }) {
		return
	}
	for end := time.Now().Add(exitDelay); !slices.ContainsFunc(s.instances, (*instance).hasExited) && time.Now().Before(end); {
		time.Sleep(10 * time.Millisecond)
	}
}
