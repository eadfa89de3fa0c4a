package host

import (
	"slices"
	"strconv"
	"strings"
)

var linuxSettings = []string{
	"fs.file-max",
	"net.core.netdev_max_backlog",
	"net.core.rmem_max",
	"net.core.somaxconn",
	"net.core.wmem_max",
	"net.ipv4.ip_local_port_range",
	"net.ipv4.ip_local_reserved_ports",
	"net.ipv4.tcp_abort_on_overflow",
	"net.ipv4.tcp_congestion_control",
	"net.ipv4.tcp_fin_timeout",
	"net.ipv4.tcp_max_syn_backlog",
	"net.ipv4.tcp_max_tw_buckets",
	"net.ipv4.tcp_mem",
	"net.ipv4.tcp_rmem",
	"net.ipv4.tcp_slow_start_after_idle",
	"net.ipv4.tcp_syncookies",
	"net.ipv4.tcp_timestamps",
	"net.ipv4.tcp_tw_reuse",
	"net.ipv4.tcp_wmem",
	"net.netfilter.nf_conntrack_max",
}

// ParseLinux takes the limits from the files under /proc and /sys.
func ParseLinux(file Source, pageSize int64) Limits {
	sysctl := Source(func(name string) string { return file("/proc/sys/" + strings.ReplaceAll(name, ".", "/")) })
	settings := sysctl.settings(linuxSettings)
	sockstat, meminfo, status := file("/proc/net/sockstat"), file("/proc/meminfo"), file("/proc/self/status")
	return Limits{
		FileTable:       Quota{Max: ParseValue(settings["fs.file-max"]), Used: Field(sysctl("fs.file-nr"), 0)},
		FileTableExempt: hasSysAdmin(status),
		Ports:           parseLinuxPorts(settings, sockstat),
		Memory: Memory{
			Total:        valueAfter(meminfo, "MemTotal:").Times(1024),
			Available:    valueAfter(meminfo, "MemAvailable:").Times(1024),
			Cgroup:       parseCgroupMemory(file),
			AddressSpace: Quota{Used: valueAfter(status, "VmSize:").Times(1024)},
		},
		SocketMemory: SocketMemory{
			Pressure:      Field(settings["net.ipv4.tcp_mem"], 1).Times(pageSize),
			Used:          valueAfter(Line(sockstat, "TCP:"), "mem").Times(pageSize),
			ReceiveBuffer: Field(settings["net.ipv4.tcp_rmem"], 1),
			SendBuffer:    Field(settings["net.ipv4.tcp_wmem"], 2),
		},
		Conntrack: Quota{
			Max:  conntrackMax(settings["net.netfilter.nf_conntrack_max"]),
			Used: Field(sysctl("net.netfilter.nf_conntrack_count"), 0),
		},
		Somaxconn: ParseValue(settings["net.core.somaxconn"]),
		Counters:  readCounters(file),
		Settings:  settings,
	}
}

func hasSysAdmin(status string) bool {
	const capSysAdmin = 1 << 21
	capabilities, err := strconv.ParseUint(Line(status, "CapEff:"), 16, 64)
	return err == nil && capabilities&capSysAdmin != 0
}

func conntrackMax(setting string) Value {
	if setting == "0" {
		return Known(Unlimited)
	}
	return ParseValue(setting)
}

func parseTimeWait(sockstat string) Value { return valueAfter(Line(sockstat, "TCP:"), "tw") }

func parseLinuxPorts(settings map[string]string, sockstat string) Ports {
	ends := settings["net.ipv4.ip_local_port_range"]
	ports := portRange(Field(ends, 0), Field(ends, 1))
	// The kernel lists reserved ports merged, as in "8080,9000-9100".
	for span := range strings.SplitSeq(settings["net.ipv4.ip_local_reserved_ports"], ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		if reserved := portRange(ParseValue(from), ParseValue(to)); reserved.Usable.Known {
			overlap := min(reserved.Last, ports.Last) - max(reserved.First, ports.First) + 1
			ports.Usable.N = max(0, ports.Usable.N-int64(max(0, overlap)))
		}
	}
	ports.TimeWait, ports.Sockets = parseTimeWait(sockstat), valueAfter(Line(sockstat, "TCP:"), "alloc")
	ports.Reuse = map[string]Reuse{"0": ReuseNever, "1": ReuseAlways, "2": ReuseLoopback}[settings["net.ipv4.tcp_tw_reuse"]]
	// Reuse tells the old connection's packets from the new one's by their timestamps.
	if settings["net.ipv4.tcp_timestamps"] == "0" {
		ports.Reuse = ReuseNever
	}
	return ports
}

func readCounters(file Source) Counters {
	counters := parseCounters(file("/proc/net/netstat"), file("/proc/net/stat/nf_conntrack"))
	counters.UDPDrops = parseUDPDrops(file("/proc/net/snmp"), file("/proc/net/snmp6"))
	return counters
}

func parseCounters(netstat, conntrack string) Counters {
	var table []string
	for row := range strings.Lines(netstat) {
		if rest, ok := strings.CutPrefix(row, "TcpExt:"); ok {
			table = append(table, rest)
		}
	}
	return Counters{
		MemoryPressures: sumColumn(table, "TCPMemoryPressures", 10),
		MemoryAborts:    sumColumn(table, "TCPAbortOnMemory", 10),
		ListenOverflows: sumColumn(table, "ListenOverflows", 10),
		SYNQueueDrops:   sumColumn(table, "TCPReqQFullDrop", 10),
		ConntrackDrops:  sumColumn(slices.Collect(strings.Lines(conntrack)), "drop", 16),
	}
}

// sumColumn adds up a column of a table whose first row has the names.
func sumColumn(table []string, name string, base int) Value {
	if len(table) < 2 {
		return Value{}
	}
	column := slices.Index(strings.Fields(table[0]), name)
	sum := Known(0)
	for _, row := range table[1:] {
		words := strings.Fields(row)
		if column < 0 || column >= len(words) {
			return Value{}
		}
		n, err := strconv.ParseUint(words[column], base, 63)
		if err != nil {
			return Value{}
		}
		sum = sum.plus(Known(int64(n)))
	}
	return sum
}

// parseCPUTimes takes the times of all cores from /proc/stat.
func parseCPUTimes(stat string) CPUTimes { return ParseCPULine(Line(stat, "cpu ")) }

// ParseCPULine parses the numbers of a "cpu" line of /proc/stat. It leaves out the
// last columns, as guest time is already part of user time.
func ParseCPULine(all string) CPUTimes {
	const idle, iowait, columns = 3, 4, 8
	var times CPUTimes
	for column := range columns {
		ticks := float64(Field(all, column).N)
		times.Total += ticks
		if column != idle && column != iowait {
			times.Busy += ticks
		}
	}
	return times
}

// parseCPUModel finds the model in /proc/cpuinfo on x86, 32-bit ARM and POWER. 64-bit ARM gives none.
func parseCPUModel(cpuinfo string) string {
	for row := range strings.Lines(cpuinfo) {
		label, model, _ := strings.Cut(row, ":")
		if label = strings.TrimSpace(label); label == "model name" || label == "cpu" {
			return strings.Join(strings.Fields(model), " ")
		}
	}
	return ""
}
