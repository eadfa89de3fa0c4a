package exec

import (
	"maps"
	"slices"
	"strings"

	"benchmatrix/matrix"
)

// hiddenText is what stands for hidden text in run.json, since release 1.
const hiddenText = "(sensitive)"

// redactAsRelease1 returns the function with which release 1 wrote run.json. It hid the
// value of every header, also of a harmless one such as Host.
func redactAsRelease1(plan *matrix.Plan) func(string) string {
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
		pairs = append(pairs, value, hiddenText)
	}
	harmless := strings.NewReplacer(pairs...)
	return func(text string) string { return harmless.Replace(plan.Redact(text)) }
}
