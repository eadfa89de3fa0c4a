//go:build linux

// Bench measures what benchmatrix costs beside other load generators, and
// prints the tables of docs/performance.md. Run it with make bench.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	only, clients, binary, matrixFile string
	rounds, matrixRounds, seconds     int
	tries                             int
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == workServerCommand {
		fmt.Fprintln(os.Stderr, "bench:", runWorkServer(os.Args[2:]))
		os.Exit(1)
	}
	var o options
	flag.StringVar(&o.only, "only", "*", "`scenarios` to run, with commas and wildcards: "+strings.Join(scenarioNames(), ", "))
	flag.StringVar(&o.clients, "clients", "*", "`clients` to run, with commas: "+strings.Join(clientNames(), ", "))
	flag.StringVar(&o.binary, "binary", "bin/benchmatrix", "the benchmatrix to measure; peers are also looked for beside it")
	flag.StringVar(&o.matrixFile, "matrix-file", "examples/full.hcl", "the file of the matrix scenario")
	flag.IntVar(&o.rounds, "rounds", 5, "rounds, each of which runs every client once")
	flag.IntVar(&o.matrixRounds, "matrix-rounds", 1, "rounds of the scenarios matrix and unchanged, which take minutes each")
	flag.IntVar(&o.seconds, "seconds", 3, "length of one client's run")
	flag.IntVar(&o.tries, "tries", 20, "tries of each row of the scenario against; one try of all rows takes 2 to 5 minutes")
	flag.Parse()
	if flag.NArg() > 0 || min(o.rounds, o.matrixRounds, o.seconds, o.tries) < 1 {
		fmt.Fprintln(os.Stderr, "bench takes only flags, and rounds, seconds and tries must be at least 1")
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o, os.Stdout, os.Stderr)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, o options, stdout, stderr io.Writer) error {
	chosen, err := choose(scenarioNames(), o.only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	h, err := newHarness(ctx, o)
	if err != nil {
		return err
	}
	var results []result
	for _, s := range scenarios() {
		if slices.Contains(chosen, s.name) && ctx.Err() == nil {
			results = append(results, h.runScenario(s, stderr))
		}
	}
	var text string
	if len(results) > 0 {
		text = h.method() + render(results) + "\n"
	}
	comparisons, failed := h.runAgainst(chosen, stderr)
	if _, err := fmt.Fprintln(stdout, strings.TrimSpace(text+comparisons)); err != nil {
		return err
	}
	if failed || slices.ContainsFunc(results, func(r result) bool { return r.subjectFailed }) {
		return errors.New("benchmatrix had a run with errors; see the notes")
	}
	return context.Cause(ctx)
}

// choose returns the names that match any of the comma-separated patterns.
func choose(names []string, patterns string) ([]string, error) {
	var chosen []string
	for pattern := range strings.SplitSeq(patterns, ",") {
		before := len(chosen)
		for _, name := range names {
			if match, _ := path.Match(strings.TrimSpace(pattern), name); match {
				chosen = append(chosen, name)
			}
		}
		if len(chosen) == before {
			return nil, fmt.Errorf("%q is none of %s", pattern, strings.Join(names, ", "))
		}
	}
	return chosen, nil
}

// runScenario interleaves the clients, and starts each round with another one,
// so that the machine's drift falls on all alike.
func (h *harness) runScenario(s scenario, progress io.Writer) result {
	out := result{scenario: s, rounds: map[string][]figures{}}
	if s.needs != "" && !installed(s.needs) {
		out.notes = append(out.notes, s.needs+" is not installed")
		return out
	}
	compared := slices.DeleteFunc(slices.Clone(h.clients), func(c client) bool {
		return s.clients != nil && !slices.Contains(s.clients, c.name)
	})
	rounds := h.rounds
	if s.long {
		rounds = h.matrixRounds
	}
	for round := range rounds {
		for i := range compared {
			c, started := compared[(i+round)%len(compared)], time.Now()
			measured, err := runTrial(func(t *trial) figures { return s.measure(t, h, c) })
			if h.ctx.Err() != nil {
				return out
			}
			out.rounds[c.name] = append(out.rounds[c.name], measured)
			reported := measured.text(s.metrics)
			if err != nil {
				reported = err.Error()
				out.notes = append(out.notes, fmt.Sprintf("round %d of %s is left out: %v", round+1, c.name, err))
				out.subjectFailed = out.subjectFailed || c.name == subject
			}
			fmt.Fprintf(progress, "%s %d/%d %s (%.0f s): %s\n", s.name, round+1, rounds, c.name, time.Since(started).Seconds(), reported)
		}
	}
	return out
}
