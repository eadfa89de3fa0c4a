package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/tail"
)

// StartError says that a server ran, but exited or did not get ready.
type StartError struct {
	// TimedOut says that it was waited for in vain.
	TimedOut                 bool
	reason, output, log, dir string
}

func (e *StartError) Error() string {
	return e.reason + quoteOutput(e.output) + tail.Quote("The end of its error log", e.log)
}

// Brief is the error in one line. It quotes several, as the very last often says no more than "giving up".
// The folder goes by its name, so that one fault reads alike in each start.
func (e *StartError) Brief() string {
	if last := tail.LastLines(cmp.Or(e.output, e.log), 3); last != "" {
		return e.reason + ". Its last lines: " + strings.ReplaceAll(last, e.dir, "server.dir")
	}
	return e.reason
}

func (m *Managed) startError(reason string) *StartError {
	return &StartError{reason: reason, output: m.process.exit.Output, log: m.log(), dir: m.dir}
}

func (m *Managed) awaitReady(ctx context.Context) error {
	ready, timeout := m.listensAnywhere, m.Block.ReadyTimeout
	// Nothing says that such a backend listens at all: it may be a worker, or run in a container.
	mayNotListen := len(m.probes) == 0 && !m.options.IsReferredTo
	switch {
	case len(m.probes) > 0:
		ready = m.probes[0].ready
	case mayNotListen && m.PID() == 0:
		return nil // Its start command has said so.
	case mayNotListen:
		timeout = m.Block.ListenWait()
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var reason error
	for started := time.Now(); ; {
		asked := time.Now()
		err := ready(bounded)
		if reason == nil || bounded.Err() == nil {
			reason = err
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !m.Alive() && !m.process.exit.Failed:
			return m.startError("it exited with status 0. " + foregroundHint)
		case !m.Alive():
			return m.startError("it " + m.process.exit.Outcome)
		case err == nil:
			m.probes.awaitQUIC(ctx)
			return nil
		case bounded.Err() != nil && mayNotListen:
			m.Unconfirmed = true
			return nil
		case bounded.Err() != nil:
			log := m.log()
			m.process.close()
			return &StartError{TimedOut: true, reason: fmt.Sprintf("it was not ready within %s: %v", human.Duration(timeout), reason), output: m.process.exit.Output, log: log, dir: m.dir}
		}
		// The pause adds about a tenth to a start, and keeps the asking from slowing it down.
		time.Sleep(min(max(time.Since(started)/10, 2*time.Since(asked), 2*time.Millisecond), 200*time.Millisecond))
	}
}

// listensAnywhere returns nil if a socket in server.dir accepts a connection, or one of the command's processes listens.
func (m *Managed) listensAnywhere(ctx context.Context) error {
	for _, path := range m.sockets() {
		if (probe{network: "unix", address: path}).connect(ctx) == nil {
			return nil
		}
	}
	if m.PID() != 0 && anyListens(descendants(m.process.supervisor)) {
		return nil
	}
	return errors.New("it was not seen to listen, in server.dir or anywhere else")
}

// PrivateSocket returns the name of a socket in server.dir to which only root can connect, or "".
func (m *Managed) PrivateSocket() string {
	for _, path := range m.sockets() {
		var stat syscall.Stat_t
		if syscall.Stat(path, &stat) == nil && stat.Uid == 0 && stat.Gid == 0 && stat.Mode&0o002 == 0 {
			return filepath.Base(path)
		}
	}
	return ""
}

// sockets returns the paths of the sockets in server.dir.
func (m *Managed) sockets() (paths []string) {
	_ = filepath.WalkDir(m.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeSocket {
			paths = append(paths, path)
		}
		return nil // The server may be changing the folder.
	})
	return paths
}
