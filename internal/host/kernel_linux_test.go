package host_test

import (
	"encoding/json"
	"errors"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"benchmatrix/internal/diagnose"
	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/internal/testbed"
	"benchmatrix/matrix"
)

const childVariable = "HOST_TEST_CHILD"

// inChild runs the calling test again under the wrapping command. It returns true in that child.
func inChild(t *testing.T, wrap ...string) bool {
	t.Helper()
	if os.Getenv(childVariable) == t.Name() {
		return true
	}
	child := exec.Command(testbed.Need(t, wrap[0]), append(wrap[1:], os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")...)
	child.Env = append(os.Environ(), childVariable+"="+t.Name(), "GORACE=atexit_sleep_ms=0")
	if output, err := child.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS") {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

// inNamespace is inChild for a fresh network namespace, with the settings under net/.
func inNamespace(t *testing.T, settings map[string]string) bool {
	t.Helper()
	ip := testbed.NeedNamespaces(t)
	if !inChild(t, "unshare", "--net") {
		return false
	}
	testbed.Must(t, exec.Command(ip, "link", "set", "lo", "up").Run())
	for name, value := range settings {
		testbed.Must(t, os.WriteFile("/proc/sys/net/"+name, []byte(value), 0))
	}
	return true
}

func listen(t testing.TB, network, address string, backlog int) (net.Listener, netip.AddrPort) {
	t.Helper()
	listener, err := net.Listen(network, address)
	if err != nil && strings.HasPrefix(address, "[") {
		testbed.Missing(t, "this machine has no IPv6: "+err.Error())
	}
	testbed.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	raw, err := listener.(*net.TCPListener).SyscallConn()
	testbed.Must(t, err)
	testbed.Must(t, raw.Control(func(fd uintptr) { testbed.Must(t, syscall.Listen(int(fd), backlog)) }))
	return listener, listener.Addr().(*net.TCPAddr).AddrPort()
}

func dial(t testing.TB, address netip.AddrPort) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address.String())
	testbed.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// leaveTimeWait closes n connections from the client's side first.
func leaveTimeWait(t testing.TB, listener net.Listener, address netip.AddrPort, n int) {
	t.Helper()
	for range n {
		client := dial(t, address)
		server, err := listener.Accept()
		testbed.Must(t, err)
		client.Close()
		_, _ = server.Read(make([]byte, 1))
		server.Close()
	}
}

func TestThisMachineIsReadAndTravelsAsJSON(t *testing.T) {
	_, address := listen(t, "tcp", "127.0.0.1:0", 7)
	limits := host.ReadLimits(address)
	for name, value := range map[string]host.Value{
		"hard limit": limits.OpenFiles.Hard, "open files": limits.OpenFiles.Used, "file table": limits.FileTable.Free(),
		"ports": limits.Ports.Usable, "memory": limits.Memory.Available, "address space": limits.Memory.AddressSpace.Used,
		"somaxconn": limits.Somaxconn, "send buffer": limits.SocketMemory.SendBuffer,
	} {
		if !value.Known || value.N <= 0 {
			t.Errorf("%s = %v", name, value)
		}
	}
	text, err := json.Marshal(limits)
	testbed.Must(t, err)
	var back host.Limits
	testbed.Must(t, json.Unmarshal(text, &back))
	if diff := cmp.Diff(limits, back); diff != "" {
		t.Error(diff)
	}

	machine := host.Machine()
	if machine.Cores != runtime.NumCPU() || machine.Kernel == "" || machine.MemoryBytes < limits.Memory.Available.N {
		t.Errorf("machine = %+v", machine)
	}
}

func TestDescribeLeavesOutUse(t *testing.T) {
	_, address := listen(t, "tcp", "127.0.0.1:0", 7)
	limits, settings := host.ReadLimits(netip.AddrPort{}).Describe()
	dial(t, address)
	laterLimits, laterSettings := host.ReadLimits(address).Describe()
	if diff := cmp.Diff(limits, laterLimits) + cmp.Diff(settings, laterSettings); diff != "" {
		t.Error(diff)
	}
	if limits["open_files"] == "" || settings["net.core.somaxconn"] == "" {
		t.Errorf("described as %v and %v", limits, settings)
	}
}

func TestCPUTimeAdvances(t *testing.T) {
	start := host.ReadCPU()
	testbed.Eventually(t, "a busy tick", func() bool {
		busy, known := host.ReadCPU().BusyPctSince(start)
		return known && busy > 0
	})
}

func TestListenerIsTheOneThatWouldAccept(t *testing.T) {
	for _, c := range []struct {
		network, bound, asked string
		backlog               int64
	}{
		{"tcp4", "127.0.0.1", "127.0.0.1", 7},
		{"tcp4", "127.0.0.1", "::ffff:127.0.0.1", 7},
		{"tcp4", "127.0.0.1", "0.0.0.0", 7},
		{"tcp4", "127.0.0.1", "127.0.0.2", 0},
		{"tcp4", "127.0.0.1", "::1", 0},
		{"tcp6", "[::1]", "::1", 7},
		{"tcp6", "[::1]", "127.0.0.1", 0},
	} {
		t.Run(c.bound+" as "+c.asked, func(t *testing.T) {
			_, address := listen(t, c.network, c.bound+":0", 7)
			got := host.ReadLimits(netip.AddrPortFrom(netip.MustParseAddr(c.asked), address.Port())).Listener
			if got == nil || got.Backlog != c.backlog || (len(got.Inodes) == 0) != (c.backlog == 0) {
				t.Errorf("listener = %+v, want a backlog of %d", got, c.backlog)
			}
		})
	}
}

func TestWildcardListenersAndSomaxconn(t *testing.T) {
	if !inNamespace(t, map[string]string{"core/somaxconn": "16"}) {
		return
	}
	backlog := func(address string) int64 { return host.ReadLimits(netip.MustParseAddrPort(address)).Listener.Backlog }
	listen(t, "tcp4", "0.0.0.0:81", 8192)
	listen(t, "tcp", ":82", 5)
	if v4, both := backlog("127.0.0.1:81"), backlog("127.0.0.1:82"); v4 != 16 || both != 5 {
		t.Errorf("backlogs = %d and %d, want 16 and 5", v4, both)
	}
	if probe, err := net.Listen("tcp6", "[::1]:0"); err == nil {
		probe.Close()
		listen(t, "tcp6", "[::]:83", 6)
		if v4, v6 := backlog("127.0.0.1:83"), backlog("[::1]:83"); v4 != 0 || v6 != 6 {
			t.Errorf("an IPv6-only listener has backlogs of %d and %d, want 0 and 6", v4, v6)
		}
	}
}

func TestOwnAddressesAreLocal(t *testing.T) {
	if !inNamespace(t, nil) {
		return
	}
	testbed.Must(t, exec.Command(testbed.Need(t, "ip"), "address", "add", "192.0.2.1/32", "dev", "lo").Run())
	for address, want := range map[string]bool{"127.0.0.9": true, "::1": true, "192.0.2.1": true, "::ffff:192.0.2.1": true, "192.0.2.2": false} {
		if got := host.IsLocal(netip.MustParseAddr(address)); got != want {
			t.Errorf("IsLocal(%s) = %v", address, got)
		}
	}
	if listener := host.ReadLimits(netip.MustParseAddrPort("192.0.2.2:80")).Listener; listener != nil {
		t.Errorf("another machine's listener = %+v, want unknown", listener)
	}
}

func TestOverflowIsTiedToItsOwnListener(t *testing.T) {
	_, full := listen(t, "tcp", "127.0.0.1:0", 2)
	_, healthy := listen(t, "tcp", "127.0.0.1:0", 100)
	before := map[netip.AddrPort]host.Limits{full: host.ReadLimits(full), healthy: host.ReadLimits(healthy)}
	explain := func(address netip.AddrPort) []diagnose.Finding {
		return diagnose.Explain(diagnose.Evidence{
			Demand: diagnose.Demand{Connections: 200}, Sample: &load.Sample{}, Before: before[address], After: host.ReadLimits(address),
		})
	}
	dial(t, healthy)
	testbed.Eventually(t, "an overflow", func() bool {
		if conn, err := net.DialTimeout("tcp", full.String(), 50*time.Millisecond); err == nil {
			conn.Close()
		}
		return len(explain(full)) > 0
	})
	if got := explain(full)[0]; got.Cause != matrix.CauseListenOverflow || !strings.Contains(got.Note, "queue of 2 ") {
		t.Errorf("the full listener: %v", got)
	}
	if got := explain(healthy); len(got) > 0 {
		t.Errorf("its neighbour: %v", got)
	}
	if queued := host.ReadLimits(healthy).Listener.Queued; queued != 1 {
		t.Errorf("queued = %d, want 1", queued)
	}
}

func TestPortArithmeticMatchesTheKernel(t *testing.T) {
	if !inNamespace(t, map[string]string{
		"ipv4/ip_local_port_range":     "40000 40099",
		"ipv4/ip_local_reserved_ports": "8080,39990-40004,40050,40096-41000",
		"ipv4/tcp_tw_reuse":            "0",
	}) {
		return
	}
	listener, address := listen(t, "tcp", "127.0.0.1:80", 200)
	_, other := listen(t, "tcp", "127.0.0.2:80", 200)
	leaveTimeWait(t, listener, address, 30)
	for range 10 {
		dial(t, address)
		dial(t, other)
	}
	testbed.Eventually(t, "30 sockets in TIME_WAIT", func() bool { n, known := host.TimeWaitSockets(); return known && n == 30 })

	limits := host.ReadLimits(address)
	want := host.Ports{
		First: 40000, Last: 40099, Usable: host.Known(90), Live: host.Known(10),
		Closing: host.Known(30), TimeWait: host.Known(30), Reuse: host.ReuseNever,
		// The kernel counts these for the whole machine.
		Sockets: limits.Ports.Sockets,
	}
	if diff := cmp.Diff(want, limits.Ports); diff != "" {
		t.Fatal(diff)
	}
	for connections, want := range map[int][2]bool{50: {true, false}, 51: {true, true}, 80: {true, true}, 81: {false, false}} {
		demand := diagnose.Demand{Connections: connections, Local: true, Destination: address}
		_, fits := diagnose.Fit(demand, limits)
		if got := [2]bool{fits, diagnose.PortsBusy(demand, limits)}; got != want {
			t.Errorf("%d connections: fit and busy = %v, want %v", connections, got, want)
		}
	}
	for range 50 {
		dial(t, address)
	}
	if _, err := net.Dial("tcp", address.String()); !errors.Is(err, syscall.EADDRNOTAVAIL) {
		t.Errorf("the 51st connection: %v, want no port left", err)
	}
}

func TestReusablePortsAreNotBusy(t *testing.T) {
	if !inNamespace(t, map[string]string{"ipv4/ip_local_port_range": "40000 40019", "ipv4/tcp_tw_reuse": "2"}) {
		return
	}
	listener, address := listen(t, "tcp", "127.0.0.1:80", 200)
	leaveTimeWait(t, listener, address, 20)
	if limits := host.ReadLimits(address); diagnose.PortsBusy(diagnose.Demand{Connections: 20, Destination: address}, limits) {
		t.Errorf("busy with %+v", limits.Ports)
	}
	// The kernel lets a second pass first.
	testbed.Eventually(t, "a port reused", func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
}

func TestIPv6PortsAreCounted(t *testing.T) {
	_, address := listen(t, "tcp6", "[::1]:0", 7)
	dial(t, address)
	dial(t, address)
	if live := host.ReadLimits(address).Ports.Live; live != host.Known(2) {
		t.Errorf("live = %v, want 2", live)
	}
}

// BenchmarkReadLimits leaves 30,000 sockets in TIME_WAIT for a minute, so run it under `unshare --net`.
func BenchmarkReadLimits(b *testing.B) {
	listener, address := listen(b, "tcp", "127.0.0.1:0", 100)
	read := func(b *testing.B) {
		for b.Loop() {
			host.ReadLimits(address)
		}
		b.ReportMetric(float64(host.ReadLimits(address).Ports.TimeWait.N), "time_wait")
	}
	b.Run("idle", read)
	leaveTimeWait(b, listener, address, 30_000)
	b.Run("crowded", read)
}

func TestHardLimitOnOpenFiles(t *testing.T) {
	if !inChild(t, "prlimit", "--nofile=256:1024") {
		return
	}
	host.RaiseOpenFiles()
	limits := host.ReadLimits(netip.AddrPort{})
	if _, fits := diagnose.Fit(diagnose.Demand{Connections: 992}, limits); !fits {
		t.Errorf("992 connections do not fit %+v", limits.OpenFiles)
	}
	finding, _ := diagnose.Fit(diagnose.Demand{Connections: 1025}, limits)
	if !strings.HasPrefix(finding.Note, "needs 1,057 open files, and the hard limit is 1,024.") {
		t.Errorf("1,025 connections: %v", finding)
	}
	inherited, err := exec.Command("sh", "-c", "ulimit -Sn").Output()
	if err != nil || string(inherited) != "256\n" {
		t.Errorf("a child's soft limit = %q, %v, want the original 256", inherited, err)
	}

	used := host.ReadLimits(netip.AddrPort{}).OpenFiles.Used.N
	opened := int64(0)
	for ; opened < 2000; opened++ {
		if _, err := syscall.Dup(0); err != nil {
			break
		}
	}
	if opened+used != limits.OpenFiles.Soft.N || opened < 992 {
		t.Errorf("opened %d more files, with %d in use and a limit of %v", opened, used, limits.OpenFiles.Soft)
	}
	if starved := host.ReadLimits(netip.AddrPort{}); starved.Ports.Usable.Known || starved.OpenFiles.Hard.N != 1024 {
		t.Errorf("with no descriptor left: %+v", starved)
	}
}

func TestLoweredSoftLimitIsRaised(t *testing.T) {
	if !inChild(t, "prlimit", "--nofile=512:512") {
		return
	}
	testbed.Must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 64, Max: 512}))
	host.RaiseOpenFiles()
	if files := host.ReadLimits(netip.AddrPort{}).OpenFiles; files.Soft.N != 512 || files.Hard.N != 512 {
		t.Errorf("open files = %+v, want 512 for both", files)
	}
}

