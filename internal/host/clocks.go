package host

import (
	"time"

	"golang.org/x/sys/unix"
)

// Clocks is a reading of the clocks that tell a paused process from a busy one.
type Clocks struct {
	// Uptime goes on while the machine is suspended, unlike Go's clock. CPU is this process's time.
	Uptime, CPU time.Duration
}

// ReadClocks reads the clocks.
func ReadClocks() Clocks {
	// These calls fail only on a bad argument.
	var uptime unix.Timespec
	_ = unix.ClockGettime(uptimeClock, &uptime)
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage)
	return Clocks{Uptime: time.Duration(uptime.Nano()), CPU: time.Duration(usage.Utime.Nano() + usage.Stime.Nano())}
}

// ClientUse is how this process fared while it sent a job.
type ClientUse struct {
	Elapsed time.Duration `json:"elapsed_ns,omitempty"`
	CPUUse
	// Pauses counts the times that it stood still. Paused is their sum.
	Pauses   int64         `json:"pauses,omitempty"`
	Paused   time.Duration `json:"paused_ns,omitempty"`
	MaxPause time.Duration `json:"max_pause_ns,omitempty"`
}
