package server

import (
	"bufio"
	"bytes"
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
)

// builtInVariable turns any program that links this package into the built-in
// server, so that Go programs need no benchmatrix binary beside them.
const builtInVariable = "BENCHMATRIX_BUILT_IN_SERVER"

const (
	builtInStartTimeout = 30 * time.Second
	addressPrefix       = "built-in server at"
)

func init() {
	if os.Getenv(builtInVariable) != "1" {
		return
	}
	if err := runBuiltIn(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// runBuiltIn is the child's side: it reads the files, prints its address, and
// serves until its input ends, which it does however the parent ends.
func runBuiltIn(parent io.Reader, announce io.Writer) error {
	var files []fixtures.File
	if err := gob.NewDecoder(parent).Decode(&files); err != nil {
		return fmt.Errorf("reading the list of files: %w", err)
	}
	handler, err := newSite(files)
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
	// The live heap is tiny, so the default pace would collect all the time.
	debug.SetGCPercent(300)
	fmt.Fprintln(announce, addressPrefix, listener.Addr())
	return handler.serve(ctx, listener)
}

// BuiltIn is the built-in server, in a process of its own so that it shares
// neither a file limit nor a garbage collector with the client.
type BuiltIn struct {
	url     string
	command *exec.Cmd
	stderr  bytes.Buffer
	exited  chan struct{}
}

// StartBuiltIn serves, on a free loopback port, those of the files that have no
// other origin. ctx bounds only the start: the server runs until Stop is
// called or this process ends.
func StartBuiltIn(ctx context.Context, files []fixtures.File) (*BuiltIn, error) {
	files = slices.DeleteFunc(slices.Clone(files), func(file fixtures.File) bool { return file.Origin != "" })
	server := &BuiltIn{exited: make(chan struct{})}
	if err := server.start(ctx, files); err != nil {
		return nil, fmt.Errorf("the built-in server did not start: %w", err)
	}
	return server, nil
}

func (b *BuiltIn) start(ctx context.Context, files []fixtures.File) error {
	ctx, cancel := context.WithTimeoutCause(ctx, builtInStartTimeout,
		errors.New("no answer within "+human.Duration(builtInStartTimeout)))
	defer cancel()
	input, output, err := b.spawn()
	if err != nil {
		return err
	}
	disarm := context.AfterFunc(ctx, b.Stop)
	var address string
	if err = gob.NewEncoder(input).Encode(files); err == nil {
		address, err = readAddress(output)
	}
	if disarm() && err == nil {
		b.url = "http://" + address
		return nil
	}
	b.Stop()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if said := strings.TrimSpace(b.stderr.String()); said != "" {
		return errors.New(human.OneLine(said))
	}
	return fmt.Errorf("%s: %w", b.command.ProcessState, err)
}

func (b *BuiltIn) spawn() (input io.Writer, output io.Reader, err error) {
	if b.command, err = selfCommand("built-in server", builtInVariable); err != nil {
		return nil, nil, err
	}
	b.command.Stderr = &b.stderr
	if input, err = b.command.StdinPipe(); err != nil {
		return nil, nil, err
	}
	if output, err = b.command.StdoutPipe(); err != nil {
		return nil, nil, err
	}
	if err := b.command.Start(); err != nil {
		return nil, nil, err
	}
	go func() {
		defer close(b.exited)
		_ = b.command.Wait() // The status stays in ProcessState.
	}()
	return input, output, nil
}

// readAddress passes over whatever a host program's own init functions print.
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
func (b *BuiltIn) URL() string { return b.url }

// PID returns the server's process id.
func (b *BuiltIn) PID() int { return b.command.Process.Pid }

// Alive reports whether the process still runs.
func (b *BuiltIn) Alive() bool { return !isClosed(b.exited) }

// Stop ends the process and waits for that. It may be called more than once.
func (b *BuiltIn) Stop() {
	_ = b.command.Process.Kill() // It fails only if the process has ended.
	<-b.exited
}
