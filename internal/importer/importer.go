// Package importer turns the saved output of ab, wrk, wrk2 and hey into rows.
package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"benchmatrix/internal/group"
	"benchmatrix/internal/human"
	"benchmatrix/internal/textfile"
	"benchmatrix/matrix"
)

// unknownTarget names the target of a run whose path was not saved.
const unknownTarget = "unknown"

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
}

// Import reads the files. It fails if one of them has no run that can be read.
func Import(files []File, options Options) (*Result, error) {
	result := &Result{}
	var runs []*run
	for _, file := range files {
		found, problems, err := readFile(file)
		if err != nil {
			return nil, err
		}
		runs, result.Warnings = append(runs, found...), append(result.Warnings, problems...)
	}
	result.Runs = len(runs)
	result.identify(runs, options)
	result.separateServers(runs, options)
	for _, repeats := range group.By(runs, func(r *run) string { return r.id.Key() }) {
		result.Rows = append(result.Rows, matrix.Row{Identity: repeats[0].id, Outcome: merge(repeats)})
	}
	for _, r := range runs {
		server := matrix.ServerInfo{Origin: r.origin, Software: r.software}
		if r.origin != "" && !slices.Contains(result.Servers, server) {
			result.Servers = append(result.Servers, server)
		}
	}
	return result, nil
}

func readFile(file File) (runs []*run, problems []string, err error) {
	text, err := textfile.Decode(file.Data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	for _, p := range scan(text) {
		if r, err := p.interpret(); err != nil {
			problems = append(problems, fmt.Sprintf("%s:%d: this run of %s is left out: %v.", file.Name, p.line, p.tool, err))
		} else {
			runs = append(runs, r)
		}
	}
	switch {
	case len(runs) > 0:
		return runs, problems, nil
	case len(problems) > 0:
		const maxListed = 10
		return nil, nil, fmt.Errorf("%s has no run that can be read:\n  %s", file.Name, strings.Join(problems[:min(len(problems), maxListed)], "\n  "))
	case strings.TrimSpace(text) == "":
		return nil, nil, errors.New(file.Name + " is empty")
	}
	return nil, nil, errors.New(file.Name + " holds no output of ab, wrk or hey. Save the summary that they print: their CSV and gnuplot files lack the counts")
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
	result.Warnings = append(result.Warnings, fmt.Sprintf(format, args...))
}
