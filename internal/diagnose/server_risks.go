package diagnose

import (
	"fmt"
	"slices"

	"benchmatrix/internal/host"
	"benchmatrix/internal/human"
	"benchmatrix/internal/observe"
)

// ServerRisks returns a warning for each limit of a running server that is below what the cells ask of it.
func ServerRisks(cells []Demand, server observe.Server) []string {
	var warnings []string
	// warn adds one warning for the cells that have more connections than room.
	warn := func(cells []Demand, room host.Value, text func(worst Demand) string) {
		var worst Demand
		count := 0
		for _, cell := range cells {
			if room.Below(cell.connections()) {
				count++
				if cell.Connections > worst.Connections {
					worst = cell
				}
			}
		}
		if count > 0 {
			warnings = append(warnings, fmt.Sprintf("%s, with up to %s, may %s", human.Plural(count, "cell"), human.Plural(worst.Connections, "connection"), text(worst)))
		}
	}
	kind, usage := identifySoftware(server.Software), server.Usage
	// Over UDP, a connection takes no descriptor and waits in no accept queue.
	cells = slices.DeleteFunc(slices.Clone(cells), func(d Demand) bool { return d.H3 })
	// Apache spreads its connections over as many processes as it needs.
	if kind != apache && usage.Workers.Known && server.OpenFiles.Below(1<<31) {
		warn(cells, host.Known(usage.Workers.N*(server.OpenFiles.N-usage.MaxWorkerFiles.N)), func(worst Demand) string {
			return fmt.Sprintf("run the server out of open files: it has %s, and the limit for each is %s. %s",
				human.Plural(usage.Workers.N, "worker"), human.Count(server.OpenFiles.N), serverFilesFix(kind, 2*worst.connections()))
		})
	}
	if kind == apache {
		tasks := func(who string, quota host.Quota, fix string) {
			// The main process is one of them.
			warn(cells, host.Value{N: quota.Max.N - 1, Known: quota.Max.Known}, func(Demand) string {
				return fmt.Sprintf("need more workers than Apache can start: its %s is limited to %s processes and threads. %s", who, human.Count(quota.Max.N), fix)
			})
		}
		tasks("user", server.UserTasks, userTasksFix)
		tasks("control group", server.GroupTasks, groupTasksFix)
	}
	// Risks has warned of a backlog on the sending machine.
	remote := slices.DeleteFunc(slices.Clone(cells), Demand.sameMachine)
	if server.Listener.SocketBacklog().Known {
		limits := host.Limits{Listener: server.Listener, Somaxconn: server.Somaxconn}
		warn(remote, host.Known(server.Listener.Backlog), func(worst Demand) string {
			return fmt.Sprintf("overflow the server's accept queue, which holds %s. %s", human.Count(server.Listener.Backlog), backlogFix(worst, limits, kind))
		})
	}
	return warnings
}
