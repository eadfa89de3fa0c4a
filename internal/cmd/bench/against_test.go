//go:build linux

package main

import (
	"math"
	"slices"
	"testing"
	"time"

	"benchmatrix/internal/testbed"
)

func TestStepsAllowForTheOverhead(t *testing.T) {
	// A fifth of the old time is overhead, so half the rate takes 9/4 of the steps.
	if got := stepsFor(-50, 0.2); got != oldSteps*9/4 {
		t.Errorf("got %d", got)
	}
}

func TestDeferredWorkIsBoundedAndNeverLost(t *testing.T) {
	plain, deferring := workServer{steps: 7}, workServer{steps: 7, defers: true}
	for range 2 * maxDeferred {
		plain.request()
		deferring.request()
	}
	if deferring.deferred != maxDeferred || deferring.state == plain.state {
		t.Fatalf("the work of %d requests waits", deferring.deferred)
	}
	for deferring.deferred > 0 {
		deferring.catchUp()
	}
	if deferring.state != plain.state {
		t.Error("the two servers took different numbers of steps")
	}
}

func TestSummaryOfAnswers(t *testing.T) {
	var answers []answer
	for i, row := range []string{"worse,-14,-12", "worse,-12,-8", "unsure,,3"} {
		a, err := parseAnswer("matrix,metric,verdict,low_pct,high_pct\nm,p50_ms,same,0,0\nm,rps," + row + "\n")
		testbed.Must(t, err)
		a.took = time.Duration(i+1) * 10 * time.Second
		answers = append(answers, a)
	}
	want := []string{"More work", "2 worse, 1 unsure", "-13%", "30 s", "2.0%", "open", "20 s", "30 s", "2 of 3"}
	if got := knownChanges[0].summary(answers); !slices.Equal(got, want) || !math.IsInf(answers[2].lowPct, -1) {
		t.Errorf("got %q", got)
	}
}
