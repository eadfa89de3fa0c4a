package host

import (
	"encoding/binary"
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func from(texts map[string]string) Source { return func(name string) string { return texts[name] } }

var linuxFiles = map[string]string{
	"/proc/sys/fs/file-max":                      "18446744073709551615\n",
	"/proc/sys/fs/file-nr":                       "328\t0\t18446744073709551615\n",
	"/proc/sys/net/core/somaxconn":               "4096\n",
	"/proc/sys/net/ipv4/ip_local_port_range":     "32768\t60999\n",
	"/proc/sys/net/ipv4/ip_local_reserved_ports": "\n",
	"/proc/sys/net/ipv4/tcp_mem":                 "287838\t383786\t575676\n",
	"/proc/sys/net/ipv4/tcp_rmem":                "4096\t131072\t33554432\n",
	"/proc/sys/net/ipv4/tcp_wmem":                "4096\t16384\t4194304\n",
	"/proc/sys/net/ipv4/tcp_tw_reuse":            "2\n",
	"/proc/sys/net/ipv4/tcp_timestamps":          "1\n",
	"/proc/sys/net/netfilter/nf_conntrack_max":   "262144\n",
	"/proc/sys/net/netfilter/nf_conntrack_count": "0\n",

	"/proc/net/sockstat":          "sockets: used 13\nTCP: inuse 1 orphan 0 tw 7 alloc 1 mem 269\nUDP: inuse 0 mem 5\n",
	"/proc/net/netstat":           "TcpExt: ListenOverflows TCPAbortOnMemory TCPMemoryPressures\nTcpExt: 3 0 2\nIpExt: InNoRoutes\nIpExt: 9\n",
	"/proc/net/stat/nf_conntrack": "entries drop early_drop\n00000005 0000000a 00000001\n00000005 00000010 00000000\n",
	"/proc/meminfo":               "MemTotal:  2000 kB\nMemFree: 10 kB\nMemAvailable:   1000 kB\n",
	"/proc/self/status":           "VmPeak:\t 900 kB\nVmSize:\t 800 kB\nCapEff:\t000001ffffffffff\n",

	"/proc/self/cgroup":           "0::/a\n",
	"/proc/self/mountinfo":        "46 36 0:42 / /sys/fs/cgroup rw shared:9 - cgroup2 cgroup2 rw\n",
	"/sys/fs/cgroup/a/memory.max": "max\n",
}

func TestParseLinux(t *testing.T) {
	want := Limits{
		FileTable:       Quota{Known(Unlimited), Known(328)},
		FileTableExempt: true,
		Ports:           Ports{First: 32768, Last: 60999, Usable: Known(28232), TimeWait: Known(7), Sockets: Known(1), Reuse: ReuseLoopback},
		Memory:          Memory{Total: Known(2048000), Available: Known(1024000), AddressSpace: Quota{Used: Known(819200)}},
		SocketMemory:    SocketMemory{Known(383786 * 4096), Known(269 * 4096), Known(131072), Known(4194304)},
		Conntrack:       Quota{Known(262144), Known(0)},
		Somaxconn:       Known(4096),
		Counters:        Counters{MemoryPressures: Known(2), MemoryAborts: Known(0), ListenOverflows: Known(3), ConntrackDrops: Known(26)},
	}
	if diff := cmp.Diff(want, ParseLinux(from(linuxFiles), 4096), cmpopts.IgnoreFields(Limits{}, "Settings")); diff != "" {
		t.Error(diff)
	}

	files := maps.Clone(linuxFiles)
	files["/proc/sys/net/ipv4/tcp_timestamps"] = "0\n"
	files["/proc/self/status"] = "CapEff:\t00000000a80425fb\n"
	if got := ParseLinux(from(files), 4096); got.Ports.Reuse != ReuseNever || got.FileTableExempt {
		t.Errorf("without timestamps and CAP_SYS_ADMIN: reuse %q, exempt %v", got.Ports.Reuse, got.FileTableExempt)
	}
}

func TestUnreadableIsUnknown(t *testing.T) {
	for _, got := range []Limits{ParseLinux(from(nil), 4096), parseBSD(from(nil))} {
		if diff := cmp.Diff(Limits{}, got, cmpopts.EquateEmpty()); diff != "" {
			t.Error(diff)
		}
	}
}

func TestCgroupMemory(t *testing.T) {
	const v1Mounts = "37 36 0:33 / /cg/cpu rw - cgroup cgroup rw,cpu\n46 36 0:42 / /cg/unified rw - cgroup2 cgroup2 rw\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  Quota
	}{
		"version 2, where the parent has less room": {map[string]string{
			"/proc/self/cgroup": "0::/a/b\n", "/proc/self/mountinfo": `1 2 0:4 / /c\040g rw - cgroup2 none rw`,
			"/c g/a/b/memory.max": "500\n", "/c g/a/b/memory.current": "100\n", "/c g/a/b/memory.stat": "inactive_file 0\nactive_file 0\n",
			"/c g/a/memory.max": "1000\n", "/c g/a/memory.current": "950\n", "/c g/a/memory.stat": "inactive_file 30\nactive_file 20\n",
		}, Quota{Known(1000), Known(900)}},
		"version 1 in a container": {map[string]string{
			"/proc/self/cgroup":                "4:memory:/docker/x\n1:cpu:/\n0::/\n",
			"/proc/self/mountinfo":             v1Mounts + "40 36 0:36 /docker/x /cg/memory ro - cgroup cgroup rw,memory\n",
			"/cg/memory/memory.limit_in_bytes": "1000\n", "/cg/memory/memory.usage_in_bytes": "700\n",
			"/cg/memory/memory.stat": "active_file 1\ntotal_inactive_file 100\ntotal_active_file 200\n",
		}, Quota{Known(1000), Known(400)}},
		"version 1 without a limit": {map[string]string{
			"/proc/self/cgroup": "4:memory:/\n", "/proc/self/mountinfo": "40 36 0:36 / /cg rw - cgroup cgroup rw,memory\n",
			"/cg/memory.limit_in_bytes": "9223372036854771712\n",
		}, Quota{}},
		"another group's mount": {map[string]string{
			"/proc/self/cgroup": "0::/ab\n", "/proc/self/mountinfo": "1 2 0:4 /a /cg rw - cgroup2 none rw\n", "/cg/memory.max": "5\n",
		}, Quota{}},
		"use without its cache": {map[string]string{
			"/proc/self/cgroup": "0::/\n", "/proc/self/mountinfo": "1 2 0:4 / /cg rw - cgroup2 none rw\n",
			"/cg/memory.max": "500\n", "/cg/memory.current": "499\n",
		}, Quota{Max: Known(500)}},
	} {
		if got := parseCgroupMemory(from(c.files)); got != c.want {
			t.Errorf("%s: %+v, want %+v", name, got, c.want)
		}
	}
}

