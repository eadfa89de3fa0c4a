// Package server runs the commands of a matrix file, each under a supervisor
// process: the servers of server blocks, and hooks.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"benchmatrix/internal/human"
	"benchmatrix/internal/tail"
	"benchmatrix/matrix"
)

const (
	// stopTimeout is how long a service may go on listening after its stop command.
	stopTimeout = 10 * time.Second
	// staleListenerTimeout is how long to wait for a listener to go, as a killed run's
	// supervisor may still be stopping its server.
	staleListenerTimeout = time.Second
	// A command that exits with status 0 within daemonizeTime has most likely started a daemon.
	daemonizeTime  = 250 * time.Millisecond
	foregroundHint = `A command has to stay in the foreground, as with "daemon off;" or -DFOREGROUND`
	// maxSocketParent leaves room for server.dir and a name of 32 bytes in the path of a Unix socket, which has at most 103.
	maxSocketParent = 40
)

// Options holds what a server needs to know of the run.
type Options struct {
	// WorkDir is absolute.
	WorkDir string
	// Dials are the addresses at which the load will reach it, each a "HOST:PORT" or "unix:PATH".
	// The first is probed if the block has no ready URL.
	Dials []string
	// QUIC says that the load comes over HTTP/3, so that the server may have only a UDP port.
	QUIC bool
	// IsBackend lets a server do without an address. It is then ready once it listens anywhere.
	IsBackend bool
	// IsReferredTo says that a later server uses this one's folder or port, so it has to listen.
	IsReferredTo bool
	// Redact removes secrets from the output and the log that an error quotes.
	Redact func(string) string
}

// Managed is a server that a server block has started.
type Managed struct {
	// Block has server.dir filled in.
	Block   *matrix.Server
	options Options
	// probes has one for each address. The first tells whether the server is ready.
	probes  probes
	dir     string
	process *process
	// logStart is the size that the error log had before the start.
	logStart int64
	// Unconfirmed says that a backend was taken as ready without having been seen to listen.
	Unconfirmed bool
}

// Start renders the block's files, starts the server and waits until it is ready.
func Start(ctx context.Context, block *matrix.Server, options Options) (m *Managed, err error) {
	m = &Managed{options: options}
	if m.probes, err = newProbes(block.Ready, options.Dials); err != nil {
		return nil, err
	}
	for i := range m.probes {
		m.probes[i].quic = options.QUIC
	}
	if len(m.probes) == 0 && !options.IsBackend {
		return nil, errors.New("it needs a ready URL, as the load does not reach it directly")
	}
	if err := m.checkAddresses(ctx, block); err != nil {
		return nil, err
	}
	if err := m.start(ctx, block); err != nil {
		m.cleanUp()
		return nil, err
	}
	return m, nil
}

func (m *Managed) start(ctx context.Context, block *matrix.Server) error {
	if err := m.chooseDir(block); err != nil {
		return err
	}
	m.logStart = tail.Size(m.Block.ErrorLog)
	if len(block.Command) > 0 {
		if err := m.launch(spec{Role: foreground, Command: m.Block.Command}); err != nil {
			return err
		}
		return m.awaitReady(ctx)
	}
	if err := m.launch(spec{Role: service, Command: m.Block.Start, Stop: m.Block.Stop}); err != nil {
		return err
	}
	if err := m.process.wait(ctx, "its start command"); err != nil && ctx.Err() == nil {
		return m.startError("its start command " + m.process.exit.Outcome)
	} else if err != nil {
		return err
	}
	return m.awaitReady(ctx)
}

// chooseDir names server.dir. The supervisor makes it, so that no kill -9 can leave it behind.
func (m *Managed) chooseDir(block *matrix.Server) error {
	// The server runs in another folder, and TMPDIR may be relative.
	parent, err := filepath.Abs(os.TempDir())
	if m.options.IsReferredTo && len(parent) > maxSocketParent {
		parent = "/tmp"
	}
	m.dir = filepath.Join(parent, "benchmatrix-server-"+strings.ToLower(rand.Text()[:10]))
	m.Block = block.In(m.dir)
	return err
}

