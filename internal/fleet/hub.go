package fleet

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/micro"
)

// Server is an embedded NATS server.
type Server struct {
	nats *server.Server
	url  string
}

// StartServer listens at a "HOST:PORT". credentials is the path of hub.pem,
// which may be empty on loopback only. log gets what went wrong with clients.
func StartServer(listen, credentials string, log func(string)) (*Server, error) {
	host, portText, err := net.SplitHostPort(listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, settingError{fmt.Errorf("--listen %q is not an address such as 127.0.0.1:4222", listen)}
	}
	options := &server.Options{Host: host, Port: cmp.Or(int(port), server.RANDOM_PORT), NoSigs: true, NoSystemAccount: true}
	scheme := "nats"
	if credentials != "" {
		if err := secure(options, credentials); err != nil {
			return nil, settingError{fmt.Errorf("--credentials: %w", err)}
		}
		scheme = "tls"
	} else if !isLoopback(host) {
		return nil, settingError{fmt.Errorf("%s is beyond loopback, where anyone could order load. That needs TLS and credentials:\n"+
			"  benchmatrix hub init DIR\n  benchmatrix hub --listen %[1]s --credentials DIR/hub.pem", listen)}
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	logger := &hubLog{log: log}
	s.SetLogger(logger, false, false)
	s.Start()
	if s.Addr() == nil {
		s.Shutdown()
		return nil, cmp.Or(logger.fatal, errors.New("the hub did not start"))
	}
	return &Server{nats: s, url: scheme + "://" + s.Addr().String()}, nil
}

// URL returns where the server listens.
func (s *Server) URL() string { return s.url }

// Stop disconnects all clients and waits for that.
func (s *Server) Stop() {
	s.nats.Shutdown()
	s.nats.WaitForShutdown()
}

// secure admits only the two roles, each by its certificate, to its own subjects.
func secure(options *server.Options, path string) error {
	text, err := readCredentials(path)
	if err != nil {
		return err
	}
	b, err := parseBundle(text)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if b.authorities == nil || b.own == nil || !slices.Contains(b.own[0].Leaf.ExtKeyUsage, x509.ExtKeyUsageServerAuth) {
		return fmt.Errorf(`%s is not the hub.pem that "benchmatrix hub init" writes`, path)
	}
	options.TLSConfig = &tls.Config{Certificates: b.own, ClientCAs: b.authorities, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS13}
	options.TLSVerify, options.TLSMap, options.TLSTimeout = true, true, 5
	questions := func() *server.SubjectPermission {
		return &server.SubjectPermission{Allow: []string{workerSubjects + ".>", micro.APIPrefix + ".>"}}
	}
	answers := func() *server.SubjectPermission {
		return &server.SubjectPermission{Allow: []string{inboxSubjects + ".>"}}
	}
	options.Users = []*server.User{
		{Username: roleController, Permissions: &server.Permissions{Publish: questions(), Subscribe: answers()}},
		{Username: roleWorker, Permissions: &server.Permissions{Publish: answers(), Subscribe: questions()}},
	}
	return nil
}

// hubLog passes on errors only.
type hubLog struct {
	log   func(string)
	fatal error
}

func (l *hubLog) Fatalf(format string, v ...any) {
	l.fatal = fmt.Errorf("the hub cannot start: "+format, v...)
}
func (l *hubLog) Errorf(format string, v ...any) { l.log(fmt.Sprintf(format, v...)) }
func (*hubLog) Warnf(string, ...any)             {}
func (*hubLog) Noticef(string, ...any)           {}
func (*hubLog) Debugf(string, ...any)            {}
func (*hubLog) Tracef(string, ...any)            {}
