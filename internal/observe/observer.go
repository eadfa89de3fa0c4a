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

// Location says where a server is, and where evidence about it can be found.
type Location struct {
	// Destination is zero for a socket file.
	Destination netip.AddrPort
	UnixPath    string
	// UDP says that the load goes to that port of Destination.
	UDP bool
	// Local says that the server is on this machine.
	Local bool
	// PID is that of a server that the run has started, or 0.
	PID int
	// PIDFile and ErrorLog are on the host that SSH names, if it names one.
	PIDFile, StatusURL, ErrorLog, SSH string
}

// Observer inspects and watches the servers of one run. The zero value is ready for use.
type Observer struct {
	mutex  sync.Mutex
	shells map[string]*shell
	// owners caches each listener's processes, as finding them reads every process.
	owners map[Location]owner
	// tiers has those of the watches that have not stopped.
	tiers []*tier
	// behind has the programs that were found behind each front server, and pursuits counts the efforts to find more.
	behind   map[frontID][][]processID
	pursuits map[pursuit]int
}

type owner struct {
	inodes []uint32
	roots  []processID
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

// Inspect takes one reading of a server, and sends it no request.
func (o *Observer) Inspect(ctx context.Context, place Location) Server {
	s := o.find(ctx, place)
	if s.tree != nil {
		s.server, _ = s.tree.sample()
	}
	s.server.Listener, s.server.Somaxconn = s.machine.Listener, s.machine.Somaxconn
	s.server.Unread = s.unreadNotes()
	return s.server
}

// observed holds what could be found of one server.
type observed struct {
	Location
	// system is nil if nothing can be read there, and tree if the processes were not found.
	system  system
	tree    *processTree
	mainPID int
	// name is that of its program, if the processes were found.
	name string
	// subject starts a sentence about it.
	subject string
	machine host.Limits
	server  Server
	unread  []string
}

// noteUnread records a sentence on what could not be read, and how to get it.
func (s *observed) noteUnread(format string, args ...any) {
	s.unread = append(s.unread, human.OneLine(fmt.Sprintf(format, args...)))
}

// unreadNotes returns the sentences on all that could not be read.
func (s *observed) unreadNotes() []string {
	if sh, ok := s.system.(remote); ok && sh.failure() != nil {
		return []string{sshFailed(s.SSH, sh.failure())}
	}
	if s.server.Usage.Workers.Known && !s.server.Usage.Descriptors.Known {
		s.noteUnread("The open files of %s cannot be counted by this user. Use root or the server's user%s.", s.server.Software, s.sshSuffix())
	}
	return s.unread
}

func (s *observed) sshSuffix() string {
	if s.SSH == "" {
		return ""
	}
	return " for ssh"
}

func sshFailed(destination string, err error) string {
	return human.OneLine(fmt.Sprintf("The server's limits are unknown, as ssh to %s failed: %s. It must log in without a prompt, to Linux.",
		destination, strings.TrimSuffix(err.Error(), ".")))
}

// find locates the server's machine, listener and processes, as far as it can.
func (o *Observer) find(ctx context.Context, place Location) *observed {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	s := &observed{Location: place, subject: "The server"}
	if o.connect(ctx, s); s.system == nil {
		return s
	}
	s.machine = readLimits(s.system, s.Location)
	tree := newProcessTree(s.system)
	if roots := o.roots(s, tree); len(roots) > 0 {
		s.follow(tree, roots)
	}
	return s
}

// follow makes roots the server's main processes.
func (s *observed) follow(tree *processTree, roots []processID) {
	tree.follow(roots)
	s.tree, s.mainPID, s.name = tree, roots[0].pid, Program(tree.server.Software)
}

// connect sets the system that the server runs on, or notes why that cannot be read.
func (o *Observer) connect(ctx context.Context, s *observed) {
	switch {
	case s.SSH != "":
		// The process that the run started is on this side.
		s.PID = 0
		sh := o.shell(ctx, s.SSH)
		if err := sh.failure(); err != nil {
			s.unread = []string{sshFailed(s.SSH, err)}
		} else {
			s.system = remote{sh, ctx}
		}
	case !s.Local && s.UnixPath == "":
		s.noteUnread("The server is on another host, so its queue, limits and CPU are unknown. To read them, set ssh in a server block.")
	default:
		if s.system = localSystem(); s.system == nil {
			s.noteUnread("The server's queue, limits and CPU are unknown: they can be read only on Linux.")
		}
	}
}

// shell returns the connection to a host. It dials again if one that worked was lost,
// but not if the login failed.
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

// roots finds the server's main processes. It prefers those that hold the listener, as a
// pid file may be stale and a command may be a wrapper.
func (o *Observer) roots(s *observed, tree *processTree) []processID {
	holders, named := o.holders(s.Location, s.machine.Listener, tree), s.readPIDFile(tree)
	holder := tree.name(holders)
	forwarded := slices.Contains(forwarders, holder)
	listener := s.machine.Listener
	switch {
	case holder != "" && !forwarded:
		return holders
	case len(named) > 0:
		return named
	case forwarded:
		s.noteUnread("The server is behind %s, so its limits and CPU are unknown. Set pid_file in a server block.", holder)
	case listener == nil:
		s.noteUnread("The kernel does not tell of the server's socket, so its queue, limits and CPU are unknown. Set pid_file in a server block.")
	case listener.Listening():
		s.noteUnread("The server's processes cannot be found by this user, so their limits and CPU are unknown. "+
			"Set pid_file in a server block, or use root%s.", s.sshSuffix())
	case s.SSH != "":
		s.noteUnread("Nothing listens at the target's port on %s, so the server's limits are unknown. Check ssh, or set pid_file.", s.SSH)
	}
	return nil
}

func (o *Observer) holders(place Location, listener *host.Listener, tree *processTree) []processID {
	if !listener.Listening() {
		return nil
	}
	known := o.owners[place]
	if slices.Equal(known.inodes, listener.Inodes) && (len(known.roots) == 0 || tree.name(known.roots) != "") {
		return known.roots
	}
	roots := tree.socketOwners(listener.Inodes, place.PID)
	if o.owners == nil {
		o.owners = map[Location]owner{}
	}
	o.owners[place] = owner{listener.Inodes, roots}
	return roots
}

func (s *observed) readPIDFile(tree *processTree) []processID {
	if s.PIDFile == "" {
		return nil
	}
	const maxBytes = 32
	if !s.system.Size(s.PIDFile).Known {
		s.noteUnread("%s's pid_file cannot be read. Check its path and its permissions.", s.subject)
		return nil
	}
	first, _, _ := strings.Cut(strings.TrimLeft(s.system.ReadAt(s.PIDFile, 0, maxBytes), "\ufeff \t\r\n"), "\n")
	pid, _ := strconv.Atoi(strings.TrimSpace(first))
	roots := tree.lookup(pid)
	if len(roots) == 0 {
		s.noteUnread("%s's pid_file names no running process. Check its path.", s.subject)
	}
	return roots
}
