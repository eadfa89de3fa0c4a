// Package testbed starts real servers on loopback, for tests and the benchmark.
// All that it starts ends with the test, and with its process at the latest.
package testbed

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"syscall"
)

// T is the part of testing.TB that the test bed uses.
type T interface {
	Helper()
	Cleanup(func())
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Find returns a program's path. It also looks where servers are installed,
// which is not on an ordinary user's PATH.
func Find(program string) (path string, found bool) {
	for _, folder := range []string{"", "/usr/sbin", "/usr/local/sbin", "/sbin"} {
		if path, err := exec.LookPath(filepath.Join(folder, program)); err == nil {
			return path, true
		}
	}
	return "", false
}

// Need returns a program's path. Without the program the test is skipped, or
// fails if CI is set.
func Need(t T, program string) string {
	t.Helper()
	path, found := Find(program)
	if !found {
		Missing(t, program+" is not installed")
	}
	return path
}

// Missing skips the test for the given reason, or fails it if CI is set, where
// a skip would go unnoticed.
func Missing(t T, reason string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s, and CI must run every test", reason)
	} else {
		t.Skipf("%s", reason) //nolint:forbidigo // This is the one place that skips.
	}
}

// NeedLinux is Need for Linux, whose /proc tells about processes and sockets.
func NeedLinux(t T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		Missing(t, "this test needs Linux")
	}
}

// NeedIPv6 is Need for the address ::1.
func NeedIPv6(t T) {
	t.Helper()
	if listener, err := net.Listen("tcp6", "[::1]:0"); err != nil {
		Missing(t, "this machine has no IPv6 loopback: "+err.Error())
	} else {
		listener.Close()
	}
}

// NeedRoot skips the test for an ordinary user, or fails it if CI is set.
func NeedRoot(t T) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "this test needs root")
	}
}

// NeedNamespaces is Need for the right to make network namespaces, which root
// lacks in many containers. It returns the path of ip.
func NeedNamespaces(t T) string {
	t.Helper()
	NeedRoot(t)
	ip := Need(t, "ip")
	if output, err := exec.Command(Need(t, "unshare"), "--net", ip, "link", "set", "lo", "up").CombinedOutput(); err != nil {
		Missing(t, fmt.Sprintf("cannot make a network namespace: %v: %s", err, output))
	}
	return ip
}

// NeedFiles is Need for a hard limit of at least n open files.
func NeedFiles(t T, n int) {
	t.Helper()
	if limit := fileLimit(t); limit < n {
		Missing(t, fmt.Sprintf("this test needs %d open files, and the hard limit is %d", n, limit))
	}
}

func fileLimit(t T) int {
	t.Helper()
	var limit syscall.Rlimit
	Must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	return int(min(limit.Max, 1<<20))
}

var usedPorts sync.Map

// FreePort returns a loopback port on which nothing listens, never the same one
// twice. It lies below the ephemeral range, where load could take it first.
func FreePort(t T) int {
	t.Helper()
	var err error
	for range 100 {
		port := 10000 + rand.IntN(22000)
		if _, used := usedPorts.LoadOrStore(port, true); used {
			continue
		}
		if err = probePort(port); err == nil {
			return port
		}
	}
	t.Fatalf("no free port: %v", err)
	return 0
}

func probePort(port int) error {
	// A child that is forked meanwhile would keep the port until its exec.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return err
	}
	defer syscall.Close(socket)
	return syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port})
}

func freeAddress(t T) string {
	t.Helper()
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(FreePort(t)))
}

func freeIPv6Address(t T) string {
	t.Helper()
	NeedIPv6(t)
	return net.JoinHostPort("::1", strconv.Itoa(FreePort(t)))
}

// Dir is like t.TempDir, but a server's own user can read it, and its path is
// short enough for a Unix socket.
func Dir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("/tmp", "testbed-")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	Must(t, os.Chmod(dir, 0o755))
	return dir
}
