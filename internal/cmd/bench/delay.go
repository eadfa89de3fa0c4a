//go:build linux

package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"benchmatrix/internal/testbed"
)

var delayedReply = []byte("HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: keep-alive\r\n\r\nok")

// delayServer answers each request a fixed time after the kernel received it,
// and records how long that really took. It is one epoll loop, because with a
// goroutine for each connection its own queueing would swamp what is compared.
type delayServer struct {
	url string
	// stop ends the server, and returns the time from receipt to write of each reply.
	stop func() ([]time.Duration, error)

	delay                  time.Duration
	listener, poller, wake int
	stopping               atomic.Bool
	// open maps a socket to its connection's serial number: sockets are reused.
	open            map[int]int
	accepted        int
	waiting         []waitingRequest
	took            []time.Duration
	buffer, control []byte
}

type waitingRequest struct {
	socket, serial int
	received       time.Time
}

func startDelayServer(t *trial, delay time.Duration) *delayServer {
	port := testbed.FreePort(t)
	s := &delayServer{
		url: fmt.Sprintf("http://127.0.0.1:%d", port), delay: delay, open: map[int]int{},
		buffer: make([]byte, 4096), control: make([]byte, 64), took: make([]time.Duration, 0, 1<<20),
	}
	keep := func(descriptor int, err error) int {
		testbed.Must(t, err)
		t.Cleanup(func() { unix.Close(descriptor) })
		return descriptor
	}
	s.poller = keep(unix.EpollCreate1(unix.EPOLL_CLOEXEC))
	// The timeout of epoll_wait counts in whole milliseconds; a timerfd does not.
	s.wake = keep(unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_CLOEXEC))
	s.listener = keep(unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0))
	testbed.Must(t, errors.Join(
		unix.SetsockoptInt(s.listener, unix.SOL_SOCKET, unix.SO_TIMESTAMPNS, 1),
		unix.Bind(s.listener, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}),
		unix.Listen(s.listener, 65535), s.watch(s.listener), s.watch(s.wake),
	))
	ended := make(chan error)
	go func() { ended <- s.loop() }()
	s.stop = sync.OnceValues(func() ([]time.Duration, error) {
		s.stopping.Store(true)
		err := <-ended
		for socket := range s.open {
			unix.Close(socket)
		}
		return s.took, err
	})
	t.Cleanup(func() { _, _ = s.stop() })
	return s
}

func (s *delayServer) watch(descriptor int) error {
	return unix.EpollCtl(s.poller, unix.EPOLL_CTL_ADD, descriptor, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(descriptor)})
}

func (s *delayServer) loop() error {
	events := make([]unix.EpollEvent, 64)
	for !s.stopping.Load() {
		n, err := unix.EpollWait(s.poller, events, 50)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		for i := 0; i < n && err == nil; i++ {
			switch descriptor := int(events[i].Fd); descriptor {
			case s.wake:
			case s.listener:
				err = s.accept()
			default:
				s.receive(descriptor)
			}
		}
		if err = errors.Join(err, s.answerDue()); err != nil {
			return fmt.Errorf("the delay server: %w", err)
		}
	}
	return nil
}

func (s *delayServer) accept() error {
	for {
		socket, _, err := unix.Accept4(s.listener, unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC)
		if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.ECONNABORTED) {
			return nil
		}
		if err != nil {
			return err
		}
		s.accepted++
		s.open[socket] = s.accepted
		if err := s.watch(socket); err != nil {
			return err
		}
	}
}

// receive takes one read for one request, as all the clients write theirs at
// once. Anything else closes the connection, and so shows as an error.
func (s *delayServer) receive(socket int) {
	n, controlSize, _, _, err := unix.Recvmsg(socket, s.buffer, s.control, 0)
	if errors.Is(err, unix.EAGAIN) {
		return
	}
	if err != nil || !bytes.HasSuffix(s.buffer[:n], []byte("\r\n\r\n")) {
		delete(s.open, socket)
		unix.Close(socket)
		return
	}
	s.waiting = append(s.waiting, waitingRequest{socket, s.open[socket], receiptTime(s.control[:controlSize])})
}

// receiptTime falls back on now: the kernel takes a moment to start stamping.
func receiptTime(control []byte) time.Time {
	if len(control) >= unix.CmsgLen(16) {
		stamp := control[unix.CmsgLen(0):]
		return time.Unix(int64(binary.NativeEndian.Uint64(stamp)), int64(binary.NativeEndian.Uint64(stamp[8:])))
	}
	return time.Now()
}

// answerDue also sets the timer for the next reply, which clears its expiry.
func (s *delayServer) answerDue() error {
	var next unix.ItimerSpec
	for ; len(s.waiting) > 0; s.waiting = s.waiting[1:] {
		request := s.waiting[0]
		waited := time.Since(request.received)
		if waited < s.delay {
			next.Value = unix.NsecToTimespec(request.received.Add(s.delay).UnixNano())
			break
		}
		if s.open[request.socket] != request.serial {
			continue
		}
		if _, err := unix.Write(request.socket, delayedReply); err == nil {
			s.took = append(s.took, waited)
		}
	}
	return unix.TimerfdSettime(s.wake, unix.TFD_TIMER_ABSTIME, &next, nil)
}
