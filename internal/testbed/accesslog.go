package testbed

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// Request is one line of an access log.
type Request struct {
	Status int
	// Bytes is the size of the reply's body, with any chunk framing.
	Bytes int64
	// Connection is equal for the requests of one connection. Only nginx has such
	// an id: elsewhere it is the client's port, with the pid of Apache's worker.
	Connection string
	// Protocol is "HTTP/1.0", "HTTP/1.1", "HTTP/2.0" or "HTTP/3.0".
	Protocol    string
	Method, URI string
	// Host is the Host header, and ServerName the name in the TLS handshake.
	Host, ServerName string
	// Resumed says that the connection reused a TLS session.
	Resumed bool
}

// Log is a server's own account of what it served.
type Log []Request

// Bytes sums up the bodies.
func (l Log) Bytes() (total int64) {
	for _, request := range l {
		total += request.Bytes
	}
	return total
}

// Connections counts the connections that carried a request.
func (l Log) Connections() int {
	seen := map[string]bool{}
	for _, request := range l {
		seen[request.Connection] = true
	}
	return len(seen)
}

// AccessLog returns the whole log. A server logs after it has replied, so this
// first waits some seconds for the expected number of lines. It returns what
// there is, be that less or more.
func (s *Server) AccessLog(t T, expected int) Log {
	t.Helper()
	var text []byte
	for deadline := time.Now().Add(5 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		var err error
		text, err = os.ReadFile(s.accessLog())
		Must(t, err)
		if bytes.Count(text, []byte("\n")) >= expected || time.Now().After(deadline) {
			break
		}
	}
	var log Log
	for line := range strings.Lines(string(text)) {
		if line, complete := strings.CutSuffix(line, "\n"); complete {
			request, err := s.parse(line)
			Must(t, err)
			log = append(log, request)
		}
	}
	return log
}

// ClearAccessLog empties the log, between two steps of a test.
func (s *Server) ClearAccessLog(t T) {
	t.Helper()
	Must(t, os.Truncate(s.accessLog(), 0))
}

func (s *Server) accessLog() string { return filepath.Join(s.Dir, "access.log") }

func parseRequest(line string) (Request, error) {
	fields := strings.Split(line, "\t")
	if len(fields) != 9 {
		return Request{}, fmt.Errorf("the access log has a line of %d fields: %q", len(fields), line)
	}
	for i, field := range fields {
		if field == "-" {
			fields[i] = ""
		}
	}
	status, statusErr := strconv.Atoi(fields[0])
	size, sizeErr := strconv.ParseInt(fields[1], 10, 64)
	return Request{
		Status: status, Bytes: size, Connection: fields[2], Protocol: fields[3], Method: fields[4],
		URI: fields[5], Host: fields[6], ServerName: fields[7], Resumed: fields[8] == "r",
	}, errors.Join(statusErr, sizeErr)
}
