package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"text/template"
	"time"

	"benchmatrix/internal/fixtures"
)

// startTimeout is how long a server may take to be ready, on a busy machine.
const startTimeout = 20 * time.Second

// Server is a running web server.
type Server struct {
	// URL is "http://" and Address, which is "127.0.0.1:PORT".
	URL, Address string
	// Root is the document root.
	Root string
	// Dir holds the server's own files, among them ErrorLog and PIDFile.
	Dir, ErrorLog, PIDFile string
	// PID is that of the master process.
	PID int

	stop func()
	// parse reads a line of the access log.
	parse func(string) (Request, error)
}

// Stop ends the server and waits for that. The end of the test does so too.
func (s *Server) Stop() { s.stop() }

func newServer(t T, root string, files map[string]int64) *Server {
	t.Helper()
	dir, address := Dir(t), freeAddress(t)
	if root == "" {
		root = filepath.Join(dir, "www")
	}
	var list []fixtures.File
	for path, size := range files {
		list = append(list, fixtures.File{Path: path, Size: size, Sized: true})
	}
	Must(t, fixtures.Write(root, list))
	return &Server{
		URL: "http://" + address, Address: address, Root: root, Dir: dir, parse: parseRequest,
		ErrorLog: filepath.Join(dir, "error.log"), PIDFile: filepath.Join(dir, "server.pid"),
	}
}

func (s *Server) writeConfig(t T, config *template.Template, values any) string {
	t.Helper()
	var text strings.Builder
	Must(t, config.Execute(&text, values))
	path := filepath.Join(s.Dir, config.Name())
	Must(t, os.WriteFile(path, []byte(text.String()), 0o644))
	return path
}

// run starts the server and waits until its error log holds the ready text. A
// probing request would show up in the logs and counters that tests compare.
func (s *Server) run(t T, arguments []string, ready string) {
	t.Helper()
	log, err := os.OpenFile(s.ErrorLog, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	Must(t, err)
	defer log.Close()
	command := exec.Command(arguments[0], arguments[1:]...)
	command.Stdout, command.Stderr = log, log
	var exited <-chan struct{}
	s.stop, exited = Start(t, command)
	s.PID = command.Process.Pid
	for timeout := time.After(startTimeout); !strings.Contains(s.Errors(t), ready); {
		select {
		case <-exited:
			t.Fatalf("%s did not start: %s\n%s", command, command.ProcessState, s.Errors(t))
		case <-timeout:
			t.Fatalf("%s is not ready after %s:\n%s", command, startTimeout, s.Errors(t))
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// Errors returns the text of the error log.
func (s *Server) Errors(t T) string {
	t.Helper()
	text, err := os.ReadFile(s.ErrorLog)
	Must(t, err)
	return string(text)
}

// Start runs a command in a process group of its own, which ends when stop is
// called, when the test ends, or when this process dies.
func Start(t T, command *exec.Cmd) (stop func(), exited <-chan struct{}) {
	t.Helper()
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	Must(t, command.Start())
	done, group := make(chan struct{}), -command.Process.Pid
	go func() {
		defer close(done)
		_ = command.Wait() // The status stays in ProcessState.
	}()
	cancel, err := atExit(`kill -s KILL -- "$1"`, strconv.Itoa(group))
	stop = sync.OnceFunc(func() {
		// Signals fail only for processes that have ended.
		_ = command.Process.Signal(syscall.SIGTERM)
		select {
		case <-done:
		case <-time.After(5 * time.Second):
		}
		_ = syscall.Kill(group, syscall.SIGKILL)
		<-done
		cancel()
	})
	t.Cleanup(stop)
	Must(t, err)
	return stop, done
}

// atExit has a shell run the script once this process is gone, however it went.
// Pdeathsig would not do: it fires when the thread ends, and macOS lacks it.
func atExit(script, argument string) (cancel func(), err error) {
	shell := exec.Command("/bin/sh", "-c", "read -r _; "+script, "sh", argument)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err = shell.StdinPipe(); err == nil {
		err = shell.Start()
	}
	if err != nil {
		return func() {}, err
	}
	// Waiting also keeps the pipe from being collected, which would close it.
	go func() { _ = shell.Wait() }()
	return func() { _ = shell.Process.Kill() }, nil
}
