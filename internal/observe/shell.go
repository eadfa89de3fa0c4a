package observe

import (
	"bufio"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"benchmatrix/internal/tail"
)

//go:embed remote.sh
var remoteScript string

// bootstrap means the same to sh, csh and fish, any of which may be the login shell.
const bootstrap = `exec sh -c 'read -r script; eval "$script"'`

const (
	connectTimeout = 20 * time.Second
	replyTimeout   = 10 * time.Second
	maxReplyBytes  = 64 << 20
)

// sshOptions leave the login to the user's configuration. They turn off prompts, forwarding and
// connection masters, which would outlive the run.
var sshOptions = []string{
	"-T", "-a", "-x", "-o", "BatchMode=yes", "-o", "ConnectTimeout=10", "-o", "ControlMaster=no",
	"-o", "ClearAllForwardings=yes", "-o", "RemoteCommand=none", "-o", "ServerAliveInterval=15",
}

// plainDestination matches nothing that ssh takes for an option, or that a ProxyCommand's shell would act on.
var plainDestination = regexp.MustCompile(`^[\pL\pN_\[:][\pL\pN_.@:%/\[\]+-]*$`)

// shell runs remote.sh on another host, over one ssh connection.
type shell struct {
	// pageSize is 0 if the remote script never answered.
	pageSize int64

	mutex  sync.Mutex
	err    error
	input  io.WriteCloser
	output *bufio.Scanner
	stderr tail.Buffer
	kill   func()
	exited chan struct{}
}

// dial connects to a host. It always returns a shell, whose failure method tells of an error.
func dial(ctx context.Context, destination string) *shell {
	if !plainDestination.MatchString(destination) || strings.Contains(destination, "@-") {
		return &shell{err: errors.New("that is not of the form [user@]host")}
	}
	return startShell(ctx, exec.Command("ssh", slices.Concat(sshOptions, []string{"--", destination, bootstrap})...))
}

func startShell(ctx context.Context, command *exec.Cmd) *shell {
	s := &shell{exited: make(chan struct{})}
	if s.err = s.start(command); s.err != nil {
		return s
	}
	// The login may print lines of its own first.
	lines := s.exchange(ctx, joinScript(remoteScript)+"\nhello\n\n", connectTimeout)
	if s.err != nil {
		return s
	}
	_, greeting, _ := strings.Cut(strings.Join(lines[max(0, len(lines)-1):], ""), "hello ")
	kernel, pageSize, _ := strings.Cut(greeting, " ")
	if kernel != "Linux" {
		s.fail(fmt.Errorf("it runs %.20s", cmp.Or(kernel, "an unknown system")))
		return s
	}
	size, _ := strconv.ParseUint(pageSize, 10, 31)
	s.pageSize = cmp.Or(int64(size), 4096)
	return s
}

// joinScript makes one line of a script, without its comments.
func joinScript(script string) string {
	var lines []string
	for line := range strings.Lines(script) {
		if line = strings.TrimSpace(line); !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, " ")
}

func (s *shell) start(command *exec.Cmd) (err error) {
	if s.input, err = command.StdinPipe(); err != nil {
		return err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return err
	}
	s.output = bufio.NewScanner(output)
	s.output.Buffer(nil, maxReplyBytes)
	command.Stderr, command.SysProcAttr, command.WaitDelay = &s.stderr, sshProcAttr(), time.Second
	started := make(chan error)
	go func() {
		// Pdeathsig is sent when the thread that started ssh ends, so that thread has to stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(s.exited)
		err := command.Start()
		if started <- err; err == nil {
			_ = command.Wait() // Its stderr explains more than its status.
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	s.kill = sync.OnceFunc(func() {
		select {
		case <-s.exited:
		default:
			_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		}
	})
	return nil
}

// request sends one operation and returns the lines of its reply, or none once the shell has failed.
func (s *shell) request(ctx context.Context, op string, arguments ...string) []string {
	if len(arguments) == 0 || slices.ContainsFunc(arguments, func(a string) bool { return a == "" || strings.ContainsAny(a, "\n\x00") }) {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err != nil || ctx.Err() != nil {
		return nil
	}
	return s.exchange(ctx, op+"\n"+strings.Join(arguments, "\n")+"\n\n", replyTimeout)
}

func (s *shell) exchange(ctx context.Context, request string, timeout time.Duration) []string {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(ctx, s.kill)()
	_, _ = io.WriteString(s.input, request) // If ssh is gone, the reply ends early.
	var lines []string
	for size := 0; size < maxReplyBytes && s.output.Scan(); size += len(s.output.Bytes()) + 1 {
		if s.output.Text() == "." {
			return lines
		}
		lines = append(lines, s.output.Text())
	}
	if ctx.Err() != nil {
		s.fail(errors.New("it did not answer in time"))
		return nil
	}
	s.fail(nil)
	s.err = errors.New(cmp.Or(strings.TrimPrefix(tail.LastLine(s.stderr.String()), "ssh: "), "the connection ended"))
	return nil
}

// fail ends the connection. ssh gets a moment to exit and print its error before it is killed.
func (s *shell) fail(err error) {
	_ = s.input.Close()
	timer := time.AfterFunc(500*time.Millisecond, s.kill)
	defer timer.Stop()
	<-s.exited
	s.err = err
}

func (s *shell) failure() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.err
}

func (s *shell) close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.err == nil {
		s.fail(errors.New("the run has ended"))
	}
}
