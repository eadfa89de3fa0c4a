package exec

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/store"
)

// The limits on what is copied from the working tree. The rest is linked.
const (
	maxCopiedBytes = 200_000_000
	maxCopiedFiles = 20_000
)

// oldTree is a temporary folder with the files of a revision, and with what a command
// needs beside them from the working tree. Names are paths within either.
type oldTree struct {
	workTree, copy string
	// temp holds copy and git's index.
	temp string

	// changed names the tracked files that differ.
	changed []string
	// borrowed holds the files and folders that came from the working tree.
	borrowed map[string]bool
	// differing holds the files and folders that git would show as changed or untracked.
	differing map[string]bool
	// loose names the new files that git neither tracks nor ignores, and shared the
	// tracked ones that differ from the revision, but are borrowed.
	loose, shared []string
	// linked names what was past the limits.
	linked []string
	bytes  int64
	files  int
}

// export fills the folder. It changes nothing in the repository.
func (t *oldTree) export(ctx context.Context, workTree, commit string) error {
	t.workTree, t.borrowed = workTree, map[string]bool{}
	if err := t.makeFolder(); err != nil {
		return err
	}
	aside := git{dir: workTree, index: filepath.Join(t.temp, "index")}
	if _, err := aside.run(ctx, "read-tree", commit); err != nil {
		return err
	}
	if _, err := aside.run(ctx, "checkout-index", "--all", "--prefix="+t.copy+"/"); err != nil {
		return err
	}
	g := git{dir: workTree}
	// This also lists files that were only touched, as it may not refresh the index.
	changed, err := g.paths(ctx, "diff-index", "-z", "--name-only", "--ignore-submodules=dirty", commit, "--")
	if err != nil {
		return err
	}
	changed = slices.DeleteFunc(changed, t.isSame)
	others, err := g.paths(ctx, "ls-files", "-z", "--others", "--exclude-standard", "--directory")
	if err != nil {
		return err
	}
	t.differing = setOf(slices.Concat(changed, others))
	if err := filepath.WalkDir(t.copy, t.adjust); err != nil {
		return err
	}
	if err := t.copyIn(ctx, t.lacking(".", setOf(changed), setOf(others))); err != nil {
		return err
	}
	for _, name := range changed {
		if top := t.borrowedAs(name); top == "" {
			t.changed = append(t.changed, name)
		} else if !slices.Contains(t.shared, top) {
			t.shared = append(t.shared, top)
		}
	}
	return nil
}

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}

func (t *oldTree) makeFolder() (err error) {
	if t.temp, err = os.MkdirTemp(store.RealPath(os.TempDir()), "benchmatrix-old-"); err != nil {
		return err
	}
	// Under root a server's workers are another user. They may pass, but only by a name that no listing shows.
	if t.copy, err = os.MkdirTemp(t.temp, "tree-"); err == nil && os.Geteuid() == 0 {
		err = os.Chmod(t.temp, 0o711)
	}
	return err
}

func (t *oldTree) remove() {
	if t.temp == "" || os.RemoveAll(t.temp) == nil {
		return
	}
	// A build may have left folders that are read-only.
	_ = filepath.WalkDir(t.temp, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(t.temp) // What is left lies among temporary files.
}

func (t *oldTree) paths(name string) (inWorkTree, inCopy string) {
	return filepath.Join(t.workTree, name), filepath.Join(t.copy, name)
}

func (t *oldTree) isSame(name string) bool {
	now, then := t.paths(name)
	content := fingerprint(now)
	return content != "" && content == fingerprint(then)
}

// fingerprint stands for what git keeps of a file or a link. It is "" for anything else.
func fingerprint(path string) string {
	if target, err := os.Readlink(path); err == nil {
		return "link " + target
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return ""
	}
	return fmt.Sprintf("%o %x", info.Mode()&0o100, hash.Sum(nil))
}

// adjust makes what git has written usable where it is: readable whatever
// the umask, unless it is private in the working tree, and with links that hold.
func (t *oldTree) adjust(path string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	name, _ := filepath.Rel(t.copy, path) // Both are absolute.
	info, err := entry.Info()
	switch {
	case err != nil:
		return err
	case entry.IsDir():
		return os.Chmod(path, 0o755)
	case !entry.Type().IsRegular():
		target, err := os.Readlink(path)
		return cmp.Or(err, os.Remove(path), t.link(name, target))
	}
	mode := fs.FileMode(0o644)
	if info.Mode()&0o100 != 0 {
		mode = 0o755
	}
	if now, err := os.Stat(filepath.Join(t.workTree, name)); err == nil && now.Mode()&0o004 == 0 {
		return setAccess(path, mode&(now.Mode()|0o700), now)
	}
	return os.Chmod(path, mode)
}

// link makes a link in the copy. It stays in the copy if its target is in the working tree.
func (t *oldTree) link(name, target string) error {
	from, to := t.paths(name)
	if !filepath.IsAbs(target) {
		if filepath.IsLocal(filepath.Join(filepath.Dir(name), target)) {
			return os.Symlink(target, to)
		}
		target = filepath.Join(filepath.Dir(from), target)
	}
	within, _ := filepath.Rel(t.workTree, filepath.Join(store.RealPath(filepath.Dir(target)), filepath.Base(target)))
	if filepath.IsLocal(within) {
		target, _ = filepath.Rel(filepath.Dir(name), within)
	}
	return os.Symlink(target, to)
}

// setAccess gives a file a mode, and under root the owner of another.
func setAccess(path string, mode fs.FileMode, model fs.FileInfo) error {
	if owner, ok := model.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 {
		_ = os.Chown(path, int(owner.Uid), int(owner.Gid)) // Root in a container may lack that user.
	}
	return os.Chmod(path, mode.Perm())
}

// lacking lists what to borrow from a folder that both have. A new file that is
// not ignored is left out, because it may be the change.
func (t *oldTree) lacking(dir string, changed, others map[string]bool) (names []string) {
	for _, entry := range t.entries(dir) {
		name := filepath.Join(dir, entry.Name())
		_, path := t.paths(name)
		then, err := os.Lstat(path)
		switch {
		// Only a submodule is an empty folder to git, and only an empty folder can be removed.
		case err == nil && then.IsDir() && entry.IsDir() && os.Remove(path) != nil:
			names = append(names, t.lacking(name, changed, others)...)
		case err == nil && (!then.IsDir() || !entry.IsDir()):
		case entry.IsDir() || !changed[name] && !others[name] && !others[dir]:
			names, t.borrowed[name] = append(names, name), true
		case !changed[name]:
			t.loose = append(t.loose, name)
		}
	}
	return names
}

// entries lists a folder of the working tree, without git's own files, run folders and the copy itself.
func (t *oldTree) entries(dir string) []fs.DirEntry {
	dir = filepath.Join(t.workTree, dir)
	entries, _ := os.ReadDir(dir) // What we may not list, a command of ours may not either.
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		path := filepath.Join(dir, entry.Name())
		return entry.Name() == ".git" || path == t.temp ||
			entry.IsDir() && store.IsRun(filepath.Join(path, store.JournalFile)) && store.IsRun(path)
	})
}

