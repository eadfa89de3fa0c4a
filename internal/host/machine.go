package host

import (
	"net"
	"net/netip"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"benchmatrix/matrix"
)

// Machine describes this computer. What cannot be read is left empty.
func Machine() matrix.Machine {
	machine := matrix.Machine{
		OS:          runtime.GOOS,
		Arch:        runtime.GOARCH,
		CPU:         readCPUModel(),
		Cores:       runtime.NumCPU(),
		MemoryBytes: readSystem().Memory.Total.N,
	}
	machine.Hostname, _ = os.Hostname()
	var system unix.Utsname
	if unix.Uname(&system) == nil {
		machine.Kernel = unix.ByteSliceToString(system.Release[:])
	}
	return machine
}

// CPUTimes is the time of all cores since boot, in a unit of the system's own.
// The zero value is unknown.
type CPUTimes struct {
	Busy  float64 `json:"busy"`
	Total float64 `json:"total"`
}

// BusyPctSince returns how busy the machine was, from 0 to 100. It is false if
// a reading is unknown, or if the two are less than a clock tick apart.
func (t CPUTimes) BusyPctSince(earlier CPUTimes) (float64, bool) {
	if earlier.Total == 0 || t.Total <= earlier.Total {
		return 0, false
	}
	return min(100, max(0, 100*(t.Busy-earlier.Busy)/(t.Total-earlier.Total))), true
}

// IsLocal reports whether the address is one of this machine's own.
func IsLocal(address netip.Addr) bool {
	address = canonical(address)
	if address.IsLoopback() {
		return true
	}
	own, _ := net.InterfaceAddrs()
	for _, candidate := range own {
		if prefix, err := netip.ParsePrefix(candidate.String()); err == nil && prefix.Addr() == address {
			return true
		}
	}
	return false
}

// canonical returns the address in the form that a connected socket reports.
func canonical(address netip.Addr) netip.Addr {
	switch address = address.Unmap().WithZone(""); address {
	case netip.IPv4Unspecified():
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		return netip.IPv6Loopback()
	}
	return address
}