func (m *Managed) launch(s spec) (err error) {
	s.Env, s.WorkDir, s.TempDir, s.Files = environment(m.Block.Env), m.options.WorkDir, m.dir, m.Block.Files
	m.process, err = startProcess(s, m.options.Redact)
	return err
}

func (m *Managed) cleanUp() {
	if m.process != nil {
		m.process.close()
	}
	_ = os.RemoveAll(m.dir) // In case the supervisor was killed.
}

// render writes the files into dir. The folder stays private, except under root, whose
// server will switch to another user.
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

// checkAddresses refuses to start beside a listener that would be measured in the server's
// place. A service may just be running already, so its stop command is tried first.
func (m *Managed) checkAddresses(ctx context.Context, block *matrix.Server) error {
	isService := len(block.Command) == 0
	if isService && len(block.Stop) == 0 || m.probes.listening(ctx, 0) == "" {
		return ctx.Err()
	}
	var stopErr error
	timeout := staleListenerTimeout
	if isService {
		if stopErr = stopRunning(ctx, block, m.options); stopErr == nil {
			timeout = stopTimeout
		}
	}
	address := m.probes.listening(ctx, timeout)
	if address == "" {
		return ctx.Err()
	}
	err := fmt.Errorf("something else already listens at %s, and would be measured in its place. Stop that, or use another port", address)
	if stopErr != nil {
		return fmt.Errorf("%w. %w", err, stopErr)
	}
	return err
}

// stopRunning runs the stop command of a service that this run has not started.
func stopRunning(ctx context.Context, block *matrix.Server, options Options) error {
	const name = "The stop command"
	m := Managed{options: options}
	defer m.cleanUp()
	if err := m.chooseDir(block); err != nil {
		return notStarted(err).err(name)
	}
	if err := m.launch(spec{Role: hook, Command: m.Block.Stop}); err != nil {
		return notStarted(err).err(name)
	}
	return m.process.wait(ctx, name)
}

func (m *Managed) log() string {
	if m.Block.SSH != "" {
		return ""
	}
	return m.options.Redact(tail.File(m.Block.ErrorLog, m.logStart))
}

// PID returns the process of a command, or 0 for a service.
func (m *Managed) PID() int {
	if len(m.Block.Command) == 0 {
		return 0
	}
	return m.process.pid
}

// Alive reports whether the server's command still runs. It is always true for a service.
func (m *Managed) Alive() bool { return len(m.Block.Command) == 0 || m.process.alive() }

// Dir returns server.dir.
func (m *Managed) Dir() string { return m.dir }

// ExitReason says in one line how the command exited, as in "exited with status 1". Call it only once Alive is false.
func (m *Managed) ExitReason(withLastLine bool) string {
	reason := m.process.exit.Outcome
	if !m.process.exit.Failed && m.process.exit.Lifetime < daemonizeTime {
		reason += ". " + foregroundHint
	}
	if line := tail.LastLine(cmp.Or(m.log(), m.process.exit.Output)); line != "" && withLastLine {
		reason += ". Its last line: " + line
	} else if line != "" {
		reason += ". Its last line is left out, as it may hold a user's cookie or token"
	}
	return reason
}

// Stop ends the server and waits for that. Only a stop command can fail.
func (m *Managed) Stop() error {
	m.cleanUp()
	if err := m.process.stopExit.err("its stop command"); err != nil {
		return err
	}
	if len(m.Block.Stop) == 0 {
		return nil
	}
	if address := m.probes.listening(context.Background(), stopTimeout); address != "" {
		return fmt.Errorf("something still listens at %s, %s after its stop command", address, human.Duration(stopTimeout))
	}
	return nil
}

// Hashes returns the SHA-256 of each of a block's files, taken
// before server.dir is filled in, so that they are the same in every run.
func Hashes(block *matrix.Server, redact func(string) string) map[string]string {
	hashes := map[string]string{}
	for name, content := range block.Files {
		// A hash of text with a short secret in it would give the secret away.
		hashes[name] = fmt.Sprintf("%x", sha256.Sum256([]byte(redact(content))))
	}
	return hashes
}