// copyIn goes level by level, so that a huge folder does not use up the limits ahead of a program beside it.
func (t *oldTree) copyIn(ctx context.Context, queue []string) error {
	for ; len(queue) > 0 && ctx.Err() == nil; queue = queue[1:] {
		name := queue[0]
		from, to := t.paths(name)
		info, err := os.Lstat(from)
		if err != nil {
			continue // It has gone meanwhile.
		}
		isLink := info.Mode()&fs.ModeSymlink != 0
		if t.files++; !isLink && (t.files > maxCopiedFiles || t.bytes+info.Size() > maxCopiedBytes) {
			t.linked, err = append(t.linked, name), os.Symlink(from, to)
		} else if t.bytes += info.Size(); info.IsDir() {
			err = cmp.Or(os.Mkdir(to, 0o700), setAccess(to, info.Mode()|0o700, info))
			for _, entry := range t.entries(name) {
				queue = append(queue, filepath.Join(name, entry.Name()))
			}
		} else {
			err = t.copyFile(name, info)
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// copyFile links to what cannot be copied, such as a socket.
func (t *oldTree) copyFile(name string, info fs.FileInfo) error {
	from, to := t.paths(name)
	if target, err := os.Readlink(from); err == nil {
		return t.link(name, target)
	} else if !info.Mode().IsRegular() {
		return os.Symlink(from, to)
	}
	source, err := os.Open(from)
	if err != nil {
		return os.Symlink(from, to)
	}
	defer source.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, source)
	// With its own time, a built file is older than the revision's sources, so make builds it anew.
	return cmp.Or(err, file.Close(), setAccess(to, info.Mode(), info), os.Chtimes(to, time.Time{}, info.ModTime()))
}

// borrow is matrix.OldSide.Borrow.
func (t *oldTree) borrow(name string) bool {
	from, to := t.paths(name)
	info, err := os.Lstat(from)
	if err != nil || info.IsDir() {
		return false
	}
	if _, err := os.Lstat(to); err == nil {
		return t.borrowedAs(name) != ""
	}
	// The root refuses a folder that is a link to somewhere else.
	root, err := os.OpenRoot(t.copy)
	if err != nil {
		return false
	}
	defer root.Close()
	t.borrowed[name] = root.MkdirAll(filepath.Dir(name), 0o755) == nil && t.copyFile(name, info) == nil
	return t.borrowed[name]
}

// isNew is matrix.OldSide.IsNew.
func (t *oldTree) isNew(name string) bool {
	if t.borrowedAs(name) == "" {
		return false
	}
	for ; name != "."; name = filepath.Dir(name) {
		if t.differing[name] {
			return true
		}
	}
	return false
}

// borrowedAs returns name or the folder with which it came from the working tree, or "".
func (t *oldTree) borrowedAs(name string) string {
	for ; name != "."; name = filepath.Dir(name) {
		if t.borrowed[name] {
			return name
		}
	}
	return ""
}

func (t *oldTree) warnings() (warnings []string) {
	add := func(format string, names []string) {
		const maxListed = 5
		if len(names) > maxListed+1 {
			names = append(names[:maxListed:maxListed], "and "+human.Count(len(names)-maxListed)+" more")
		}
		if len(names) > 0 {
			warnings = append(warnings, fmt.Sprintf(format, strings.Join(names, ", ")))
		}
	}
	add("Only the new side has these files, which git does not track: %s.", slices.DeleteFunc(t.loose, func(name string) bool { return t.borrowed[name] }))
	add("Both sides have these new folders or submodules as they are in the working tree: %s.", t.shared)
	add("The working tree has too much to copy that git does not track. The old side has links to the rest, so a command that writes there changes the working tree: %s.", t.linked)
	return warnings
}
