package exec

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"benchmatrix/internal/fleet"
	"benchmatrix/internal/host"
	"benchmatrix/internal/load"
	"benchmatrix/internal/observe"
	"benchmatrix/internal/sender"
	"benchmatrix/matrix"
)

// client is the sending side of a plan: the machines that send its load, and
// what they can see of its servers. A forecast and a run both start from one.
type client struct {
	plan    *matrix.Plan
	options Options
	// workDir is the matrix file's folder, in which commands run.
	workDir string
	// sender is local or fleet, which is nil without a hub.
	sender sender.Sender
	local  sender.Local
	fleet  *fleet.Fleet

	logs     logs
	builtIn  builtIn
	observer observe.Observer
}

func newClient(plan *matrix.Plan, options Options) (*client, error) {
	if options.Workers < 0 || options.Hub == "" && options.Workers > 0 {
		return nil, inputError{errors.New("workers need a hub, and a number from 1 up")}
	}
	host.RaiseOpenFiles()
	if _, err := thresholdOf(options.ThresholdPct); err != nil || options.Budget < 0 {
		return nil, inputError{cmp.Or(err, errors.New("the budget is negative"))}
	}
	workDir, err := filepath.Abs(filepath.Dir(plan.File))
	if err != nil {
		return nil, err
	}
	c := &client{plan: plan, options: options, workDir: workDir, local: sender.Local{Engine: load.Default()}}
	c.sender = &c.local
	cells := cellsOf(plan.Matrices...)
	if len(cells) == 0 {
		return nil, inputError{errors.New("the plan has no cell")}
	}
	if err = checkServers(cells); err == nil {
		c.builtIn.files, err = builtInFiles(plan, cells)
	}
	if err == nil {
		c.logs, err = scanLogs(plan, cells)
	}
	if err != nil {
		return nil, inputError{err}
	}
	return c, nil
}

func (c *client) close() {
	if c.fleet != nil {
		c.fleet.Close()
	}
	c.observer.Close()
	c.builtIn.stop()
}

// useWorkers makes the hub's workers the sender, if the options name a hub.
func (c *client) useWorkers(ctx context.Context, options Options, open func(context.Context, fleet.Hub, int) (*fleet.Fleet, error)) (err error) {
	if options.Hub == "" {
		return nil
	}
	hub := fleet.Hub{URL: options.Hub, Credentials: options.Credentials}
	if c.fleet, err = open(ctx, hub, options.Workers); errors.Is(err, fleet.ErrSetting) {
		return inputError{err}
	} else if err != nil {
		return err
	}
	if !c.fleet.IsLocal() && slices.ContainsFunc(cellsOf(c.plan.Matrices...), usesBuiltIn) {
		return inputError{errors.New("workers on other machines cannot reach the built-in server, which listens on loopback. Set base_url or --base-url")}
	}
	c.sender = c.fleet
	return nil
}

// place says where the server behind a dial can be observed from this machine.
// The instance is nil before the server runs.
func (c *client) place(ctx context.Context, cell *matrix.Cell, dial string, running *instance) observe.Location {
	seen := c.local.Locate(ctx, dial)
	if usesBuiltIn(cell) && c.builtIn.process != nil {
		return observe.Location{Destination: seen.Destination, Local: true, PID: c.builtIn.process.PID()}
	}
	place := observe.Location{Destination: seen.Destination, UnixPath: seen.UnixPath, UDP: cell.ID.Protocol == matrix.H3, Local: seen.Local}
	// A remote worker's loopback is not this machine's.
	if c.fleet != nil && !c.fleet.IsLocal() && seen.Destination.Addr().IsLoopback() {
		place.Local = false
	}
	if block := cell.Server; block != nil {
		if running != nil {
			block, place.PID = running.block, running.pid()
		}
		place.PIDFile, place.StatusURL, place.ErrorLog, place.SSH = block.PIDFile, block.StatusURL, block.ErrorLog, block.SSH
	}
	return place
}
