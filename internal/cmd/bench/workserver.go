//go:build linux

package main

import (
	"bytes"
	"errors"
	"flag"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	// workServerCommand is the first argument with which this program is a workServer.
	workServerCommand = "serve"
	// maxDeferred is how many requests' work may wait. A short slice does not reach it.
	maxDeferred = 250
	workReply   = "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n"
)

// workServer is an HTTP server on one thread that does a fixed amount of computation
// for each request, so that the ratio of two such servers' rates is known.
type workServer struct {
	steps int
	// defers puts off half of each request's steps, until the server is idle or maxDeferred wait.
	defers   bool
	deferred int
	state    uint64
}

// compute takes steps that each depend on the last, so that all take equally long.
func (s *workServer) compute(steps int) {
	x := s.state
	for range steps {
		x = (x^x>>29)*0xbf58476d1ce4e5b9 + 1
	}
	s.state = x
}

func (s *workServer) request() {
	if !s.defers {
		s.compute(s.steps)
		return
	}
	if s.deferred == maxDeferred {
		s.catchUp()
	}
	s.compute(s.steps - s.steps/2)
	s.deferred++
}

func (s *workServer) catchUp() {
	s.compute(s.steps / 2)
	s.deferred--
}

// runWorkServer serves until it fails or gets a signal.
func runWorkServer(arguments []string) error {
	var s workServer
	flags := flag.NewFlagSet(workServerCommand, flag.ExitOnError)
	port := flags.Int("port", 0, "the loopback port")
	flags.IntVar(&s.steps, "steps", 0, "steps of computation for each request")
	flags.BoolVar(&s.defers, "defer", false, "put off half of the steps")
	_ = flags.Parse(arguments) // It exits on an error.
	listener, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(
		unix.SetsockoptInt(listener, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1),
		unix.Bind(listener, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: *port}),
	); err != nil {
		return err
	}
	if err := unix.Listen(listener, unix.SOMAXCONN); err != nil {
		return err
	}
	return s.serve(listener)
}

// serve polls the sockets itself, as Go's scheduler would not say when the server is idle.
func (s *workServer) serve(listener int) error {
	sockets := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
	unread, buffer := map[int32][]byte{}, make([]byte, 4096)
	for {
		timeout := -1
		if s.deferred > 0 {
			timeout = 0
		}
		switch ready, err := unix.Poll(sockets, timeout); {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil:
			return err
		case ready == 0:
			s.catchUp()
			continue
		}
		sockets = slices.DeleteFunc(sockets, func(socket unix.PollFd) bool {
			if socket.Revents == 0 || int(socket.Fd) == listener {
				return false
			}
			n, err := unix.Read(int(socket.Fd), buffer)
			text := append(unread[socket.Fd], buffer[:max(n, 0)]...)
			// The client sends no bodies, and one request at a time.
			if bytes.HasSuffix(text, []byte("\r\n\r\n")) {
				s.request()
				text = text[:0]
				_, err = unix.Write(int(socket.Fd), []byte(workReply))
			}
			if unread[socket.Fd] = text; n > 0 && err == nil {
				return false
			}
			delete(unread, socket.Fd)
			unix.Close(int(socket.Fd))
			return true
		})
		if sockets[0].Revents != 0 {
			if connection, _, err := unix.Accept(listener); err == nil {
				sockets = append(sockets, unix.PollFd{Fd: int32(connection), Events: unix.POLLIN})
			}
		}
	}
}
