package diagnose

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/matrix"
)

var known = host.Known

func quota(limit, used int64) host.Quota { return host.Quota{Max: known(limit), Used: known(used)} }

type change = func(*host.Limits)

// machine returns a roomy Linux machine with a listener, after the changes.
func machine(changes ...change) host.Limits {
	limits := host.Limits{
		OS:           "linux",
		OpenFiles:    host.OpenFiles{Soft: known(524287), Hard: known(524288), Used: known(8)},
		FileTable:    quota(host.Unlimited, 300),
		Ports:        host.Ports{First: 32768, Last: 60999, Usable: known(28232), Live: known(0), Closing: known(0), Reuse: host.ReuseLoopback},
		Memory:       host.Memory{Total: known(24e9), Available: known(20e9)},
		SocketMemory: host.SocketMemory{Pressure: known(1572e6), ReceiveBuffer: known(131072), SendBuffer: known(4 << 20)},
		Conntrack:    quota(262144, 0),
		Somaxconn:    known(4096),
		Listener:     &host.Listener{Inodes: []uint32{7}, Backlog: 511, Drops: known(5)},
		Counters: host.Counters{
			MemoryPressures: known(1), MemoryAborts: known(1), ListenOverflows: known(9), SYNQueueDrops: known(0), ConntrackDrops: known(0),
		},
	}
	for _, apply := range changes {
		if apply != nil {
			apply(&limits)
		}
	}
	return limits
}

func bsd(os string, hard, perProcess int64) change {
	return func(l *host.Limits) {
		l.OS, l.OpenFiles = os, host.OpenFiles{Hard: known(hard), KernelCap: known(perProcess)}
	}
}

// Each case gives the most connections that fit, and the note for one more.
func TestFitAtEachLimit(t *testing.T) {
	for _, c := range []struct {
		demand Demand
		change change
		cause  matrix.Cause
		note   string
	}{
		{Demand{Connections: 992}, func(l *host.Limits) { l.OpenFiles.Hard = known(1024) }, matrix.CauseClientNofile,
			`needs 1,025 open files, and the hard limit is 1,024. Raise it: "nofile" in /etc/security/limits.conf, or LimitNOFILE= in the systemd unit.`},
		{Demand{Connections: 508}, func(l *host.Limits) { l.OpenFiles.Hard, l.OpenFiles.Used = known(1024), known(500) }, matrix.CauseClientNofile,
			"needs 1,025 open files"},
		{Demand{Connections: 10208}, bsd("darwin", host.Unlimited, 10240), matrix.CauseClientNofile,
			"kern.maxfilesperproc is 10,240. Raise it: sysctl -w kern.maxfilesperproc=16384."},
		{Demand{Connections: 992}, bsd("darwin", 1024, 10240), matrix.CauseClientNofile, "launchctl limit maxfiles 2048 2048"},
		{Demand{Connections: 992}, bsd("freebsd", 1024, 10240), matrix.CauseClientNofile, "/etc/login.conf"},
		{Demand{Connections: 992}, bsd("freebsd", 1024, 1024), matrix.CauseClientNofile, "kern.maxfilesperproc=2048"},
		{Demand{Connections: 700}, func(l *host.Limits) { l.FileTable = quota(1000, 300) }, matrix.CauseFileTable, "700 of 1,000 are free"},
		{Demand{Connections: 350, Local: true}, func(l *host.Limits) { l.OS, l.FileTable = "freebsd", quota(1000, 300) }, matrix.CauseFileTable,
			"needs 702 entries in the system's file table (with the local server's), and 700 of 1,000 are free. Raise it: sysctl -w kern.maxfiles=2048."},
		{Demand{Connections: 28000}, func(l *host.Limits) { l.Ports.Live, l.Ports.Closing = known(232), known(20000) }, matrix.CauseClientPorts,
			`needs 28,001 ports, and the range 32768-60999 has 28,000 free. Widen the range: sysctl -w net.ipv4.ip_local_port_range="1024 65535".`},
		{Demand{Connections: 28232}, func(l *host.Limits) { l.OS = "darwin" }, matrix.CauseClientPorts, "net.inet.ip.portrange.first=1024"},
		{Demand{Connections: 64512}, func(l *host.Limits) { l.Ports = host.Ports{First: 1024, Last: 65535, Usable: known(64512)} },
			matrix.CauseClientPorts, "--workers"},
		{Demand{Connections: 1000}, func(l *host.Limits) { l.Memory.Available = known(5e6) }, matrix.CauseClientMemory, "5 MB is available"},
		{Demand{Connections: 1000}, func(l *host.Limits) { l.OS, l.Memory = "darwin", host.Memory{Total: known(104e6)} }, matrix.CauseClientMemory, "104 MB"},
		{Demand{Connections: 1000, TLS: true, Local: true}, func(l *host.Limits) { l.Memory.Cgroup = quota(50e6, 6e6) }, matrix.CauseClientMemory,
			"the control group leaves 44 MB of 50 MB. Raise it: MemoryMax="},
		{Demand{Connections: 1000, H2: true}, func(l *host.Limits) { l.Memory.AddressSpace = quota(2e9, 1983e6) }, matrix.CauseClientMemory, "ulimit -v"},
		{Demand{Connections: 450, BuiltIn: true}, func(l *host.Limits) { l.Sockets = quota(1000, 100) }, matrix.CauseSocketMemory, "kern.ipc.maxsockets=2048"},
		{Demand{Connections: 4096}, func(l *host.Limits) { l.Conntrack = quota(4096, 4000) }, matrix.CauseConntrack, "nf_conntrack_max=16384"},
	} {
		limits := machine(c.change)
		if finding, fits := Fit(c.demand, limits); !fits {
			t.Errorf("%+v does not fit: %v", c.demand, finding)
		}
		c.demand.Connections++
		if finding, fits := Fit(c.demand, limits); fits || finding.Cause != c.cause || !strings.Contains(finding.Note, c.note) {
			t.Errorf("%+v: %v, want %s with %q", c.demand, finding, c.cause, c.note)
		}
	}
}

