package exec

import (
	"maps"
	"slices"
	"strings"

	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// describeAsRelease1 describes a plan as release 1 did, so that its unfinished runs
// resume. It hid the value of every header, also of a harmless one such as Host.
func describeAsRelease1(plan *matrix.Plan) *store.Plan {
	values := map[string]bool{}
	for _, c := range cellsOf(plan.Matrices...) {
		for _, header := range c.Target.Headers {
			if len(header.Value) >= 4 && plan.Redact(header.Value) == header.Value {
				values[header.Value] = true
			}
		}
	}
	var pairs []string
	for _, value := range slices.SortedFunc(maps.Keys(values), func(a, b string) int { return len(b) - len(a) }) {
		pairs = append(pairs, value, "(sensitive)")
	}
	harmless := strings.NewReplacer(pairs...)
	hide := func(text string) string { return harmless.Replace(plan.Redact(text)) }
	stored, _ := describer{hide, hide}.plan(plan)
	return &stored
}
