package exec

import (
	"path/filepath"

	"benchmatrix/internal/human"
	"benchmatrix/internal/store"
)

// pruneBeside applies Options.Keep to the folder that holds a run. A failure does not fail the run.
func pruneBeside(dir string, options Options) {
	spared := []string{dir}
	for _, run := range options.Baseline.Runs {
		spared = append(spared, folderOf(run.Path))
	}
	for _, err := range store.Prune(filepath.Join(dir, ".."), options.Keep, spared) {
		if options.Warn != nil {
			options.Warn(human.OneLine("An old run was not pruned: " + err.Error() + "."))
		}
	}
}
