// Package sender sends a job's load from one machine or several, and says what
// each of them knew of its own limits meanwhile.
package sender

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
)

// Sender is where load comes from.
type Sender interface {
	// Inspect returns each machine's limits for a "HOST:PORT" or "unix:PATH", exact
	// enough to judge the given number of connections from the sources. It opens no connection.
	Inspect(ctx context.Context, dial string, connections int, sources ...netip.Addr) ([]ClientInfo, error)
	// Send takes one measurement, as load.Engine does.
	Send(ctx context.Context, job load.Job, watch load.Watch) (Result, error)
}

// ErrWorkerLost is what an error matches if a machine went away in the middle of a measurement.
var ErrWorkerLost = errors.New("a worker was lost")

// ClientInfo is one machine's limits, and where it finds a destination.
type ClientInfo struct {
	// Name is empty for this machine.
	Name string `json:"name,omitempty"`
	// Destination is zero for a Unix socket, and if Unresolved says why there is none.
	Destination netip.AddrPort `json:"destination,omitzero"`
	Unresolved  string         `json:"unresolved,omitempty"`
	UnixPath    string         `json:"unix_path,omitempty"`
	// Local says that the destination is on that machine.
	Local bool `json:"local,omitempty"`
	// Sources counts the source addresses from which it would connect there.
	Sources int         `json:"sources,omitempty"`
	Limits  host.Limits `json:"limits"`
	Caps    Caps        `json:"caps,omitzero"`
}

// Result is a measurement, in total and by machine.
type Result struct {
	Sample  load.Sample
	Workers []WorkerResult
	// StartSpread is the time between the first machine's start and the last one's.
	StartSpread time.Duration
}

// WorkerResult is one machine's part of a measurement. Its ClientInfo is from before
// the load, and After has the limits afterwards.
type WorkerResult struct {
	ClientInfo
	Part   load.Part      `json:"part"`
	Sample load.Sample    `json:"sample"`
	After  host.Limits    `json:"after"`
	Use    host.ClientUse `json:"use,omitzero"`
	// Choices has the names of which some addresses got no load.
	Choices []Choice `json:"choices,omitempty"`
}

// Parts shares a job among at most the given number of machines, none of which is left without a user.
func Parts(job *load.Job, machines int) []load.Part {
	parts := make([]load.Part, max(1, min(machines, job.Concurrency)))
	for i := range parts {
		parts[i] = load.Part{Index: i, Count: len(parts)}
	}
	return parts
}

// Prefix puts a worker's name before a note about it.
func (c *ClientInfo) Prefix(note string) string {
	if c.Name == "" {
		return note
	}
	return "worker " + c.Name + ": " + note
}