func TestAddressSpaceLimit(t *testing.T) {
	if !inChild(t, "env") {
		return
	}
	// It is set from within, as the race detector cannot start under such a limit.
	limit := uint64(host.ReadLimits(netip.AddrPort{}).Memory.AddressSpace.Used.N + 1e9)
	testbed.Must(t, syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: limit, Max: limit}))
	limits := host.Limits{OS: "linux", Memory: host.ReadLimits(netip.AddrPort{}).Memory}
	if finding, _ := diagnose.Fit(diagnose.Demand{Connections: 20_000, H3: true}, limits); !strings.Contains(finding.Note, "address-space") {
		t.Errorf("2 GB of connections: %v", finding)
	}
	if finding, fits := diagnose.Fit(diagnose.Demand{Connections: 1000}, limits); !fits {
		t.Errorf("1 MB of connections: %v", finding)
	}
}

func TestPortsAreCountedForEachSourceAddress(t *testing.T) {
	_, address := listen(t, "tcp4", "127.0.0.1:0", 7)
	busy, quiet, idle := netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.3"), netip.MustParseAddr("127.0.0.4")
	for _, source := range []netip.Addr{busy, busy, busy, quiet} {
		conn, err := net.DialTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(source, 0)), net.TCPAddrFromAddrPort(address))
		testbed.Must(t, err)
		t.Cleanup(func() { conn.Close() })
	}
	for want, sources := range map[int64][]netip.Addr{0: {idle}, 1: {quiet, idle}, 3: {busy, quiet}} {
		if live := host.ReadLimits(address, sources...).Ports.Live; live != host.Known(want) {
			t.Errorf("from %v: live = %v, want %d", sources, live, want)
		}
	}
}
