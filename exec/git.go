package exec

import (
	"context"
	"errors"
	"fmt"
	"os"
	osexec "os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/human"
)

var errNoGit = errors.New("git is not installed, or not in PATH")

// gitFolders are searched after PATH, which under cron is short or not set.
var gitFolders = []string{"/usr/local/bin", "/usr/bin", "/bin", "/opt/homebrew/bin"}

// git runs the user's git in the repository that a folder belongs to.
type git struct {
	dir string
	// index, if set, is used in place of the repository's own.
	index string
	input string
}

// run returns git's output. Its error holds what git said.
func (g git) run(ctx context.Context, args ...string) (string, error) {
	program, err := osexec.LookPath("git")
	for i := 0; err != nil && i < len(gitFolders); i++ {
		program, err = osexec.LookPath(filepath.Join(gitFolders[i], "git"))
	}
	if err != nil {
		return "", errNoGit
	}
	options := []string{"--no-optional-locks", "--literal-pathspecs"}
	// A git hook that runs benchmatrix sets these, for another folder.
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE"
	})
	// Without HOME, git misses the user's settings, such as safe.directory.
	if os.Getenv("HOME") == "" {
		if me, err := user.Current(); err == nil {
			env = append(env, "HOME="+me.HomeDir)
		}
	}
	if g.index != "" {
		env = append(env, "GIT_INDEX_FILE="+g.index)
		// These settings would leave files out, write into the repository, or run its hooks.
		for _, setting := range []string{"core.sparseCheckout=false", "core.splitIndex=false", "core.fsmonitor=", "core.hooksPath=" + os.DevNull} {
			options = append(options, "-c", setting)
		}
	}
	var said strings.Builder
	command := osexec.CommandContext(ctx, program, append(options, args...)...)
	command.Dir, command.Env, command.Stdin, command.Stderr, command.WaitDelay = g.dir, env, strings.NewReader(g.input), &said, time.Second
	out, err := command.Output()
	switch {
	case err == nil:
		return strings.TrimSuffix(string(out), "\n"), nil
	case ctx.Err() != nil:
		return "", ctx.Err()
	case said.Len() > 0:
		return "", fmt.Errorf("git %s: %s", args[0], human.Shorten(human.OneLine(strings.Join(strings.Fields(said.String()), " ")), 500))
	default:
		return "", fmt.Errorf("git %s: %w", args[0], err)
	}
}

// paths runs a command that lists paths, with -z among its arguments.
func (g git) paths(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.run(ctx, args...)
	var paths []string
	for path := range strings.FieldsFuncSeq(out, func(r rune) bool { return r == 0 }) {
		paths = append(paths, filepath.Clean(path))
	}
	return paths, err
}

// commit returns the full name of a revision's commit, or "" if there is none.
func (g git) commit(ctx context.Context, revision string) (string, error) {
	// As input, a revision is never taken for an option. The suffix comes
	// second, because ":/text" would take it for a part of the text.
	for _, suffix := range []string{"", "^{commit}"} {
		g.input = revision + suffix + "\n"
		var err error
		if revision, err = g.run(ctx, "cat-file", "--batch-check=%(objectname)"); err != nil || strings.Trim(revision, "0123456789abcdef") != "" {
			return "", err
		}
	}
	return revision, nil
}
