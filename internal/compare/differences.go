package compare

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"benchmatrix/matrix"
)

// Difference is a fact about the setting that is not the same in two runs.
// Old or New is empty where that run does not have it.
type Difference struct{ What, Old, New string }

// Differences lists what differs between two runs besides their figures.
func Differences(before, after *matrix.RunInfo) []Difference {
	if before == nil || after == nil {
		return nil
	}
	if hidesOrigins(before, after) {
		// The servers of the two runs cannot be matched by name.
		before = new(*before)
		before.Servers, before.ServerLimits = after.Servers, after.ServerLimits
	}
	// An import has no matrix file, and knows little of its setting.
	oneIsImport := (before.FileSHA256 == "") != (after.FileSHA256 == "")
	newGroups := factsOf(after, before)
	var differences []Difference
	for i, old := range factsOf(before, after) {
		now := newGroups[i]
		if oneIsImport && (len(old) == 0 || len(now) == 0) {
			continue
		}
		both := maps.Clone(old)
		maps.Copy(both, now)
		for _, what := range slices.Sorted(maps.Keys(both)) {
			if was, is := old.text(what), now.text(what); was != is {
				differences = append(differences, Difference{what, was, is})
			}
		}
	}
	return differences
}

// factsOf returns a run's setting in groups. A server or a worker is named only
// if this run or the other has several.
func factsOf(run, other *matrix.RunInfo) []facts {
	servers, workers := facts{}, facts{}
	for _, s := range run.Servers {
		name := "server"
		if max(len(run.Servers), len(other.Servers)) > 1 {
			name += " " + s.Origin
		}
		servers.add(name, map[string]string{"origin": s.Origin, "address": s.Address, "software": s.Software})
	}
	for _, w := range run.Workers {
		name := "worker"
		if max(len(run.Workers), len(other.Workers)) > 1 {
			name += " " + w.Name
		}
		workers.add(name, map[string]string{"name": w.Name, "cores": countText(int64(w.Cores)), "allow": w.Allow})
	}
	m, against := run.Machine, cmp.Or(run.Against, &matrix.Against{})
	return []facts{
		facts{}.add("matrix file's", map[string]string{"hash": run.FileSHA256}),
		facts{}.add("git", map[string]string{"commit": run.GitCommit}),
		facts{}.add("old side's", map[string]string{"name": against.Name, "commit": against.Commit}),
		facts{}.add("kernel setting", run.KernelSettings),
		facts{}.add("limit", run.Limits),
		facts{}.add("machine", map[string]string{
			"hostname": m.Hostname, "os": m.OS, "arch": m.Arch, "kernel": m.Kernel, "cpu": m.CPU,
			"cores": countText(int64(m.Cores)), "memory_bytes": countText(m.MemoryBytes),
		}),
		listFacts("hash of the server file", run.ServerFiles),
		listFacts("server limit", run.ServerLimits),
		servers,
		facts{}.add("tool", map[string]string{"version": run.ToolVersion}),
		facts{}.add("variable", run.Variables),
		workers,
	}
}

// countText is empty for 0, which stands for "not known".
func countText(n int64) string { return strings.TrimPrefix(strconv.FormatInt(n, 10), "0") }

// facts has the values of each fact, by its name.
type facts map[string][]string

func (f facts) add(prefix string, values map[string]string) facts {
	for key, value := range values {
		if value != "" {
			f[prefix+" "+key] = append(f[prefix+" "+key], value)
		}
	}
	return f
}

func listFacts(prefix string, lists map[string][]string) facts {
	f := facts{}
	for key, values := range lists {
		f[prefix+" "+key] = values
	}
	return f
}

func (f facts) text(name string) string {
	return strings.Join(slices.Compact(slices.Sorted(slices.Values(f[name]))), ", ")
}
