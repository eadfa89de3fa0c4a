package exec

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"benchmatrix/matrix"
)

// gitCommit returns the commit that the plan's repository is at, or "" if git cannot tell. It is marked
// if a tracked file differs, or if the plan reads an untracked one. Other untracked files, such as results, do not count.
func gitCommit(ctx context.Context, plan *matrix.Plan) string {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	g := git{dir: filepath.Dir(plan.File)}
	commit, err := g.run(ctx, "rev-parse", "--verify", "HEAD")
	if err != nil {
		return ""
	}
	if status, err := g.run(ctx, "status", "--porcelain", "--untracked-files=no"); err != nil || status != "" || g.readsUntracked(ctx, plan) {
		return commit + matrix.ModifiedSuffix
	}
	return commit
}

// readsUntracked reports whether the matrix file, or a file that it reads, is in the repository but neither tracked nor ignored.
func (g git) readsUntracked(ctx context.Context, plan *matrix.Plan) bool {
	// A folder with nothing tracked in it is listed as one path.
	untracked, _ := g.paths(ctx, "status", "--porcelain", "-z", "--untracked-files=normal")
	prefix, _ := g.run(ctx, "rev-parse", "--show-prefix")
	dir, _ := filepath.Abs(g.dir)
	files := []string{filepath.Join(dir, filepath.Base(plan.File))}
	for _, input := range plan.Inputs {
		files = append(files, input.File)
	}
	slices.Sort(untracked)
	return slices.ContainsFunc(files, func(file string) bool {
		path, err := filepath.Rel(dir, file)
		for path = filepath.Join(prefix, path); err == nil && filepath.IsLocal(path) && path != "."; path = filepath.Dir(path) {
			if _, found := slices.BinarySearch(untracked, "?? "+path); found {
				return true
			}
		}
		return false
	})
}
