package exec

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"benchmatrix/internal/compare"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// Baseline is the earlier results that a run is compared with.
type Baseline struct {
	// Path is where they were found, without links, so that it stays right when
	// the link "latest" moves on.
	Path string
	// Runs has those that a diff goes by, the oldest first. It is empty if there is no earlier run yet.
	Runs []*matrix.Result
}

// Diff compares a result with the baseline. It returns nil if that has no runs.
func (b Baseline) Diff(result *matrix.Result, options DiffOptions) (*matrix.Diff, error) {
	rules, err := options.resolve()
	if err != nil || len(b.Runs) == 0 {
		return nil, err
	}
	return compare.Diff(b.Runs, result, rules)
}

// SelectBaseline reads the baseline for a run of the plan. Call it before [Run],
// with the same options: a bad baseline then costs no load, and path may be the
// link "latest" or the folder that the run goes into.
//
// The path is one result, or a folder of runs, of which the whole runs against the
// plan's servers count. A folder without such a run is no error, only a warning.
func SelectBaseline(path string, plan *matrix.Plan, options Options) (Baseline, error) {
	planned := &matrix.Result{Path: plan.File, Axes: plan.Axes}
	for _, c := range cellsOf(plan.Matrices...) {
		planned.Rows = append(planned.Rows, matrix.Row{Identity: c.ID})
	}
	var mismatch error
	runs, err := baselineRuns(path, plan, options, func(run *matrix.Result) bool {
		err := compare.CheckMatch(run, planned)
		if err == nil {
			var narrowed *matrix.Result
			if narrowed, err = run.Filter(filtersFor(run, plan)); err == nil {
				run.Rows = narrowed.Rows
			}
		}
		mismatch = cmp.Or(mismatch, err)
		return err == nil
	})
	if len(runs) == 0 {
		if err = cmp.Or(err, mismatch); err == nil && options.Warn != nil {
			options.Warn(path + " has no whole run against the same addresses yet, so there is nothing to compare with.")
		}
	}
	if err != nil {
		return Baseline{}, err
	}
	return Baseline{Path: stablePath(path), Runs: runs}, nil
}

// filtersFor returns the plan's filters, but for those on a column that the run lacks.
func filtersFor(run *matrix.Result, plan *matrix.Plan) []string {
	return slices.DeleteFunc(slices.Clone(plan.Only), func(filter string) bool {
		name, _, _ := strings.Cut(filter, "=")
		column, err := matrix.FindColumn(matrix.IdentityColumns(plan.Axes), name)
		return err == nil && !slices.ContainsFunc(matrix.IdentityColumns(run.Axes), func(c matrix.Column) bool { return c.Name == column.Name })
	})
}

// homeOf returns the folder that holds the runs of a plan.
func homeOf(plan *matrix.Plan, options Options) string {
	if options.Out != "" {
		return filepath.Dir(filepath.Clean(options.Out))
	}
	return store.Home(plan.File)
}

// maxBaselineRuns is as many earlier runs as a diff goes by.
const maxBaselineRuns = 11

// baselineRuns reads the results at path that a run of the plan could be compared with.
func baselineRuns(path string, plan *matrix.Plan, options Options, isUseful func(*matrix.Result) bool) ([]*matrix.Result, error) {
	reader, home := store.Reader{NoDetails: true, Warn: options.Warn}, homeOf(plan, options)
	_, err := os.Stat(path)
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case path == "":
		return nil, errors.New("the path of the baseline is empty")
	case missing && store.RealPath(path) == store.RealPath(home):
		return nil, nil // The run will create it.
	case !missing && !store.IsRun(path):
		endpoints := plannedEndpoints(plan)
		return reader.NewestRuns(path, maxBaselineRuns, func(_ string, run *matrix.RunInfo) bool { return measured(run, endpoints) }, isUseful)
	}
	own := options.Out
	if own == "" && options.Resume {
		own, _ = store.NewestUnfinished(home) // Run reports that there is none.
	}
	if options.Resume && own != "" && store.RealPath(own) == folderOf(path) {
		return nil, fmt.Errorf("%s is the run that is being resumed; name an earlier one", path)
	}
	// The diff names the run behind a link, which the new run may take over.
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
	}
	run, err := readResult(reader, path)
	if err != nil || !isUseful(run) {
		return nil, err
	}
	return []*matrix.Result{run}, nil
}

