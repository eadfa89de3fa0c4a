package present

import (
	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// Worker describes a worker in one line.
func Worker(w matrix.WorkerInfo) string {
	text := w.Name + ": " + human.Plural(w.Cores, "core") + ", allows " + w.Allow
	if w.BusyWith != "" {
		text += "; busy with " + w.BusyWith
	}
	return text
}
