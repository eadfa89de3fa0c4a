package measure

import (
	"slices"

	"benchmatrix/matrix"
)

// warnings has the first of each topic.
func (r Rounds) warnings() []matrix.Warning {
	var warnings []matrix.Warning
	for _, m := range r.InOrder() {
		for _, f := range m.Findings {
			if f.IsWarning() && !slices.ContainsFunc(warnings, func(w matrix.Warning) bool { return w.Topic == string(f.Topic) }) {
				warnings = append(warnings, matrix.Warning{Topic: string(f.Topic), Text: f.Note})
			}
		}
	}
	return warnings
}
