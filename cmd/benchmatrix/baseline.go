package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"benchmatrix/exec"
	"benchmatrix/internal/compare"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// baseline is what a run is held against, the oldest first. It may have no run yet.
type baseline struct {
	// path stays true when the latest link moves on.
	path string
	runs []*matrix.Result
}

// readBaseline finds all that is wrong with a baseline before the run starts.
func readBaseline(path string, plan *matrix.Plan, options exec.Options, warn func(string)) (baseline, error) {
	if path == "" {
		return baseline{}, nil
	}
	runs, err := baselineRuns(path, plan, options, warn)
	if err != nil {
		return baseline{}, fmt.Errorf("--baseline: %w", err)
	}
	if len(runs) == 0 {
		warn(fmt.Sprintf("%s has no whole run against the same addresses yet, so there is nothing to compare with.", path))
		return baseline{}, nil
	}
	b, planned := baseline{path: resolved(path)}, plannedCells(plan)
	for _, run := range runs {
		if err = compare.CheckMatch(run, planned); err != nil {
			continue
		}
		// A run that shares a cell with the narrowed plan has one for each filter.
		if run, err = run.Filter(filtersFor(run, plan)); err == nil {
			b.runs = append(b.runs, run)
		}
	}
	if len(b.runs) == 0 {
		return baseline{}, fmt.Errorf("--baseline: %w", err)
	}
	return b, nil
}

// filtersFor leaves out those on an axis that the run does not have.
func filtersFor(run *matrix.Result, plan *matrix.Plan) []string {
	return slices.DeleteFunc(slices.Clone(plan.Only), func(filter string) bool {
		name, _, _ := strings.Cut(filter, "=")
		column, err := matrix.FindColumn(matrix.IdentityColumns(plan.Axes), name)
		return err == nil && column.Kind == matrix.KindAxis && !slices.Contains(run.Axes, strings.TrimPrefix(column.Name, "axis."))
	})
}

func baselineRuns(path string, plan *matrix.Plan, options exec.Options, warn func(string)) ([]*matrix.Result, error) {
	home := store.Home(plan.File)
	if options.Out != "" {
		home = filepath.Dir(filepath.Clean(options.Out))
	}
	_, err := os.Stat(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && resolved(path) == resolved(home):
		return nil, nil
	case !missing && !store.IsRun(path):
		return wholeRunsAgainst(path, plannedServers(plan), warn)
	}
	own := options.Out
	if own == "" && options.Resume {
		own, _ = store.NewestUnfinished(home) // The run itself reports that there is none.
	}
	if options.Resume && own != "" && resolved(own) == folderOf(path) {
		return nil, fmt.Errorf("%s is the run that is being resumed; name an earlier one", path)
	}
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
	}
	run, err := store.Reader{Warn: warn}.ReadTable(path)
	return []*matrix.Result{run}, err
}

// readEarlier reads one result, or those in a folder of runs that came before the newest.
func readEarlier(path string, newest *matrix.Result, warn func(string)) ([]*matrix.Result, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() || store.IsRun(path) {
		run, err := store.Reader{Warn: warn}.ReadTable(path)
		return []*matrix.Result{run}, err
	}
	var servers []matrix.ServerInfo
	if newest.Run != nil {
		servers = newest.Run.Servers
	}
	runs, err := wholeRunsAgainst(path, servers, warn)
	if err != nil {
		return nil, err
	}
	own := folderOf(newest.Path)
	inFolder := filepath.Dir(own) == resolved(path)
	runs = slices.DeleteFunc(runs, func(run *matrix.Result) bool {
		if run.Run != nil && newest.Run != nil && run.Run.Started.Equal(newest.Run.Started) && !run.Run.Started.IsZero() && !inFolder {
			return true // The newest is a copy of this one.
		}
		return folderOf(run.Path) == own || inFolder && filepath.Base(run.Path) > filepath.Base(own)
	})
	if len(runs) == 0 {
		return nil, fmt.Errorf("%s has no whole run before %s against the same addresses", path, newest.Path)
	}
	return runs, nil
}

func wholeRunsAgainst(dir string, servers []matrix.ServerInfo, warn func(string)) ([]*matrix.Result, error) {
	runs, warnings, err := store.CompleteRuns(dir)
	for _, warning := range warnings {
		warn(warning)
	}
	// A run records only the servers that it reached, and --only may leave some out.
	return slices.DeleteFunc(runs, func(run *matrix.Result) bool {
		return run.Run != nil && !allAmong(servers, run.Run.Servers) && !allAmong(run.Run.Servers, servers)
	}), err
}

func allAmong(some, all []matrix.ServerInfo) bool {
	return !slices.ContainsFunc(some, func(a matrix.ServerInfo) bool {
		return !slices.ContainsFunc(all, func(b matrix.ServerInfo) bool { return sameServer(a, b) })
	})
}

func sameServer(a, b matrix.ServerInfo) bool {
	if a.BuiltIn || b.BuiltIn {
		return a.BuiltIn == b.BuiltIn
	}
	first, errFirst := netip.ParseAddrPort(a.Address)
	second, errSecond := netip.ParseAddrPort(b.Address)
	return strings.EqualFold(a.Origin, b.Origin) && (errFirst != nil || errSecond != nil || first == second)
}

// plannedServers has an address only where the file fixes it: that of a name may change each night.
func plannedServers(plan *matrix.Plan) []matrix.ServerInfo {
	var servers []matrix.ServerInfo
	seen := map[*matrix.Target]bool{}
	for _, m := range plan.Matrices {
		for _, cell := range m.Cells {
			if seen[cell.Target] {
				continue
			}
			seen[cell.Target] = true
			server := matrix.ServerInfo{BuiltIn: true}
			if u, err := url.Parse(cell.Target.URLs[0]); err == nil && u.Host != "" {
				server = matrix.ServerInfo{Origin: plan.Redact(u.Scheme + "://" + u.Host)}
				if cell.Target.Proxy == "" {
					server.Address = cmp.Or(cell.Target.ConnectTo, u.Host)
				}
			}
			if !slices.Contains(servers, server) {
				servers = append(servers, server)
			}
		}
	}
	return servers
}

func plannedCells(plan *matrix.Plan) *matrix.Result {
	planned := &matrix.Result{Path: plan.File, Axes: plan.Axes}
	for _, m := range plan.Matrices {
		for _, cell := range m.Cells {
			planned.Rows = append(planned.Rows, matrix.Row{Identity: cell.ID})
		}
	}
	return planned
}

// resolved is absolute and free of links, also for a path whose end does not exist yet.
func resolved(path string) string {
	path = absolute(path)
	if real, err := filepath.EvalSymlinks(path); err == nil {
		return real
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil {
		return full
	}
	return path
}

// folderOf takes a run's results.csv for its folder.
func folderOf(result string) string {
	if result = resolved(result); filepath.Base(result) == store.CSVFile {
		return filepath.Dir(result)
	}
	return result
}
