package host

import (
	"cmp"
	"encoding/binary"
	"strconv"
	"strings"
)

var bsdSettings = []string{
	"kern.ipc.maxsockbuf",
	"kern.ipc.maxsockets",
	"kern.ipc.nmbclusters",
	"kern.ipc.soacceptqueue",
	"kern.ipc.somaxconn",
	"kern.maxfiles",
	"kern.maxfilesperproc",
	"kern.maxprocperuid",
	"net.inet.ip.portrange.first",
	"net.inet.ip.portrange.last",
	"net.inet.tcp.msl",
	"net.inet.tcp.recvspace",
	"net.inet.tcp.sendspace",
}

// parseBSD takes the limits of FreeBSD or macOS from their sysctls, written as
// `sysctl -n` writes them. Where the two differ, each has only its own name.
func parseBSD(sysctl Source) Limits {
	const clusterBytes = 2048
	settings := sysctl.settings(bsdSettings)
	ports := portRange(ParseValue(settings["net.inet.ip.portrange.first"]), ParseValue(settings["net.inet.ip.portrange.last"]))
	ports.TimeWait = parseBSDTimeWait(sysctl)
	return Limits{
		OpenFiles: OpenFiles{KernelCap: ParseValue(settings["kern.maxfilesperproc"])},
		FileTable: Quota{Max: ParseValue(settings["kern.maxfiles"]), Used: firstOf(sysctl, "kern.openfiles", "kern.num_files")},
		Sockets:   Quota{Max: ParseValue(settings["kern.ipc.maxsockets"]), Used: firstOf(sysctl, "kern.ipc.numopensockets")},
		Ports:     ports,
		Memory:    parseBSDMemory(sysctl),
		SocketMemory: SocketMemory{
			Pressure:      positive(ParseValue(settings["kern.ipc.nmbclusters"])).Times(clusterBytes),
			ReceiveBuffer: ParseValue(settings["net.inet.tcp.recvspace"]),
			SendBuffer:    ParseValue(settings["net.inet.tcp.sendspace"]),
		},
		Somaxconn: firstOf(sysctl, "kern.ipc.soacceptqueue", "kern.ipc.somaxconn"),
		Settings:  settings,
	}
}

func firstOf(sysctl Source, names ...string) Value {
	for _, name := range names {
		if value := Field(sysctl(name), 0); value.Known {
			return value
		}
	}
	return Value{}
}

func positive(v Value) Value {
	if v.N <= 0 {
		return Value{}
	}
	return v
}

func parseBSDTimeWait(sysctl Source) Value {
	const timeWaitState = 10 // TCPS_TIME_WAIT
	return cmp.Or(Field(sysctl("net.inet.tcp.states"), timeWaitState), firstOf(sysctl, "net.inet.tcp.tw_pcbcount"))
}

// parseBSDMemory reads the memory. Available stays unknown on macOS, which compresses memory on demand.
func parseBSDMemory(sysctl Source) Memory {
	pages := firstOf(sysctl, "vm.stats.vm.v_free_count").plus(firstOf(sysctl, "vm.stats.vm.v_inactive_count"))
	available := positive(pages.Times(firstOf(sysctl, "hw.pagesize").N))
	// ZFS's cache counts as wired memory, but shrinks on demand.
	return Memory{
		Total:     firstOf(sysctl, "hw.memsize", "hw.physmem"),
		Available: cmp.Or(available.plus(firstOf(sysctl, "kstat.zfs.misc.arcstats.size")), available),
	}
}

// formatSysctl writes the bytes of one 32-bit number, or of 64-bit ones, as text.
func formatSysctl(raw []byte) string {
	if len(raw) == 4 {
		return strconv.FormatUint(uint64(binary.NativeEndian.Uint32(raw)), 10)
	}
	var words []string
	for ; len(raw) >= 8; raw = raw[8:] {
		words = append(words, strconv.FormatUint(binary.NativeEndian.Uint64(raw), 10))
	}
	return strings.Join(words, " ")
}

// parseBSDCPUTimes takes kern.cp_time: user, nice, system, interrupt and idle.
func parseBSDCPUTimes(ticks string) CPUTimes {
	const idleColumn = 4
	idle := Field(ticks, idleColumn)
	if !idle.Known {
		return CPUTimes{}
	}
	var busy float64
	for column := range idleColumn {
		busy += float64(Field(ticks, column).N)
	}
	return CPUTimes{Busy: busy, Total: busy + float64(idle.N)}
}
