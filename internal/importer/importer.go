// Package importer turns the saved output of ab, wrk, wrk2 and hey into rows.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"unicode/utf8"

	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/internal/textfile"
	"benchmatrix/matrix"
)

// unknownTarget names the target of a run whose path was not saved.
const unknownTarget = "unknown"

const (
	// maxRuns is as many as a result may have cells.
	maxRuns = 100_000
	// maxWarnings is how many are listed. The rest are counted.
	maxWarnings = 100
)

// File is saved output, in any encoding.
type File struct {
	Name string
	Data []byte
}

// Options adjust the identity of the cells.
type Options struct {
	// Matrix replaces the tool's name.
	Matrix string
	// Targets maps paths to the names of their targets.
	Targets map[string]string
	// Concurrency is for the runs whose output does not state theirs.
	Concurrency int
}

// Result has one row for each cell, in the order of their first runs.
type Result struct {
	Rows    []matrix.Row
	Runs    int
	Servers []matrix.ServerInfo
	// Warnings name each run that was left out, and each doubt. They are full sentences.
	Warnings []string
	unlisted int
}

// Import reads the files. It fails if one of them has no run that can be read.
func Import(files []File, options Options) (*Result, error) {
	result := &Result{}
	var runs []*run
	for _, file := range files {
		found, err := result.readFile(file, maxRuns-len(runs))
		if err != nil {
			return nil, err
		}
		runs = append(runs, found...)
	}
	result.Runs = len(runs)
	result.identify(runs, options)
	result.separateServers(runs, options)
	result.separateUnlike(runs)
	cells := group.By(runs, (*run).key)
	// Saving a cell takes several times its row.
	if err := checkMemory(human.Plural(len(cells), "cell"), int64(len(cells))*16_000); err != nil {
		return nil, err
	}
	result.Rows = make([]matrix.Row, len(cells))
	for i, repeats := range cells {
		result.Rows[i] = matrix.Row{Identity: repeats[0].id, Outcome: merge(repeats)}
		result.warnOfGuess(repeats)
	}
	servers := group.By(runs, func(r *run) [2]string { return [2]string{r.origin, r.software} })
	for _, same := range servers {
		if r := same[0]; r.origin != "" {
			result.Servers = append(result.Servers, matrix.ServerInfo{Origin: r.origin, Software: r.software})
		}
	}
	if result.unlisted > 0 {
		result.Warnings = append(result.Warnings, "And "+human.Plural(result.unlisted, "more warning")+".")
	}
	return result, nil
}

