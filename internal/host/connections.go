package host

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// Sockets is one reading of the stream sockets of a network namespace.
type Sockets struct {
	// listeners has the TCP listeners by their port, and tcp the other TCP sockets.
	listeners map[uint16][]socket
	tcp       []socket
	unix      []unixSocket
}

// Selection says which connections a reading has besides the listeners.
type Selection struct {
	Unix, TCP bool
	// Except, unless it is zero, leaves out those to one TCP address, as the load may have opened many thousands.
	Except netip.AddrPort
}

// unixSocket is the kernel's report on one Unix socket.
type unixSocket struct {
	inode, peer uint32
	// An accepted socket has the name of its listener.
	name      unixName
	user      Value
	listening bool
	// For a listener, in is the length of its queue and out its backlog. Otherwise they count unread bytes.
	in, out uint32
	// waiting has the sockets whose connections are in a listener's queue.
	waiting []uint32
}

func (u unixSocket) listener() *Listener {
	return &Listener{Inodes: []uint32{u.inode}, Queued: int64(u.in), Backlog: int64(u.out)}
}

// unixName has the inode of the socket's file, as a path may be relative or have been used again.
type unixName struct {
	path string
	file uint32
}

// Endpoint is where connections go: a TCP address, or the Unix listener with a path and an inode.
type Endpoint struct {
	Address netip.AddrPort
	Path    string
	Inode   uint32
}

func (e Endpoint) String() string {
	if e.Inode != 0 {
		return e.Path
	}
	return e.Address.String()
}

// Connection is the end of a connection that opened it.
type Connection struct {
	Inode uint32
	To    Endpoint
	// Local says that the other end is in the same network namespace.
	Local bool
	// User opened it, and Acceptor accepted it.
	User, Acceptor Value
	// Waiting says that it has not been accepted yet, or on a Unix socket that data waits to be read.
	Waiting bool
	// Silence is the time since it was opened or last received data, and Answered says that
	// it has sent nothing since. The kernel tells neither of a Unix socket.
	Silence  time.Duration
	Answered bool
}

func (s *Sockets) addListener(listener socket) {
	if s.listeners == nil {
		s.listeners = map[uint16][]socket{}
	}
	s.listeners[listener.local.Port()] = append(s.listeners[listener.local.Port()], listener)
}

// Len returns the number of sockets.
func (s *Sockets) Len() int { return len(s.listeners) + len(s.tcp) + len(s.unix) }

// Listener returns the listener at a local endpoint. It is nil if s is.
func (s *Sockets) Listener(at Endpoint) *Listener {
	switch {
	case s == nil:
		return nil
	case at.Inode == 0:
		return sumListeners(s.listeners[at.Address.Port()], canonical(at.Address.Addr()))
	}
	for _, u := range s.unix {
		if u.inode == at.Inode && u.listening {
			return u.listener()
		}
	}
	return &Listener{}
}

// Endpoints returns an endpoint for each listener whose inode is wanted.
func (s *Sockets) Endpoints(wanted func(inode uint32) bool) []Endpoint {
	var found []Endpoint
	for _, listeners := range s.listeners {
		for _, l := range listeners {
			if wanted(l.inode) {
				found = append(found, Endpoint{Address: netip.AddrPortFrom(canonical(l.local.Addr()), l.local.Port())})
			}
		}
	}
	slices.SortFunc(found, func(a, b Endpoint) int { return a.Address.Compare(b.Address) })
	for _, u := range s.unix {
		if u.listening && wanted(u.inode) {
			found = append(found, Endpoint{Path: u.name.path, Inode: u.inode})
		}
	}
	return slices.Compact(found)
}

// Connections returns those that the namespace's processes have opened.
func (s *Sockets) Connections() []Connection {
	return append(s.tcpConnections(), s.unixConnections()...)
}

func (s *Sockets) tcpConnections() []Connection {
	type ends struct{ local, remote netip.AddrPort }
	byEnds := make(map[ends]*socket, len(s.tcp))
	for i, t := range s.tcp {
		byEnds[ends{t.local, t.remote}] = &s.tcp[i]
	}
	var connections []Connection
	for _, t := range s.tcp {
		if t.inode == 0 || s.Listener(Endpoint{Address: t.local}).Listening() {
			continue
		}
		peer := byEnds[ends{t.remote, t.local}]
		c := Connection{
			Inode: t.inode, To: Endpoint{Address: t.remote}, User: t.user,
			Local:   peer != nil || t.remote.Addr().IsLoopback() || t.remote.Addr() == t.local.Addr(),
			Waiting: t.connecting || peer != nil && peer.inode == 0,
		}
		if !t.connecting {
			c.Silence, c.Answered = t.sinceReceived, t.sinceReceived < t.sinceSent
		}
		if peer != nil && peer.inode != 0 {
			c.Acceptor = peer.user
		}
		connections = append(connections, c)
	}
	return connections
}

func (s *Sockets) unixConnections() []Connection {
	byInode, listeners := make(map[uint32]unixSocket, len(s.unix)), map[unixName]uint32{}
	for _, u := range s.unix {
		if byInode[u.inode] = u; u.listening {
			listeners[u.name] = u.inode
		}
	}
	var connections []Connection
	for _, u := range s.unix {
		to := Endpoint{Path: u.name.path, Inode: listeners[u.name]}
		for _, inode := range u.waiting {
			if inode != 0 {
				connections = append(connections, Connection{Inode: inode, To: to, Local: true, User: byInode[inode].user, Waiting: true})
			}
		}
		if !u.listening && to.Inode != 0 && u.peer != 0 {
			client := byInode[u.peer]
			connections = append(connections, Connection{
				Inode: u.peer, To: to, Local: true, User: client.user, Acceptor: u.user, Waiting: cmp.Or(u.in, client.in) > 0,
			})
		}
	}
	return connections
}
