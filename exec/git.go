package exec

import (
	"context"
	osexec "os/exec"
	"path/filepath"
	"strings"
	"time"
)

// gitCommit returns the commit that the file's repository is at, marked if the
// file differs from it, or "" if git cannot tell.
func gitCommit(ctx context.Context, file string) string {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	git := func(args ...string) (string, error) {
		command := osexec.CommandContext(ctx, "git", append([]string{"--no-optional-locks", "--literal-pathspecs"}, args...)...)
		command.Dir, command.WaitDelay = filepath.Dir(file), time.Second
		out, err := command.Output()
		return strings.TrimSpace(string(out)), err
	}
	commit, err := git("rev-parse", "--verify", "HEAD")
	if err != nil {
		return ""
	}
	if status, err := git("status", "--porcelain", "--", filepath.Base(file)); err != nil || status != "" {
		return commit + "-dirty"
	}
	return commit
}
