//go:build darwin || freebsd

package host

import (
	"net/netip"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

const uptimeClock = unix.CLOCK_MONOTONIC

func readSysctl(name string) string {
	raw, err := unix.SysctlRaw(name)
	if err != nil {
		return ""
	}
	return formatSysctl(raw)
}

func readSystem() Limits { return parseBSD(readSysctl) }

// ReadCounters reads only the counters of this machine's limits. These kernels give none.
func ReadCounters() Counters { return Counters{} }

func readTimeWait() Value { return parseBSDTimeWait(readSysctl) }

// readDestination leaves the facts about one address unknown: these kernels
// give them only as private structures that change between releases.
func readDestination(*Limits, netip.AddrPort, int, []netip.Addr) {}

func readCPUModel() string {
	for _, name := range []string{"machdep.cpu.brand_string", "hw.model"} {
		if model, err := unix.Sysctl(name); err == nil {
			return strings.TrimSpace(model)
		}
	}
	return ""
}

// ReadCPU reads the time that the machine's cores have spent so far.
// It is unknown on macOS, which has no sysctl for it.
func ReadCPU() CPUTimes { return parseBSDCPUTimes(readSysctl("kern.cp_time")) }

func countOpenFiles() Value {
	// Without fdescfs, FreeBSD's /dev/fd lists only the standard streams.
	if runtime.GOOS == "freebsd" {
		return Value{}
	}
	return countDescriptors("/dev/fd")
}

// NewCPUMeter returns a meter that finds nothing, as these kernels do not tell how long a thread waited.
func NewCPUMeter() *CPUMeter {
	return newCPUMeter(func(string) string { return "" }, 0, func() []string { return nil })
}

// forcedBufferOptions is empty, as only Linux has such options.
var forcedBufferOptions map[int]int
