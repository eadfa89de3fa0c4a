package diagnose

import (
	"slices"

	"benchmatrix/internal/observe"
)

// OtherWork returns the share of the client's cores that went to neither the client nor the
// server. It is not known if a part of the server on this machine could not be seen.
func (e *Evidence) OtherWork() (share float64, known bool) {
	if len(e.Use.CPUs) == 0 || e.Use.Ran == 0 || e.Use.Elapsed == 0 {
		return 0, false
	}
	if share, known = e.othersShare(); !e.sameMachine() || e.Server == nil {
		return share, known
	}
	if slices.ContainsFunc(e.Server.Backends, func(b observe.Backend) bool { return b.Server.PID == 0 && !b.Elsewhere }) {
		return 0, false
	}
	// A short measurement has no usage, but the server's exact CPU time.
	if server := e.Server.Whole().CPUTime; !known && server.Known {
		return share - server.Value/e.Use.Elapsed.Seconds()/float64(len(e.Use.CPUs)), true
	}
	return share, known
}
