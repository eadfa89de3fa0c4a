package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"

	"benchmatrix/internal/human"
)

// ErrLocked is the cause of refusing to run beside another run.
var ErrLocked = errors.New("another run is under way")

// holderMark starts the text of a lock file. A file with other text is never written to.
const holderMark = "benchmatrix: "

// Lock keeps other runs out. The kernel releases it when its process ends.
type Lock struct {
	held []*flock.Flock
	// own is the lock file in /tmp, if it is held.
	own string
}

// Acquire locks a matrix file, and the path that the user named, if any.
func Acquire(matrixFile, named string) (*Lock, error) {
	real, err := filepath.Abs(matrixFile)
	if err != nil {
		return nil, err
	}
	if resolved, err := filepath.EvalSymlinks(real); err == nil {
		real = resolved
	}
	host, _ := os.Hostname()
	holder := fmt.Sprintf("process %d of user %d on %s has run %s since %s",
		os.Getpid(), os.Getuid(), host, real, time.Now().UTC().Format("2006-01-02 15:04:05 UTC"))

	// The lock in /tmp outlasts an editor that replaces the matrix file. TMPDIR is
	// not asked, as cron's differs from a terminal's. The lock on the file itself
	// reaches services that have a /tmp of their own.
	lock := &Lock{}
	byName := fmt.Sprintf("/tmp/benchmatrix-%.8x.lock", sha256.Sum256([]byte(real)))
	if err := lock.take(byName, syscall.O_NOFOLLOW, holder); errors.Is(err, ErrLocked) {
		return nil, err
	} else if err == nil {
		lock.own = byName
	}
	if err := lock.take(real, 0, ""); errors.Is(err, ErrLocked) {
		lock.Release()
		return nil, err
	}
	if named != "" && !sameFile(named, real) {
		if err := lock.take(named, 0, holder); err != nil {
			lock.Release()
			return nil, err
		}
	}
	return lock, nil
}

// take locks path. With a holder it creates the file if need be, and signs it.
func (l *Lock) take(path string, flags int, holder string) error {
	flags |= syscall.O_NONBLOCK
	file, locked, err := tryLock(path, flags, holder != "")
	if err != nil {
		return fmt.Errorf("taking the lock: %w", err)
	}
	text := readHolder(path)
	if !locked {
		if who, signed := strings.CutPrefix(text, holderMark); signed {
			return fmt.Errorf("%w: %s", ErrLocked, human.OneLine(strings.TrimSpace(who)))
		}
		return fmt.Errorf("%w: it holds the lock on %s", ErrLocked, path)
	}
	l.held = append(l.held, file)
	if holder != "" && (text == "" || strings.HasPrefix(text, holderMark)) {
		// Only the message to a second run depends on this.
		if out, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC|flags, 0); err == nil {
			_, _ = fmt.Fprintln(out, holderMark+holder)
			_ = out.Close()
		}
	}
	return nil
}

// tryLock starts over if the last holder removed the file just as it was opened.
func tryLock(path string, flags int, create bool) (file *flock.Flock, locked bool, err error) {
	const tries = 10
	for try := 1; ; try++ {
		// Another user's file in /tmp can be opened, but not with O_CREATE.
		mode := os.O_RDONLY
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) && create {
			mode |= os.O_CREATE
		}
		file = flock.New(path, flock.SetFlag(flags|mode), flock.SetPermissions(0o644))
		locked, err = file.TryLock()
		removed := errors.Is(err, fs.ErrNotExist)
		if locked {
			opened, openedErr := file.Stat()
			named, namedErr := os.Stat(path)
			removed = openedErr == nil && (namedErr != nil || !os.SameFile(opened, named))
		}
		if !removed || !create || try == tries {
			return file, locked, err
		}
		_ = file.Close()
	}
}

// Release lets the next run in. It wipes its name, which would else be blamed
// for the next holder who may not write to the file.
func (l *Lock) Release() {
	for _, file := range l.held {
		if strings.HasPrefix(readHolder(file.Path()), fmt.Sprintf("%sprocess %d ", holderMark, os.Getpid())) {
			_ = os.Truncate(file.Path(), 0)
		}
		if file.Path() == l.own {
			_ = os.Remove(l.own) // Another user's file stays, and does no harm.
		}
		_ = file.Close()
	}
	l.held = nil
}

// readHolder returns the start of a lock file, or "?" if that cannot be read.
func readHolder(path string) string {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "?"
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return "?"
	}
	text, err := io.ReadAll(io.LimitReader(file, 1024))
	if err != nil {
		return "?"
	}
	return string(text)
}

func sameFile(a, b string) bool {
	first, errFirst := os.Stat(a)
	second, errSecond := os.Stat(b)
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}
