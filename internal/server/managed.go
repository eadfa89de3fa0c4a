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

const (
	// stopTimeout is how long a service may go on listening after its stop command.
	stopTimeout = 10 * time.Second
	// leaveTime is what a listener gets to go away: that of a run just killed is being stopped.
	leaveTime = time.Second
	// A command that ends well within forkTime has most likely left a daemon.
	forkTime = 250 * time.Millisecond
	stayHint = `A command has to stay in the foreground, as with "daemon off;" or -DFOREGROUND`
)

// Site is where a server runs.
type Site struct {
	// WorkDir is absolute.
	WorkDir string
	// Dials are where the load will reach it, each a "HOST:PORT" or "unix:PATH".
	// The first stands in for a ready URL that the block lacks.
	Dials []string
	// Redact takes secrets out of what is quoted of its output.
	Redact func(string) string
}

// Managed is a server that a server block has started.
type Managed struct {
	// Block has server.dir filled in.
	Block *matrix.Server
	site  Site
	// probes has one for each address. The first tells whether the server is ready.
	probes probes
	dir    string
	kept   *kept
	// logStart is the size that the error log had before the start.
	logStart int64
}

// Start renders the block's files, starts the server and waits until it is ready.
func Start(ctx context.Context, block *matrix.Server, site Site) (m *Managed, err error) {
	m = &Managed{site: site}
	if m.probes, err = newProbes(block.Ready, site.Dials); err != nil {
		return nil, err
	}
	if err := m.claimAddresses(ctx, block); err != nil {
		return nil, err
	}
	if err := m.start(ctx, block); err != nil {
		m.release()
		return nil, err
	}
	return m, nil
}

func (m *Managed) start(ctx context.Context, block *matrix.Server) error {
	if err := m.furnish(block); err != nil {
		return err
	}
	m.logStart = fileSize(m.Block.ErrorLog)
	if len(block.Command) > 0 {
		if err := m.launch(charge{Role: foreground, Command: m.Block.Command}); err != nil {
			return err
		}
		return m.awaitReady(ctx)
	}
	if err := m.launch(charge{Role: service, Command: m.Block.Start, Stop: m.Block.Stop}); err != nil {
		return err
	}
	if err := m.kept.finish(ctx); err != nil {
		return fmt.Errorf("its start command %w%s", err, m.logTail())
	}
	return m.awaitReady(ctx)
}

// furnish makes server.dir. launch must follow at once, as only a keeper removes it after kill -9.
func (m *Managed) furnish(block *matrix.Server) error {
	// The server runs in another folder, and TMPDIR may be relative.
	parent, err := filepath.Abs(os.TempDir())
	if err == nil {
		m.dir, err = os.MkdirTemp(parent, "benchmatrix-server-")
	}
	if err == nil {
		m.Block = block.In(m.dir)
		err = render(m.dir, m.Block.Files)
	}
	if err != nil {
		return fmt.Errorf("its files could not be written: %w", err)
	}
	return nil
}

func (m *Managed) launch(c charge) (err error) {
	c.Env, c.WorkDir, c.Scratch = environment(m.Block.Env), m.site.WorkDir, m.dir
	m.kept, err = startKept(c, m.site.Redact)
	return err
}

func (m *Managed) release() {
	if m.kept != nil {
		m.kept.release()
	}
	_ = os.RemoveAll(m.dir) // For a keeper that never ran, or was killed.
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

// claimAddresses refuses to start beside a listener that would be measured in the
// server's place. A service may just be running already, so that is stopped first.
func (m *Managed) claimAddresses(ctx context.Context, block *matrix.Server) error {
	isService := len(block.Command) == 0
	if isService && len(block.Stop) == 0 || m.probes.taken(ctx, 0) == "" {
		return ctx.Err()
	}
	var stopErr error
	patience := leaveTime
	if isService {
		if stopErr = stopRunning(ctx, block, m.site); stopErr == nil {
			patience = stopTimeout
		}
	}
	address := m.probes.taken(ctx, patience)
	if address == "" {
		return ctx.Err()
	}
	err := fmt.Errorf("something else already listens at %s, and would be measured in its place. Stop that, or use another port", address)
	if stopErr != nil {
		return fmt.Errorf("%w. The stop command %w", err, stopErr)
	}
	return err
}

// stopRunning runs the stop command of a service that this run has not started.
func stopRunning(ctx context.Context, block *matrix.Server, site Site) error {
	m := Managed{site: site}
	defer m.release()
	if err := m.furnish(block); err != nil {
		return notStarted(err).err()
	}
	if err := m.launch(charge{Role: hook, Command: m.Block.Stop}); err != nil {
		return notStarted(err).err()
	}
	return m.kept.finish(ctx)
}

func (m *Managed) awaitReady(ctx context.Context) error {
	bounded, cancel := context.WithTimeout(ctx, m.Block.ReadyTimeout)
	defer cancel()
	var reason error
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := m.probes[0].ready(bounded)
		if reason == nil || bounded.Err() == nil {
			reason = err
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case !m.Alive() && !m.kept.ending.Failed:
			return errors.New("it exited with status 0. " + stayHint + m.lastWords())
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
	return m.site.Redact(fileTail(m.Block.ErrorLog, m.logStart))
}

// PID returns the process of a command, or 0 for a service.
func (m *Managed) PID() int {
	if len(m.Block.Command) == 0 {
		return 0
	}
	return m.kept.pid
}

// Alive is false once a command has ended. Of a service it knows nothing.
func (m *Managed) Alive() bool { return len(m.Block.Command) == 0 || m.kept.runs() }

// Death says in one line how a command ended that is not Alive.
func (m *Managed) Death() string {
	death := "the server " + m.kept.ending.Ending
	if !m.kept.ending.Failed && m.kept.ending.Lifetime < forkTime {
		death += ". " + stayHint
	}
	if lines := lastLines(cmp.Or(m.log(), m.kept.ending.Output)); len(lines) > 0 {
		death += ". Its last line: " + lines[len(lines)-1]
	}
	return death
}

// Stop ends the server and waits for that. Only a stop command can fail.
func (m *Managed) Stop() error {
	m.release()
	if err := m.kept.stopping.err(); err != nil {
		return fmt.Errorf("its stop command %w", err)
	}
	if len(m.Block.Stop) == 0 {
		return nil
	}
	if address := m.probes.taken(context.Background(), stopTimeout); address != "" {
		return fmt.Errorf("something still listens at %s, %s after its stop command", address, human.Duration(stopTimeout))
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