func TestLimitsThatDoNotApply(t *testing.T) {
	for name, c := range map[string]struct {
		demand Demand
		limits host.Limits
	}{
		"nothing is known":          {Demand{Connections: 1e6}, host.Limits{}},
		"root and the file table":   {Demand{Connections: 5000}, machine(func(l *host.Limits) { l.FileTable, l.FileTableExempt = quota(1000, 1), true })},
		"conntrack without a rule":  {Demand{Connections: 5000}, machine(func(l *host.Limits) { l.Conntrack = quota(1000, 0) })},
		"a socket file needs no IP": {Demand{Connections: 50000, Unix: true}, machine(func(l *host.Limits) { l.Conntrack = quota(1000, 1) })},
	} {
		if finding, fits := Fit(c.demand, c.limits); !fits {
			t.Errorf("%s: %v", name, finding)
		}
	}
}

func TestFewerConnectionsNeverFitWorse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() int64 { return random.Int64N(100_000) }
	for range 1000 {
		limits := machine(func(l *host.Limits) {
			l.OpenFiles.Hard, l.Ports.Live, l.Memory.Available = known(draw()), known(draw()/8), known(draw()*1e5)
			l.FileTable, l.Conntrack = quota(draw(), draw()/8), quota(draw(), draw())
		})
		more := Demand{Connections: int(draw()), Local: draw()%2 == 0, TLS: draw()%2 == 0}
		fewer := more
		fewer.Connections /= 2
		_, moreFit := Fit(more, limits)
		if finding, fewerFit := Fit(fewer, limits); moreFit && !fewerFit {
			t.Fatalf("%d fit, and half of them do not: %v", more.Connections, finding)
		}
	}
}

