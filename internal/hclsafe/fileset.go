package hclsafe

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
)

type filesetKey struct{ dir, pattern string }

func (e *Evaluator) filesetFunc() function.Function {
	return function.New(&function.Spec{
		Params: []function.Parameter{{Name: "path", Type: cty.String}, {Name: "pattern", Type: cty.String}},
		Type:   function.StaticReturnType(cty.Set(cty.String)),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) {
			return e.fileset(filesetKey{e.Path(Bytes(args[0].AsString())), filepath.Clean(Bytes(args[1].AsString()))})
		},
	})
}

func (e *Evaluator) fileset(key filesetKey) (cty.Value, error) {
	if set, ok := e.filesets[key]; ok {
		return set, nil
	}
	names, err := e.glob(key)
	if err != nil {
		return cty.NilVal, err
	}
	e.hashes[filepath.Join(key.dir, key.pattern)] = sha256.Sum256(fmt.Appendf(nil, "%q", names))
	set := cty.SetValEmpty(cty.String)
	if len(names) > 0 {
		elements := make([]cty.Value, len(names))
		for i, name := range names {
			elements[i] = exactValue(name)
			e.kept += elementSize + len(name)
		}
		set = cty.SetVal(elements)
	}
	e.filesets[key] = set
	return set, nil
}

// glob returns the regular files that match, and the links to such files, in order.
func (e *Evaluator) glob(key filesetKey) (names []string, _ error) {
	if !doublestar.ValidatePattern(key.pattern) || filepath.IsAbs(key.pattern) {
		return nil, errors.New(`the pattern must be a relative path, such as "*.conf", in which each [ and { is closed`)
	}
	base, pattern := doublestar.SplitPattern(key.pattern)
	dir := e.Locate(filepath.Join(key.dir, base))
	err := doublestar.GlobWalk(timedFS{os.DirFS(dir), e}, pattern, func(name string, _ fs.DirEntry) error {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && !e.Unlisted(path) {
			names = append(names, filepath.Join(base, name))
		}
		if len(names)*elementSize > maxValueSize {
			return errMemory
		}
		return nil
	}, doublestar.WithFailOnIOErrors())
	if err != nil {
		return nil, fmt.Errorf("cannot list %s: %w", key.dir, err)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// timedFS ends a walk when the evaluation's time is up.
type timedFS struct {
	fs.FS
	evaluator *Evaluator
}

func (t timedFS) Stat(name string) (fs.FileInfo, error) { return fs.Stat(t.FS, name) }

func (t timedFS) ReadDir(name string) ([]fs.DirEntry, error) {
	if t.evaluator.ctx.Err() != nil {
		return nil, errTime
	}
	return fs.ReadDir(t.FS, name)
}
