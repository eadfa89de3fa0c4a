package main

import (
	"fmt"
	"net/netip"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
)

// keepWithinAddressSpace does nothing unless "ulimit -v" is set. Then it collects garbage
// before the limit is reached, and ends the process with a message if what is in use does not
// fit. Go's runtime knows nothing of that limit, and would end with a trace.
func keepWithinAddressSpace() {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_AS, &limit) != nil || uint64(limit.Cur) >= 1<<46 { //nolint:unconvert // It is signed on FreeBSD.
		return
	}
	// The heap grows in steps of 64 MiB, and large values leave gaps in it.
	room := (int64(limit.Cur) - host.ReadLimits(netip.AddrPort{}).Memory.AddressSpace.Used.N) * 3 / 4
	room = max(room, 48<<20)
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), room))
	// Address space is never given back, so garbage must not take what a large value needs later.
	debug.SetGCPercent(25)
	go func() {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		for range time.Tick(50 * time.Millisecond) {
			if metrics.Read(live); live[0].Value.Uint64() > uint64(room) {
				fmt.Fprintf(os.Stderr, "benchmatrix: this needs more memory than the limit of %s allows (ulimit -v). Raise the limit, or use fewer cells or runs.\n", human.Bytes(limit.Cur))
				os.Exit(exitCannotRun)
			}
		}
	}()
}