func TestPortsBusy(t *testing.T) {
	loopback, remote := netip.MustParseAddrPort("127.0.0.1:80"), netip.MustParseAddrPort("192.0.2.1:80")
	closing := func(reuse host.Reuse) change {
		return func(l *host.Limits) { l.Ports.Closing, l.Ports.Reuse = known(20000), reuse }
	}
	onlyTotal := func(l *host.Limits) { l.Ports = host.Ports{Usable: known(16384), TimeWait: known(10000)} }
	for name, c := range map[string]struct {
		demand Demand
		change change
		want   bool
	}{
		"short of ports":         {Demand{Connections: 8233, Destination: remote}, closing(host.ReuseLoopback), true},
		"a high count alone":     {Demand{Connections: 8232, Destination: remote}, closing(host.ReuseLoopback), false},
		"reusable on loopback":   {Demand{Connections: 10000, Destination: loopback}, closing(host.ReuseLoopback), false},
		"reuse is off":           {Demand{Connections: 10000, Destination: loopback}, closing(host.ReuseNever), true},
		"reusable anywhere":      {Demand{Connections: 10000, Destination: remote}, closing(host.ReuseAlways), false},
		"waiting would not help": {Demand{Connections: 30000, Destination: remote}, closing(host.ReuseNever), false},
		"a socket file":          {Demand{Connections: 10000, Unix: true}, closing(host.ReuseNever), false},
		"only the total":         {Demand{Connections: 10000}, onlyTotal, true},
		"a local server's total": {Demand{Connections: 10000, Local: true}, onlyTotal, false},
	} {
		if got := PortsBusy(c.demand, machine(c.change)); got != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func TestRisks(t *testing.T) {
	local := func(connections int, body int64) Demand {
		return Demand{Connections: connections, Requests: 100_000, Local: true, BodyBytes: body}
	}
	roomyBacklog := func(l *host.Limits) { l.Listener.Backlog = 65535 }
	for name, c := range map[string]struct {
		cells  []Demand
		change change
		want   string
	}{
		"healthy": {[]Demand{local(511, 670e3), {Connections: 10000, Duration: time.Second, BodyBytes: 670e3}}, nil, ""},
		"socket memory": {[]Demand{local(2000, 670e3), local(10000, 670e3), local(5000, 670e3), local(10000, 140e3)}, roomyBacklog,
			"2 cells may run short of socket memory: up to 6.7 GB can be in transit, and the kernel holds sockets back from 1.57 GB."},
		"backlog": {[]Demand{local(512, 0), local(1000, 0)}, nil,
			"2 cells may overflow the server's accept queue, which holds 511, with up to 1,000 connections: a dropped attempt waits a second or more. Raise the server's backlog"},
		"a server that is not up yet": {[]Demand{local(4096, 0), local(5000, 0)}, func(l *host.Limits) { l.Listener = &host.Listener{} },
			"1 cell may overflow the server's accept queue, which holds at most 4,096"},
		"short": {[]Demand{{Connections: 10, Requests: 999}, {Connections: 1000, Requests: 1000}, {Connections: 1, Duration: time.Millisecond}}, nil,
			"3 cells may be too short to trust."},
		"conntrack": {[]Demand{local(10, 0), {Connections: 10, Duration: time.Minute}, {Connections: 10, Requests: 1e6, Keepalive: true}},
			func(l *host.Limits) { l.Conntrack = quota(16384, 10) }, "2 cells may fill the connection tracking table"},
		"conntrack larger than the port range": {[]Demand{local(10, 0)}, func(l *host.Limits) { l.Conntrack = quota(65536, 10) }, ""},
		"hidden tcp_mem": {[]Demand{local(10, 670e3), local(500, 670e3)}, func(l *host.Limits) { l.SocketMemory.Pressure = host.Value{} },
			"1 cell could not be checked against limits that cannot be read here: socket memory."},
	} {
		got := Risks(c.cells, func(Demand) host.Limits { return machine(c.change) })
		if len(got) != min(1, len(c.want)) || !strings.HasPrefix(strings.Join(got, ""), c.want) {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}
