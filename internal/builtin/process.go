package builtin

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"benchmatrix/internal/fixtures"
	"benchmatrix/internal/human"
	"benchmatrix/internal/reexec"
	"benchmatrix/internal/tail"
)

const (
	helperName    = "built-in server"
	startTimeout  = 30 * time.Second
	addressPrefix = "built-in server at"
)

func init() {
	reexec.Main(helperName, func() error { return runChild(os.Stdin, os.Stdout) })
}

// runChild is the main function of the server's process. It reads the list of files, prints
// its address, and serves until its input ends, which happens however the parent ends.
func runChild(parent io.Reader, stdout io.Writer) error {
	var files []fixtures.File
	if err := gob.NewDecoder(parent).Decode(&files); err != nil {
		return fmt.Errorf("reading the list of files: %w", err)
	}
	handler, err := newHandler(files)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, parent)
	}()
	// Keep-alive probes would cost four system calls for each connection.
	config := net.ListenConfig{KeepAlive: -1}
	config.SetMultipathTCP(false)
	listener, err := config.Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	// The live heap is tiny, so the default setting would collect all the time.
	debug.SetGCPercent(300)
	fmt.Fprintln(stdout, addressPrefix, listener.Addr())
	return handler.serve(ctx, listener)
}

// Server is the built-in server, in a process of its own so that it shares
// neither a file limit nor a garbage collector with the client.
type Server struct {
	url     string
	command *exec.Cmd
	stderr  tail.Buffer
	exited  chan struct{}
}

// Start serves, on a free loopback port, those of the files that have no
// other origin. ctx bounds only the start: the server runs until Stop is
// called or this process ends.
func Start(ctx context.Context, files []fixtures.File) (*Server, error) {
	files = slices.DeleteFunc(slices.Clone(files), func(file fixtures.File) bool { return file.Origin != "" })
	server := &Server{exited: make(chan struct{})}
	if err := server.start(ctx, files); err != nil {
		return nil, fmt.Errorf("the built-in server did not start: %w", err)
	}
	return server, nil
}

func (s *Server) start(ctx context.Context, files []fixtures.File) error {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout,
		errors.New("no answer within "+human.Duration(startTimeout)))
	defer cancel()
	input, output, err := s.spawn()
	if err != nil {
		return err
	}
	disarm := context.AfterFunc(ctx, s.Stop)
	var address string
	if err = gob.NewEncoder(input).Encode(files); err == nil {
		address, err = readAddress(output)
	}
	if disarm() && err == nil {
		s.url = "http://" + address
		return nil
	}
	s.Stop()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if message := strings.TrimSpace(s.stderr.String()); message != "" {
		return errors.New(human.OneLine(message))
	}
	return fmt.Errorf("%s: %w", s.command.ProcessState, err)
}

func (s *Server) spawn() (input io.Writer, output io.Reader, err error) {
	if s.command, err = reexec.ParallelCommand(helperName); err != nil {
		return nil, nil, err
	}
	s.command.Stderr = &s.stderr
	if input, err = s.command.StdinPipe(); err != nil {
		return nil, nil, err
	}
	if output, err = s.command.StdoutPipe(); err != nil {
		return nil, nil, err
	}
	if err := s.command.Start(); err != nil {
		return nil, nil, err
	}
	go func() {
		defer close(s.exited)
		_ = s.command.Wait() // The status stays in ProcessState.
	}()
	return input, output, nil
}

// readAddress finds the child's address in its output, after whatever the program's own
// init functions print.
func readAddress(output io.Reader) (string, error) {
	lines := bufio.NewReader(output)
	for {
		line, err := lines.ReadString('\n')
		if err != nil {
			return "", err
		}
		if _, address, found := strings.Cut(line, addressPrefix); found {
			return strings.TrimSpace(address), nil
		}
	}
}

// URL returns "http://127.0.0.1:PORT".
func (s *Server) URL() string { return s.url }

// PID returns the server's process id.
func (s *Server) PID() int { return s.command.Process.Pid }

// Alive reports whether the process still runs.
func (s *Server) Alive() bool {
	select {
	case <-s.exited:
		return false
	default:
		return true
	}
}

// Stop ends the process and waits for that. It may be called more than once.
func (s *Server) Stop() {
	_ = s.command.Process.Kill() // It fails only if the process has ended.
	<-s.exited
}
