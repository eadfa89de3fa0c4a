package exec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"benchmatrix/internal/human"
	"benchmatrix/internal/store"
	"benchmatrix/matrix"
)

// LoadAgainst is like matrix.Load, but compares the file as it stands with an old side. Each element
// of against is NAME=VALUE, the URL of another server, or a git revision, and together they make
// the old side. With none, the plan is that of matrix.Load.
//
// The files of a revision go into a temporary folder, which cleanup removes. Call it once the
// plan has run. It is never nil, and has nothing to do after an error.
func LoadAgainst(ctx context.Context, path string, options matrix.Options, against []string) (plan *matrix.Plan, cleanup func(), err error) {
	cleanup = func() {}
	old, err := parseAgainst(against)
	switch {
	case err != nil:
	case len(against) == 0:
		plan, err = matrix.Load(path, options)
	case old.Revision == "":
		plan, err = matrix.LoadSides(path, options, old)
	default:
		tree := &oldTree{}
		if plan, err = loadAgainstRevision(ctx, path, options, old, tree); err != nil {
			tree.remove()
		} else {
			cleanup = tree.remove
		}
	}
	return plan, cleanup, err
}

// assignment tells a variable, whose value may be a URL, from a revision or a URL with "=" in it.
var assignment = regexp.MustCompile(`^\s*[\pL_][\pL\pN_-]*\s*=`)

func parseAgainst(against []string) (old matrix.OldSide, _ error) {
	for _, text := range against {
		switch trimmed := strings.TrimSpace(text); {
		case trimmed == "":
			return old, errors.New("--against is empty. Give it a git revision, NAME=VALUE or a URL")
		case assignment.MatchString(text):
			old.Vars = append(old.Vars, text)
		case strings.Contains(text, "://"):
			if old.BaseURL != "" {
				return old, errors.New("--against names two URLs, and there is only one old side")
			}
			old.BaseURL = trimmed
		case old.Revision != "":
			return old, errors.New("--against names two git revisions, and there is only one old side. The new side is the working tree")
		default:
			old.Revision = human.OneLine(trimmed)
		}
	}
	return old, nil
}

func loadAgainstRevision(ctx context.Context, path string, options matrix.Options, old matrix.OldSide, tree *oldTree) (*matrix.Plan, error) {
	if _, err := os.Stat(path); err != nil {
		return matrix.Load(path, options) // That says best what is wrong.
	}
	var err error
	if old.WorkTree, old.Commit, err = findRevision(ctx, filepath.Dir(path), old.Revision); err != nil {
		// What was taken for a revision may be a URL with a password and no scheme.
		return nil, fmt.Errorf("--against %s: %w", new(matrix.Plan).RedactInput(old.Revision), err)
	}
	if err := tree.export(ctx, old.WorkTree, old.Commit); err != nil {
		return nil, fmt.Errorf("--against %s: cannot copy the revision's files: %w", old.Revision, err)
	}
	old.Copy, old.Changed, old.Borrow, old.IsNew = tree.copy, tree.changed, tree.borrow, tree.isNew
	plan, err := matrix.LoadSides(path, options, old)
	if err != nil {
		return nil, err
	}
	for _, warning := range tree.warnings() {
		plan.Against.Warnings = append(plan.Against.Warnings, human.OneLine(plan.RedactInput(warning)))
	}
	return plan, nil
}

func findRevision(ctx context.Context, dir, revision string) (workTree, commit string, err error) {
	const otherForms = "A URL starts with http:// or https://, and a variable is written NAME=VALUE"
	g := git{dir: dir}
	if workTree, err = g.run(ctx, "rev-parse", "--show-toplevel"); errors.Is(err, errNoGit) || ctx.Err() != nil {
		return "", "", fmt.Errorf("a revision needs git: %w", errors.Join(err, ctx.Err()))
	} else if err != nil {
		return "", "", fmt.Errorf("%s is in no git repository that git can use (%w). %s", store.RealPath(dir), err, otherForms)
	}
	if commit, err = g.commit(ctx, revision); err == nil && commit == "" {
		err = fmt.Errorf("the git repository %s has no such revision. %s", workTree, otherForms)
	}
	return store.RealPath(workTree), commit, err
}