// runsBefore reads one result, or those in a folder of runs that came before the current one.
func runsBefore(reader store.Reader, path string, current *matrix.Result) ([]*matrix.Result, error) {
	if _, err := os.Stat(path); err != nil || store.IsRun(path) {
		run, err := readResult(reader, path)
		return []*matrix.Result{run}, err
	}
	info := cmp.Or(current.Run, &matrix.RunInfo{})
	own := folderOf(current.Path)
	var endpoints []endpoint
	pinned := store.ConnectTo(own)
	for _, s := range info.Servers {
		isByName := !strings.HasSuffix(s.Origin, "//"+s.Address) && !slices.Contains(pinned, s.Address) && !strings.Contains(s.Origin, hiddenText)
		endpoints = append(endpoints, endpoint{ServerInfo: s, isByName: isByName})
	}
	inFolder := filepath.Dir(own) == store.RealPath(path)
	runs, err := reader.NewestRuns(path, maxBaselineRuns, func(dir string, run *matrix.RunInfo) bool {
		isCopy := !inFolder && run != nil && !info.Started.IsZero() && run.Started.Equal(info.Started)
		isLater := inFolder && filepath.Base(dir) > filepath.Base(own)
		return !isCopy && !isLater && folderOf(dir) != own && measured(run, endpoints)
	}, func(*matrix.Result) bool { return true })
	if err != nil {
		return nil, err
	} else if len(runs) == 0 {
		return nil, fmt.Errorf("%s has no whole run before %s against the same addresses", path, current.Path)
	}
	return runs, nil
}

// folderOf returns the real path of a result: for a run's results.csv, that of its folder.
func folderOf(result string) string {
	if result = store.RealPath(result); filepath.Base(result) == store.CSVFile {
		return filepath.Dir(result)
	}
	return result
}

// measured reports whether a run went to the endpoints, as one without info may have. Either
// side may have fewer, as a run records only those that it reached, and a filter drops some.
func measured(run *matrix.RunInfo, endpoints []endpoint) bool {
	if run == nil || !slices.ContainsFunc(endpoints, func(e endpoint) bool { return !slices.ContainsFunc(run.Servers, e.is) }) {
		return true
	}
	return !slices.ContainsFunc(run.Servers, func(s matrix.ServerInfo) bool {
		return !slices.ContainsFunc(endpoints, func(e endpoint) bool { return e.is(s) })
	})
}

// endpoint is a server of the current run, to be looked for in earlier ones.
type endpoint struct {
	matrix.ServerInfo
	// release1Origins are the ways in which release 1 stored the origin: it hid text that equals
	// a header's value, and not a name from env(). They are known only from a plan.
	release1Origins []string
	// isByName says that a name led to the address, and may lead to another one each night.
	isByName bool
	// hiddenAddresses are those of a host name that Origin hides. They are known only from a plan.
	hiddenAddresses []string
}

// is reports whether an earlier run's server is this one.
func (e endpoint) is(earlier matrix.ServerInfo) bool {
	if e.BuiltIn || earlier.BuiltIn {
		return e.BuiltIn == earlier.BuiltIn
	}
	sameOrigin := slices.ContainsFunc(append([]string{e.Origin}, e.release1Origins...), func(origin string) bool { return strings.EqualFold(origin, earlier.Origin) })
	own, ownErr := netip.ParseAddrPort(e.Address)
	other, otherErr := netip.ParseAddrPort(earlier.Address)
	if ownErr != nil && otherErr == nil && e.hiddenAddresses != nil && strings.Contains(earlier.Origin, hiddenText) {
		// All hidden names read alike, so only the address tells them apart.
		return sameOrigin && slices.Contains(e.hiddenAddresses, other.Addr().String())
	}
	if ownErr != nil || otherErr != nil || e.isByName && sameOrigin {
		return sameOrigin
	}
	// Without a plan, only the address identifies a server whose name release 1 hid.
	return own == other && (sameOrigin || e.release1Origins == nil && strings.Contains(earlier.Origin, hiddenText))
}

// plannedEndpoints returns the plan's servers. Their addresses count only where the
// file gives an IP address, since a name may resolve differently each night.
func plannedEndpoints(plan *matrix.Plan) []endpoint {
	var endpoints []endpoint
	seen, asRelease1 := map[*matrix.Target]bool{}, redactAsRelease1(plan)
	for _, c := range cellsOf(plan.Matrices...) {
		if seen[c.Target] {
			continue
		}
		seen[c.Target] = true
		e := endpoint{ServerInfo: matrix.ServerInfo{BuiltIn: true}}
		if u, err := url.Parse(c.Target.URLs[0]); err == nil && u.Host != "" {
			plain := u.Scheme + "://" + u.Host
			e = endpoint{ServerInfo: matrix.ServerInfo{Origin: originOf(plan, c)}, release1Origins: []string{asRelease1(plain), plain}}
			if c.Target.Proxy == "" && !c.Target.UsesServerPort() {
				e.Address = cmp.Or(c.Target.ConnectTo, u.Host)
			}
		}
		if slices.ContainsFunc(endpoints, func(known endpoint) bool {
			return known.ServerInfo == e.ServerInfo && slices.Equal(known.release1Origins, e.release1Origins)
		}) {
			continue
		}
		if strings.Contains(e.Origin, hiddenText) {
			// A name that does not resolve stops the run later, with the reason.
			e.hiddenAddresses, _ = net.LookupHost((&url.URL{Host: e.Address}).Hostname())
		}
		endpoints = append(endpoints, e)
	}
	return endpoints
}
