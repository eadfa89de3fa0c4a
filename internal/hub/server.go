// Package hub is the embedded NATS server of "benchmatrix hub", and its certificates.
// Only the command imports it, so that a program that imports exec compiles no NATS server.
package hub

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

	"benchmatrix/internal/fleet"
)

// Server is an embedded NATS server.
type Server struct {
	nats *server.Server
	url  string
}

// Start runs a server at a "HOST:PORT". credentials is the path of hub.pem,
// which may be empty on loopback only. log receives errors about clients.
func Start(listen, credentials string, log func(string)) (*Server, error) {
	host, portText, err := net.SplitHostPort(listen)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil {
		return nil, fleet.BadSetting(fmt.Errorf("--listen %q is not an address such as 127.0.0.1:4222", listen))
	}
	options := &server.Options{Host: host, Port: cmp.Or(int(port), server.RANDOM_PORT), NoSigs: true, NoSystemAccount: true}
	scheme := "nats"
	if credentials != "" {
		if err := secure(options, credentials); err != nil {
			return nil, fleet.BadSetting(fmt.Errorf("--credentials: %w", err))
		}
		scheme = "tls"
	} else if !fleet.IsLoopback(host) {
		return nil, fleet.BadSetting(fmt.Errorf("%s is beyond loopback, where anyone could start load. That needs TLS and credentials:\n"+
			"  benchmatrix hub init DIR\n  benchmatrix hub --listen %[1]s --credentials DIR/hub.pem", listen))
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	logger := &errorLogger{log: log}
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

// secure turns on TLS. It admits only controllers and workers, by their certificates,
// and limits each role to its own subjects.
func secure(options *server.Options, path string) error {
	b, err := fleet.ReadBundle(path)
	if err != nil {
		return err
	}
	if b.Authorities == nil || b.Own == nil || !slices.Contains(b.Own[0].Leaf.ExtKeyUsage, x509.ExtKeyUsageServerAuth) {
		return fmt.Errorf(`%s is not the hub.pem that "benchmatrix hub init" writes`, path)
	}
	options.TLSConfig = &tls.Config{Certificates: b.Own, ClientCAs: b.Authorities, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS13}
	options.TLSVerify, options.TLSMap, options.TLSTimeout = true, true, 5
	requests := func() *server.SubjectPermission {
		return &server.SubjectPermission{Allow: []string{fleet.WorkerSubjects + ".>", micro.APIPrefix + ".>"}}
	}
	responses := func() *server.SubjectPermission {
		return &server.SubjectPermission{Allow: []string{fleet.InboxSubjects + ".>"}}
	}
	options.Users = []*server.User{
		{Username: roleController, Permissions: &server.Permissions{Publish: requests(), Subscribe: responses()}},
		{Username: roleWorker, Permissions: &server.Permissions{Publish: responses(), Subscribe: requests()}},
	}
	return nil
}

// errorLogger is a NATS logger that passes on errors only.
type errorLogger struct {
	log   func(string)
	fatal error
}

func (l *errorLogger) Fatalf(format string, v ...any) {
	l.fatal = fmt.Errorf("the hub cannot start: "+format, v...)
}
func (l *errorLogger) Errorf(format string, v ...any) { l.log(fmt.Sprintf(format, v...)) }
func (*errorLogger) Warnf(string, ...any)             {}
func (*errorLogger) Noticef(string, ...any)           {}
func (*errorLogger) Debugf(string, ...any)            {}
func (*errorLogger) Tracef(string, ...any)            {}
