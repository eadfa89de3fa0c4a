package store

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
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
	// signed are the files that name this process as their holder.
	signed []string
}

// Acquire locks a matrix file, and the path that the user named, if any.
func Acquire(matrixFile, named string) (*Lock, error) {
	file := RealPath(matrixFile)
	host, _ := os.Hostname()
	holder := fmt.Sprintf("process %d of user %d on %s has run %s since %s",
		os.Getpid(), os.Getuid(), host, file, time.Now().UTC().Format("2006-01-02 15:04:05 UTC"))

	// The lock in /tmp outlasts an editor that replaces the matrix file. TMPDIR is
	// not asked, as cron's differs from a terminal's. The lock on the file itself
	// reaches services that have a /tmp of their own. Either is enough.
	lock := &Lock{}
	err := lock.take(fmt.Sprintf("/tmp/benchmatrix-%.8x.lock", sha256.Sum256([]byte(file))), syscall.O_NOFOLLOW, holder)
	if !errors.Is(err, ErrLocked) {
		err = lock.take(file, 0, "")
	}
	if !errors.Is(err, ErrLocked) {
		if err = nil; named != "" && RealPath(named) != file {
			err = lock.take(named, 0, holder)
		}
	}
	if err != nil {
		lock.Release()
		return nil, err
	}
	return lock, nil
}

// take locks path. With a holder it creates the file if need be, and writes the holder into it.
func (l *Lock) take(path string, flags int, holder string) error {
	// Another user's file in /tmp can be opened, but not with O_CREATE.
	info, err := os.Stat(path)
	if flags |= syscall.O_NONBLOCK; err != nil && holder != "" {
		flags |= os.O_CREATE
	}
	file := flock.New(path, flock.SetFlag(flags), flock.SetPermissions(0o644))
	locked, err := file.TryLock()
	if err != nil {
		return fmt.Errorf("taking the lock: %w", err)
	}
	text := []byte("not a lock file")
	if info == nil || info.Mode().IsRegular() && info.Size() < 8192 {
		text, err = os.ReadFile(path)
	}
	who, isSigned := strings.CutPrefix(string(text), holderMark)
	switch {
	case !locked && isSigned:
		return fmt.Errorf("%w: %s", ErrLocked, human.OneLine(strings.TrimSpace(who)))
	case !locked:
		return fmt.Errorf("%w: it holds the lock on %s", ErrLocked, path)
	}
	l.held = append(l.held, file)
	// Only the message to a second run depends on the writing.
	if holder != "" && err == nil && (isSigned || len(text) == 0) {
		if out, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC|flags, 0o644); err == nil {
			_, _ = fmt.Fprintln(out, holderMark+holder)
			_ = out.Close()
			l.signed = append(l.signed, path)
		}
	}
	return nil
}

// Release lets the next run in. It empties the files that name this process, since
// the next holder may be a user who cannot write its own name there. The files
// stay: removing one would let two runs lock different files of one name.
func (l *Lock) Release() {
	for _, path := range l.signed {
		_ = os.Truncate(path, 0)
	}
	for _, file := range l.held {
		_ = file.Close()
	}
	*l = Lock{}
}
