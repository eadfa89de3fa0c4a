//go:build linux

package main

import (
	"fmt"
	"slices"
)

// trial is one client's run. It stands in for a test toward the test bed: a
// failure ends the trial, and whatever it started ends with it.
type trial struct{ cleanups []func() }

type trialFailure struct{ error }

func (*trial) Helper()                            {}
func (t *trial) Cleanup(cleanup func())           { t.cleanups = append(t.cleanups, cleanup) }
func (*trial) Fatalf(format string, args ...any)  { panic(trialFailure{fmt.Errorf(format, args...)}) }
func (t *trial) Skipf(format string, args ...any) { t.Fatalf(format, args...) }

// runTrial returns what measure found, or why it failed.
func runTrial(measure func(*trial) figures) (measured figures, err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case trialFailure:
			measured, err = nil, failure.error
		default:
			panic(failure)
		}
	}()
	t := &trial{}
	defer func() {
		for _, cleanup := range slices.Backward(t.cleanups) {
			cleanup()
		}
	}()
	return measure(t), nil
}
