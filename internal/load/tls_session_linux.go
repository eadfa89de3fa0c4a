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

	// state is that of the first handshake.
	state tls.ConnectionState

	// A handshake cannot return and be called again, so it is a coroutine. If the server
	// may ask for another, the coroutine lives on and does the reads, into plaintext.
	resume    func() (struct{}, bool)
	abandon   func()
	yield     func(struct{}) bool
	plaintext []byte
	read      int
	err       error
	// reading is set within such a read, and renegotiating from when that writes until it has some plaintext.
	reading, renegotiating bool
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
		if s.err = shakeHands(s.client); s.err == nil {
			s.state = s.client.ConnectionState()
		}
		mayRenegotiate := config.Renegotiation != tls.RenegotiateNever && s.state.Version < tls.VersionTLS13
		for s.err == nil && mayRenegotiate && yield(struct{}{}) {
			s.read, s.err = s.client.Read(s.plaintext)
			s.renegotiating = false
		}
		s.yield = nil
	})
	return s
}

// handshake takes the handshake as far as data allows.
func (s *tlsSession) handshake(data []byte) (done bool, err error) {
	s.incoming = data
	s.resume()
	return s.state.HandshakeComplete, s.err
}

// encrypt drops what comes during a renegotiation, whose lock it would wait for for ever. The exchange then times out.
func (s *tlsSession) encrypt(plaintext []byte) {
	if !s.renegotiating {
		// Memory takes every write, and decrypt reports a session that is broken.
		_, _ = s.client.Write(plaintext)
	}
}

// decrypt returns 0 and nil when incoming is used up. into must be the same in each call.
func (s *tlsSession) decrypt(into []byte) (int, error) {
	if s.yield != nil {
		s.plaintext, s.read, s.reading = into, 0, true
		s.resume()
		s.reading = false
		return s.read, s.err
	}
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
	s.outgoing, s.renegotiating = append(s.outgoing, ciphertext...), s.renegotiating || s.reading
	return len(ciphertext), nil
}

func (s *tlsSession) RemoteAddr() net.Addr { return &net.TCPAddr{} }
