package server

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/matrix"
)

// stopTimeout is how long a service may go on listening after its stop command.
const stopTimeout = 10 * time.Second

// Managed is a server that a server block has started.
type Managed struct {
	// Block has server.dir filled in.
	Block  *matrix.Server
	probe  probe
	kept   *kept
	redact func(string) string
	// logStart is the size that the error log had before the start.
	logStart int64
}

// Start renders the block's files, starts the server and waits until it is
// ready. dial, a "HOST:PORT" or "unix:PATH", is where it will listen if the
// block has no ready URL. Whatever is quoted of its output goes through redact.
func Start(ctx context.Context, block *matrix.Server, workDir, dial string, redact func(string) string) (*Managed, error) {
	dir, err := os.MkdirTemp("", "benchmatrix-server-")
	if err != nil {
		return nil, err
	}
	m := &Managed{Block: block.In(dir), redact: redact}
	if err := m.start(ctx, dir, workDir, dial); err != nil {
		if m.kept != nil {
			m.kept.release()
		}
		_ = os.RemoveAll(dir)
		return nil, err
	}
	return m, nil
}

func (m *Managed) start(ctx context.Context, dir, workDir, dial string) (err error) {
	block := m.Block
	if m.probe, err = newProbe(block.Ready, dial); err != nil {
		return err
	}
	if err := render(dir, block.Files); err != nil {
		return fmt.Errorf("its files could not be written: %w", err)
	}
	c := charge{Role: foreground, Command: block.Command, Env: environment(block.Env), WorkDir: workDir, Scratch: dir}
	if len(block.Command) == 0 {
		c.Role, c.Command, c.Stop = service, block.Start, block.Stop
	}
	if err := m.claimAddress(ctx, c); err != nil {
		return err
	}
	m.logStart = fileSize(block.ErrorLog)
	if m.kept, err = startKept(c, m.redact); err != nil {
		return err
	}
	if c.Role == service {
		if err := m.kept.finish(ctx); err != nil {
			return fmt.Errorf("its start command %w%s", err, m.logTail())
		}
	}
	return m.awaitReady(ctx)
}

// render keeps the folder private, unless the server is root's and so will
// drop to a user of its own.
func render(dir string, files map[string]string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if os.Geteuid() == 0 {
		err = os.Chmod(dir, 0o711)
	}
	for name, content := range files {
		mode := os.FileMode(0o644)
		if strings.HasPrefix(content, "#!") {
			mode = 0o755
		}
		// The modes are set again, as cron's umask may have cut them.
		err = cmp.Or(err, root.MkdirAll(filepath.Dir(name), 0o755), root.WriteFile(name, []byte(content), mode), root.Chmod(name, mode))
		for parent := filepath.Dir(name); err == nil && parent != "."; parent = filepath.Dir(parent) {
			err = root.Chmod(parent, 0o755)
		}
	}
	return err
}

// claimAddress refuses to start beside a listener that would be measured in the
// server's place. A service may just be running already, so that is stopped first.
func (m *Managed) claimAddress(ctx context.Context, c charge) error {
	if c.Role == service && len(c.Stop) == 0 || !m.probe.listening(ctx) {
		return ctx.Err()
	}
	if c.Role == service {
		stop, err := startKept(charge{Role: hook, Command: c.Stop, Env: c.Env, WorkDir: c.WorkDir}, m.redact)
		if err != nil {
			return err
		}
		defer stop.release()
		if stop.finish(ctx) == nil && m.probe.awaitSilence(ctx, stopTimeout) {
			return nil
		}
	}
	return fmt.Errorf("something else already listens at %s, and would be measured in its place. Stop that, or use another port", m.probe.address)
}

func (m *Managed) awaitReady(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, m.Block.ReadyTimeout)
	defer cancel()
	var reason error
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := m.probe.ready(bounded)
		if reason == nil || bounded.Err() == nil {
			reason = err
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !m.Alive() && !m.kept.ending.Failed:
			return errors.New(`it exited with status 0. A command has to stay in the foreground, as with "daemon off;" or -DFOREGROUND` + m.lastWords())
		case !m.Alive():
			return errors.New("it " + m.kept.ending.Ending + m.lastWords())
		case err == nil:
			return nil
		case bounded.Err() != nil:
			log := m.logTail()
			m.kept.release()
			return fmt.Errorf("it was not ready within %s: %w%s%s",
				human.Duration(m.Block.ReadyTimeout), reason, quoted("The end of its output", m.kept.ending.Output), log)
		}
		time.Sleep(pause)
	}
}

func (m *Managed) lastWords() string {
	return quoted("The end of its output", m.kept.ending.Output) + m.logTail()
}

func (m *Managed) logTail() string { return quoted("The end of its error log", m.log()) }

func (m *Managed) log() string {
	if m.Block.SSH != "" {
		return ""
	}
	return m.redact(fileTail(m.Block.ErrorLog, m.logStart))
}

// PID returns the process of a command, or 0 for a service.
func (m *Managed) PID() int {
	if len(m.Block.Command) == 0 {
		return 0
	}
	return m.kept.pid
}

// Alive is false once a command has ended. Of a service it knows nothing.
func (m *Managed) Alive() bool { return len(m.Block.Command) == 0 || !isClosed(m.kept.ended) }

// Death says in one line how a command ended that is not Alive.
func (m *Managed) Death() string {
	death := "the server " + m.kept.ending.Ending
	if lines := lastLines(cmp.Or(m.log(), m.kept.ending.Output)); len(lines) > 0 {
		death += ". Its last line: " + lines[len(lines)-1]
	}
	return death
}

// Stop ends the server and waits for that. Only a stop command can fail.
func (m *Managed) Stop() error {
	m.kept.release()
	if err := m.kept.stopping.err(); err != nil {
		return fmt.Errorf("its stop command %w", err)
	}
	if len(m.Block.Stop) > 0 {
		m.probe.awaitSilence(context.Background(), stopTimeout)
	}
	return nil
}

// Hashes returns the SHA-256 of each of a block's files, taken
// before server.dir is filled in, so that they are the same in every run.
func Hashes(block *matrix.Server, redact func(string) string) map[string]string {
	// A hash of text with a short secret in it would give the secret away.
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(redact(text)))) }
	hashes := map[string]string{}
	for name, content := range block.Files {
		hashes[name] = hash(content)
	}
	return hashes
}