// readFile returns a file's runs, of which there may be room for only so many.
func (result *Result) readFile(file File, room int) (runs []*run, err error) {
	if !utf8.Valid(file.Data) {
		// Decoding can triple the size, and makes several copies.
		if err := checkMemory(file.Name+", which is not UTF-8", 12*int64(len(file.Data))); err != nil {
			return nil, err
		}
	}
	text, err := textfile.Decode(file.Data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	const maxQuoted = 10
	var problems []string
	leaveOut := func(p *runOutput, format string, args ...any) {
		problem := fmt.Sprintf("%s:%d: %s.", file.Name, p.line, fmt.Sprintf(format, args...))
		if result.warn("%s", problem); len(problems) < maxQuoted {
			problems = append(problems, problem)
		}
	}
	passed, named := passedLines(text), map[string]bool{}
	scan(text, func(p *runOutput) {
		switch p.passed = passed; {
		case len(runs) > room || named[p.foreign]:
		case p.foreign != "":
			named[p.foreign] = true
			leaveOut(p, "the output of %s is left out: import reads only ab, wrk, wrk2 and hey", p.foreign)
		default:
			if r, err := p.interpret(); err != nil {
				leaveOut(p, "this run of %s is left out: %v", p.tool, err)
			} else {
				runs = append(runs, r)
			}
		}
	})
	switch {
	case len(runs) > room:
		return nil, fmt.Errorf("%s: there are over %s: import them in parts", file.Name, human.Plural(maxRuns, "run"))
	case len(runs) > 0:
		return runs, nil
	case len(problems) > 0:
		return nil, fmt.Errorf("%s has no run that can be read:\n  %s", file.Name, strings.Join(problems, "\n  "))
	case strings.TrimSpace(text) == "":
		return nil, errors.New(file.Name + " is empty")
	}
	return nil, errors.New(file.Name + " holds no output of ab, wrk or hey. Save the summary that they print: their CSV and gnuplot files lack the counts")
}

// checkMemory refuses work that would exceed Go's memory limit, which the command derives from "ulimit -v".
func checkMemory(what string, need int64) error {
	if limit := debug.SetMemoryLimit(-1); need > limit {
		return fmt.Errorf(`"ulimit -v" or GOMEMLIMIT leaves %s of memory, too little for %s: raise that limit, or import in parts`, human.Bytes(limit), what)
	}
	return nil
}

// warnOfGuess says so if runs are repeats of one cell without the files showing that they are alike.
func (result *Result) warnOfGuess(repeats []*run) {
	first := repeats[0]
	switch {
	case len(repeats) == 1:
	case slices.ContainsFunc(repeats, func(r *run) bool {
		return r.origin != "" && first.origin != "" && r.origin != first.origin || r.path != first.path
	}):
		result.warn("--target makes runs at different addresses repeats of %s.", first.id.Target)
	case first.path == unknownTarget || first.id.Concurrency == 0:
		result.warn("%s of %s are taken as repeats, though their path or concurrency is not known. Put each command line above its output.",
			human.Plural(len(repeats), "run"), first.id.Matrix)
	}
}

// TargetName returns the name of the target for a path, with any query.
func TargetName(path string) string {
	path, _, _ = strings.Cut(path, "#")
	return strings.ReplaceAll(human.OneLine(strings.TrimSpace(path)), " ", "%20")
}

func (result *Result) identify(runs []*run, options Options) {
	unused := maps.Clone(options.Targets)
	for _, r := range runs {
		delete(unused, cmp.Or(r.path, unknownTarget))
	}
	// A single --target that matches no run is meant for the runs without a path.
	defaultPath := unknownTarget
	if paths := slices.Collect(maps.Keys(unused)); len(paths) == 1 && options.Targets[unknownTarget] == "" {
		defaultPath = paths[0]
	}
	lacking := 0
	for _, r := range runs {
		r.path = cmp.Or(r.path, defaultPath)
		delete(unused, r.path)
		r.id.Matrix, r.id.Target = cmp.Or(options.Matrix, r.id.Matrix), cmp.Or(options.Targets[r.path], r.path)
		if !r.statesConcurrency {
			lacking++
			r.id.Concurrency = cmp.Or(options.Concurrency, r.id.Concurrency)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(unused)) {
		result.warn("No run has the path %s, so its --target has no effect.", path)
	}
	if options.Concurrency > 0 && lacking == 0 {
		result.warn("Each run states its own concurrency, so --concurrency has no effect.")
	}
}

// separateServers gives each address a target of its own, so that two servers are not averaged.
func (result *Result) separateServers(runs []*run, options Options) {
	first, shared := map[string]string{}, map[string]bool{}
	for _, r := range runs {
		if r.origin == "" || options.Targets[r.path] != "" {
			continue
		}
		key := r.id.Key()
		if first[key] = cmp.Or(first[key], r.origin); first[key] != r.origin {
			shared[r.path] = true
		}
	}
	for _, r := range runs {
		if shared[r.path] {
			r.id.Target = r.origin + r.path
		}
	}
	for _, path := range slices.Sorted(maps.Keys(shared)) {
		result.warn("%s was measured at several addresses, so each is a target of its own. --target %[1]s=NAME makes them repeats of one.", path)
	}
}

func (result *Result) warn(format string, args ...any) {
	if len(result.Warnings) == maxWarnings {
		result.unlisted++
		return
	}
	result.Warnings = append(result.Warnings, fmt.Sprintf(format, args...))
}
