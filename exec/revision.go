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

// maxGitBytes is the limit for a file in git, which passes through memory.
const maxGitBytes = 100_000_000

// revisionAndPath splits at the first colon outside braces, as git does: "HEAD@{10:30}:results.csv".
var revisionAndPath = regexp.MustCompile(`^((?:[^:{\x00\n]|\{[^}\x00\n]*\})*):([^\x00\n]*)$`)

// splitRevision takes a path for REV:PATH only if no file has that name.
func splitRevision(name string) (revision, path string, ok bool) {
	parts := revisionAndPath.FindStringSubmatch(name)
	if _, err := os.Lstat(name); parts == nil || err == nil || os.IsPermission(err) {
		return "", "", false
	}
	return parts[1], parts[2], true
}

// readResult reads a run folder or a table, from the disk or as REV:PATH from git.
func readResult(reader store.Reader, name string) (*matrix.Result, error) {
	if _, _, inGit := splitRevision(name); !inGit {
		return reader.Read(name)
	}
	dir, err := os.MkdirTemp("", "benchmatrix-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	local := filepath.Join(dir, "result")
	if err := copyFromGit(context.Background(), name, local, reader); err != nil {
		return nil, fmt.Errorf("%s is no file, and cannot be read from git: %w", human.OneLine(name), err)
	}
	// The copy's path would mean nothing to the user.
	named := strings.NewReplacer(local, human.OneLine(name)).Replace
	if warn := reader.Warn; warn != nil {
		reader.Warn = func(text string) { warn(named(text)) }
	}
	result, err := reader.Read(local)
	if err != nil {
		return nil, errors.New(named(err.Error()))
	}
	result.Path = name
	return result, nil
}

// stablePath returns a name for a result that stays right when a link or a branch moves on.
func stablePath(name string) string {
	revision, path, inGit := splitRevision(name)
	if !inGit {
		return store.RealPath(name)
	}
	if commit, _ := (git{}).commit(context.Background(), revision); commit != "" { // The index has none.
		return commit + ":" + path
	}
	return name
}

// gitObject is a file or a folder in git. Its kind is empty if there is none.
type gitObject struct {
	id, kind string
	size     int64
}

// object follows links within the revision, such as "latest". As input, a name is never taken for an option.
func (g git) object(ctx context.Context, name string) (gitObject, error) {
	g.input = name + "\n"
	out, err := g.run(ctx, "cat-file", "--batch-check=found %(objectname) %(objecttype) %(objectsize)", "--follow-symlinks")
	var o gitObject
	if n, _ := fmt.Sscanf(out, "found %s %s %d", &o.id, &o.kind, &o.size); n < 3 || out == name+" missing" {
		return gitObject{}, err
	}
	return o, err
}

func (g git) saveBlob(ctx context.Context, blob gitObject, path string) error {
	if blob.size > maxGitBytes {
		return fmt.Errorf("a file of it has %s, and the limit is %s: check it out", human.Bytes(blob.size), human.Bytes(maxGitBytes))
	}
	// A batch puts a line end of its own after the content, so that run trims none of the file's.
	g.input = blob.id + "\n"
	out, err := g.run(ctx, "cat-file", "--batch")
	if err != nil {
		return err
	}
	_, content, _ := strings.Cut(out, "\n")
	return os.WriteFile(path, []byte(content), 0o600)
}

// copyFromGit copies a table, or those files of a run folder that the reader needs.
func copyFromGit(ctx context.Context, name, to string, reader store.Reader) error {
	var g git
	found, err := g.object(ctx, name)
	switch {
	case err != nil:
		return err
	case found.kind == "blob":
		return g.saveBlob(ctx, found, to)
	case found.kind != "tree":
		return g.whyMissing(ctx, name)
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	for _, file := range []string{store.RunFile, store.CSVFile, store.JournalFile} {
		if file == store.JournalFile && !reader.NeedsJournal(to) {
			break
		}
		part, err := g.object(ctx, found.id+":"+file)
		if err == nil && part.kind == "blob" {
			err = g.saveBlob(ctx, part, filepath.Join(to, file))
		}
		if err != nil {
			return err
		}
	}
	if !store.IsRun(to) {
		return fmt.Errorf("that folder has neither %s nor %s: name one run or table", store.CSVFile, store.RunFile)
	}
	return nil
}

func (g git) whyMissing(ctx context.Context, name string) error {
	revision, path, _ := splitRevision(name)
	place := "the index"
	if revision != "" {
		if found, err := g.object(ctx, revision); err != nil {
			return err
		} else if found.kind == "" {
			return fmt.Errorf("there is no revision %q", revision)
		}
		place = human.OneLine(revision)
	}
	if found, _ := g.object(ctx, revision+":./"+path); found.kind != "" { // It only serves a suggestion.
		return fmt.Errorf("a path starts at the top of the repository. Did you mean %q?", revision+":./"+path)
	}
	return fmt.Errorf("%s has no file or folder %q", place, path)
}
