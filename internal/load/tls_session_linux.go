package load

import (
	"crypto/tls"
	"errors"
	"iter"
	"net"
)

const tlsRecordSize = 16 << 10

// tlsSession runs crypto/tls over memory, so that the loop does all the I/O.
type tlsSession struct {
	// Conn is nil. It stands for the methods that crypto/tls does not call here.
	net.Conn
	client *tls.Conn
	// incoming is ciphertext that is yet to be read. It lies in the loop's buffer.
	incoming []byte
	// outgoing is ciphertext that is yet to be written, and taken the last that was.
	outgoing, taken []byte

	// A handshake cannot return and be called again, so it is a coroutine.
	resume  func() (struct{}, bool)
	abandon func()
	yield   func(struct{}) bool
	err     error
}

// errDrained is temporary, so that crypto/tls keeps its state and can go on later.
var errDrained net.Error = drained{}

type drained struct{}

func (drained) Error() string   { return "no more data for now" }
func (drained) Timeout() bool   { return true }
func (drained) Temporary() bool { return true }

func newTLSSession(config *tls.Config) *tlsSession {
	s := &tlsSession{}
	s.client = tls.Client(s, config)
	s.resume, s.abandon = iter.Pull(func(yield func(struct{}) bool) {
		s.yield = yield
		s.err = shakeHands(s.client)
		s.yield = nil
	})
	return s
}

// handshake takes the handshake as far as data allows.
func (s *tlsSession) handshake(data []byte) (done bool, err error) {
	s.incoming = data
	_, waiting := s.resume()
	return !waiting, s.err
}

func (s *tlsSession) encrypt(plaintext []byte) {
	// Memory takes every write, and decrypt reports a session that is broken.
	_, _ = s.client.Write(plaintext)
}

// decrypt returns 0 and nil when incoming is used up.
func (s *tlsSession) decrypt(into []byte) (int, error) {
	n, err := s.client.Read(into)
	if errors.Is(err, errDrained) {
		err = nil
	}
	return n, err
}

// takeOutgoing returns bytes that stay valid until it is called again.
func (s *tlsSession) takeOutgoing() []byte {
	s.taken, s.outgoing = s.outgoing, s.taken[:0]
	return s.taken
}

func (s *tlsSession) Read(into []byte) (int, error) {
	for len(s.incoming) == 0 {
		if s.yield == nil || !s.yield(struct{}{}) {
			return 0, errDrained
		}
	}
	n := copy(into, s.incoming)
	s.incoming = s.incoming[n:]
	return n, nil
}

func (s *tlsSession) Write(ciphertext []byte) (int, error) {
	s.outgoing = append(s.outgoing, ciphertext...)
	return len(ciphertext), nil
}

func (s *tlsSession) RemoteAddr() net.Addr { return &net.TCPAddr{} }