func TestParseBSD(t *testing.T) {
	for name, c := range map[string]struct {
		sysctls map[string]string
		want    Limits
	}{
		"FreeBSD": {map[string]string{
			"kern.maxfiles": "200000", "kern.maxfilesperproc": "180000", "kern.openfiles": "453",
			"kern.ipc.maxsockets": "200000", "kern.ipc.numopensockets": "36", "kern.ipc.soacceptqueue": "128", "kern.ipc.nmbclusters": "1000",
			"net.inet.ip.portrange.first": "65535", "net.inet.ip.portrange.last": "10000", "net.inet.tcp.states": "0 4 0 0 2 0 0 0 0 1 77",
			"hw.physmem": "8000000", "hw.pagesize": "4096", "vm.stats.vm.v_free_count": "10", "vm.stats.vm.v_inactive_count": "90",
			"kstat.zfs.misc.arcstats.size": "400",
		}, Limits{
			OpenFiles: OpenFiles{KernelCap: Known(180000)}, FileTable: Quota{Known(200000), Known(453)}, Sockets: Quota{Known(200000), Known(36)},
			Ports:  Ports{First: 10000, Last: 65535, Usable: Known(55536), TimeWait: Known(77)},
			Memory: Memory{Total: Known(8000000), Available: Known(410000)}, SocketMemory: SocketMemory{Pressure: Known(2048000)}, Somaxconn: Known(128),
		}},
		"macOS": {map[string]string{
			"kern.maxfiles": "491520\n", "kern.maxfilesperproc": "245760\n", "kern.num_files": "12650\n", "kern.ipc.somaxconn": "128\n",
			"net.inet.ip.portrange.first": "49152\n", "net.inet.ip.portrange.last": "65535\n", "net.inet.tcp.tw_pcbcount": "4\n",
			"hw.memsize": "17179869184\n", "hw.physmem": "2147483648\n", "hw.pagesize": "16384\n", "net.inet.tcp.recvspace": "131072\n",
		}, Limits{
			OpenFiles: OpenFiles{KernelCap: Known(245760)}, FileTable: Quota{Known(491520), Known(12650)},
			Ports:  Ports{First: 49152, Last: 65535, Usable: Known(16384), TimeWait: Known(4)},
			Memory: Memory{Total: Known(17179869184)}, SocketMemory: SocketMemory{ReceiveBuffer: Known(131072)}, Somaxconn: Known(128),
		}},
	} {
		if diff := cmp.Diff(c.want, parseBSD(from(c.sysctls)), cmpopts.IgnoreFields(Limits{}, "Settings")); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestFormatSysctl(t *testing.T) {
	order := binary.NativeEndian
	for want, raw := range map[string][]byte{
		"128": order.AppendUint32(nil, 128), "17179869184 7": order.AppendUint64(order.AppendUint64(nil, 1<<34), 7), "": {1},
	} {
		if got := formatSysctl(raw); got != want {
			t.Errorf("%v = %q, want %q", raw, got, want)
		}
	}
}

func TestBusyPct(t *testing.T) {
	earlier := parseCPUTimes("cpu  100 0 100 700 100 0 0 0 50 0\ncpu0 1 1 1 1\n")
	for _, c := range []struct {
		name           string
		earlier, later CPUTimes
		want           float64
		known          bool
	}{
		{"Linux", earlier, parseCPUTimes("cpu  110 0 105 765 110 0 5 5 60 0\n"), 25, true},
		{"FreeBSD", parseBSDCPUTimes("10 0 10 0 80"), parseBSDCPUTimes("40 0 20 10 130"), 50, true},
		{"no tick", earlier, earlier, 0, false},
		{"unread before", parseCPUTimes(""), earlier, 0, false},
		{"unread after", earlier, parseBSDCPUTimes(""), 0, false},
	} {
		if got, known := c.later.BusyPctSince(c.earlier); got != c.want || known != c.known {
			t.Errorf("%s: %v, %v, want %v, %v", c.name, got, known, c.want, c.known)
		}
	}
}

func TestCPUModel(t *testing.T) {
	if got := parseCPUModel("cpu family\t: 6\nmodel name\t: Xeon(R)  Processor\n"); got != "Xeon(R) Processor" {
		t.Errorf("model = %q", got)
	}
}

// FuzzParse puts any text in place of each file in turn, and of every sysctl.
func FuzzParse(f *testing.F) {
	for _, text := range linuxFiles {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		all := []Limits{parseBSD(func(string) string { return text })}
		for name := range linuxFiles {
			files := maps.Clone(linuxFiles)
			files[name] = text
			all = append(all, ParseLinux(from(files), 4096))
		}
		for _, l := range all {
			for _, v := range []Value{l.Ports.Usable, l.Memory.Available, l.SocketMemory.Pressure, l.FileTable.Free(), l.Counters.ConntrackDrops} {
				if v.N < 0 || !v.Known && v.N != 0 || l.Ports.Usable.N > 1<<16 {
					t.Fatalf("impossible value %+v in %+v", v, l)
				}
			}
		}
	})
}
