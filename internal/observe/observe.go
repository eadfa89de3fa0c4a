// Package observe watches a server while it is under load, on this machine or
// through ssh. It gathers facts, and says which it could not get.
package observe

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
)

// Place says where a server is, and where evidence about it can be found.
type Place struct {
	// Destination is zero for a socket file.
	Destination netip.AddrPort
	UnixPath    string
	// Local says that the server is on this machine.
	Local bool
	// PID is that of a server that the run has started, or 0.
	PID int
	// PIDFile and ErrorLog are on the host that SSH names, if it names one.
	PIDFile, StatusURL, ErrorLog, SSH string
}

func (p *Place) endpoint() host.Endpoint {
	return host.Endpoint{Address: p.Destination, Path: p.UnixPath}
}

// Observer serves one run. The zero value is ready for use.
type Observer struct {
	mutex  sync.Mutex
	shells map[string]*shell
	// owners saves searching all processes for a listener's before each cell.
	owners map[Place]owner
}

type owner struct {
	inodes []uint32
	roots  []host.Root
}

// Close ends the connections to other hosts.
func (o *Observer) Close() {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, s := range o.shells {
		s.close()
	}
	o.shells = nil
}

// Inspect takes one reading. It sends the server nothing.
func (o *Observer) Inspect(ctx context.Context, place Place) host.Server {
	s := o.find(ctx, place)
	if s.family != nil {
		s.server, _ = s.family.Sample()
	}
	s.server.Listener, s.server.Somaxconn = s.machine.Listener, s.machine.Somaxconn
	s.server.Unread = s.gaps()
	return s.server
}

// subject is a server as far as it could be found.
type subject struct {
	Place
	// system is nil if nothing can be read there, and family if the processes were not found.
	system  host.System
	family  *host.Family
	mainPID int
	machine host.Limits
	server  host.Server
	unread  []string
}

func (s *subject) lacks(format string, args ...any) {
	s.unread = append(s.unread, human.OneLine(fmt.Sprintf(format, args...)))
}

// gaps returns all that could not be read.
func (s *subject) gaps() []string {
	if far, ok := s.system.(remote); ok && far.failure() != nil {
		return []string{sshFailed(s.SSH, far.failure())}
	}
	if s.server.Usage.Workers.Known && !s.server.Usage.Descriptors.Known {
		s.lacks("The open files of %s cannot be counted by this user. Use root or the server's user%s.", s.server.Software, s.there())
	}
	return s.unread
}

func (s *subject) there() string {
	if s.SSH == "" {
		return ""
	}
	return " for ssh"
}

func sshFailed(destination string, err error) string {
	return human.OneLine(fmt.Sprintf("The server's limits are unknown, as ssh to %s failed: %s. It must log in without a prompt, to Linux.",
		destination, strings.TrimSuffix(err.Error(), ".")))
}

func (o *Observer) find(ctx context.Context, place Place) *subject {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	s := &subject{Place: place}
	if o.reach(ctx, s); s.system == nil {
		return s
	}
	s.machine = host.ReadMachine(s.system, s.endpoint())
	family := host.NewFamily(s.system)
	if roots := o.roots(s, family); len(roots) > 0 {
		family.Follow(roots)
		s.family, s.mainPID = family, roots[0].PID
	}
	return s
}

func (o *Observer) reach(ctx context.Context, s *subject) {
	switch {
	case s.SSH != "":
		// The process that the run started is on this side.
		s.PID = 0
		far := o.shell(ctx, s.SSH)
		if err := far.failure(); err != nil {
			s.unread = []string{sshFailed(s.SSH, err)}
		} else {
			s.system = remote{far, ctx}
		}
	case !s.Local && s.UnixPath == "":
		s.lacks("The server is on another host, so its queue, limits and CPU are unknown. To read them, set ssh in a server block.")
	default:
		if s.system = host.Here(); s.system == nil {
			s.lacks("The server's queue, limits and CPU are unknown: they can be read only on Linux.")
		}
	}
}

// shell connects again only where a connection that worked was lost.
func (o *Observer) shell(ctx context.Context, destination string) *shell {
	if s := o.shells[destination]; s != nil && (s.failure() == nil || s.pageSize == 0) {
		return s
	}
	if o.shells == nil {
		o.shells = map[string]*shell{}
	}
	o.shells[destination] = dial(ctx, destination)
	return o.shells[destination]
}

// forwarders listen in place of a server that is elsewhere. The kernel cuts names at 15 bytes.
var forwarders = []string{"docker-proxy", "rootlesskit", "rootlessport", "slirp4netns", "pasta", "pasta.avx2", "conmon", "ssh", "sshd", "kubectl"}

// roots trusts the listener's holders most: a pid file may be stale, and a command may be a wrapper.
func (o *Observer) roots(s *subject, family *host.Family) []host.Root {
	holders, named := o.holders(s, family), s.readPIDFile(family)
	holder := family.Name(holders)
	forwarded := slices.Contains(forwarders, holder)
	listener := s.machine.Listener
	switch {
	case holder != "" && !forwarded:
		return holders
	case len(named) > 0:
		return named
	case forwarded:
		s.lacks("The server is behind %s, so its limits and CPU are unknown. Set pid_file in a server block.", holder)
	case listener == nil:
		s.lacks("The kernel does not tell of the server's socket, so its queue, limits and CPU are unknown. Set pid_file in a server block.")
	case len(listener.Inodes) > 0:
		s.lacks("The server's processes cannot be found by this user, so their limits and CPU are unknown. "+
			"Set pid_file in a server block, or use root%s.", s.there())
	case s.SSH != "":
		s.lacks("Nothing listens at the target's port on %s, so the server's limits are unknown. Check ssh, or set pid_file.", s.SSH)
	}
	return nil
}

func (o *Observer) holders(s *subject, family *host.Family) []host.Root {
	listener := s.machine.Listener
	if listener == nil || len(listener.Inodes) == 0 {
		return nil
	}
	known := o.owners[s.Place]
	if slices.Equal(known.inodes, listener.Inodes) && (len(known.roots) == 0 || family.Name(known.roots) != "") {
		return known.roots
	}
	roots := family.Holding(listener.Inodes, s.PID)
	if o.owners == nil {
		o.owners = map[Place]owner{}
	}
	o.owners[s.Place] = owner{listener.Inodes, roots}
	return roots
}

func (s *subject) readPIDFile(family *host.Family) []host.Root {
	if s.PIDFile == "" {
		return nil
	}
	const longest = 32
	if !s.system.Size(s.PIDFile).Known {
		s.lacks("The server's pid_file cannot be read. Check its path and its permissions.")
		return nil
	}
	first, _, _ := strings.Cut(strings.TrimLeft(s.system.Span(s.PIDFile, 0, longest), "\ufeff \t\r\n"), "\n")
	pid, _ := strconv.Atoi(strings.TrimSpace(first))
	roots := family.Rooted(pid)
	if len(roots) == 0 {
		s.lacks("The server's pid_file names no running process. Check its path.")
	}
	return roots
}

// Observation is what was seen of a server during one measurement.
type Observation = host.Observation
