package load

import (
	"bytes"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"benchmatrix/internal/testbed"
)

// holding returns a socket with size bytes to read. As a Unix socket, it copies in spite of MSG_TRUNC.
func holding(t *testing.T, size int) socket {
	t.Helper()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket(pair[0]).close(); socket(pair[1]).close() })
	if n, errno := socket(pair[0]).write(bytes.Repeat([]byte("x"), size)); n != size {
		t.Fatalf("wrote %d bytes: %v", n, errno)
	}
	return socket(pair[1])
}

func TestAKernelThatCopiesADiscardedBodyOverwritesNothing(t *testing.T) {
	const size = 100_000
	guarded := new(struct {
		receiver
		after [size]byte
	})
	if n, _, errno := guarded.receive(holding(t, size), 1<<30, unix.MSG_TRUNC); n != size || guarded.after != [size]byte{} {
		t.Errorf("got %d bytes and %v, and %d past the buffer", n, errno, bytes.Count(guarded.after[:], []byte("x")))
	}
	if length := int(guarded.vector.Len); length > len(discarded) {
		t.Errorf("the kernel was offered %d bytes", length)
	}
}

func TestAKernelThatRefusesToDiscardIsReadFrom(t *testing.T) {
	runtime.LockOSThread() // The thread ends with the test, and its filter with it.
	const load, equals, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
	const thirdArgument = 32
	filter := []unix.SockFilter{
		{Code: load}, {Code: equals, K: unix.SYS_RECVMSG, Jf: 3},
		{Code: load, K: thirdArgument}, {Code: equals, K: unix.MSG_TRUNC, Jf: 1},
		{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EINVAL)}, {Code: answer, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // If it fails, so does the next.
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		testbed.Missing(t, "this kernel has no seccomp filters: "+errno.Error())
	}
	var r receiver
	if n, _, errno := r.receive(holding(t, 1000), 1000, unix.MSG_TRUNC); n != 1000 || r.refused == 0 {
		t.Errorf("got %d bytes and %v, with the flags %#x refused", n, errno, r.refused)
	}
}
