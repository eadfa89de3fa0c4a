package fleet

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"benchmatrix/internal/textfile"
)

func readCredentials(path string) (string, error) {
	data, err := textfile.ReadFile(path, 1<<20)
	if err != nil {
		return "", err
	}
	return textfile.Decode(data)
}

// Bundle is the content of PEM files: the authorities to trust, and optionally
// this machine's own certificate with its key.
type Bundle struct {
	Authorities *x509.CertPool
	Own         []tls.Certificate
}

// ReadBundle reads one PEM file.
func ReadBundle(path string) (Bundle, error) {
	text, err := readCredentials(path)
	if err != nil {
		return Bundle{}, err
	}
	b, err := parseBundle(text)
	if err != nil {
		return Bundle{}, fmt.Errorf("%s: %w", path, err)
	}
	return b, nil
}

func credentialOptions(paths []string) ([]nats.Option, error) {
	var options []nats.Option
	var pems []string
	for _, path := range paths {
		switch text, err := readCredentials(path); {
		case err != nil:
			return nil, fmt.Errorf("--credentials: %w", err)
		case strings.Contains(text, "BEGIN NATS USER JWT"):
			options = append(options, nats.UserCredentialBytes([]byte(text)))
		case strings.Contains(text, "-----BEGIN "):
			pems = append(pems, text)
		default:
			return nil, fmt.Errorf("--credentials: %s is neither a PEM file nor a NATS .creds file", path)
		}
	}
	if len(pems) > 0 {
		b, err := parseBundle(strings.Join(pems, "\n"))
		if err != nil {
			return nil, fmt.Errorf("--credentials %s: %w", strings.Join(paths, ", "), err)
		}
		options = append(options, nats.Secure(&tls.Config{RootCAs: b.Authorities, Certificates: b.Own}))
	}
	return options, nil
}

func parseBundle(text string) (Bundle, error) {
	var b Bundle
	var leaves, intermediates, keys []byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			keys = append(keys, pem.EncodeToMemory(block)...)
		}
		if block.Type != "CERTIFICATE" {
			continue
		}
		certificate, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return b, fmt.Errorf("a certificate is damaged: %w", err)
		}
		if !certificate.IsCA {
			leaves = append(leaves, pem.EncodeToMemory(block)...)
			continue
		}
		if b.Authorities == nil {
			b.Authorities = x509.NewCertPool()
		}
		b.Authorities.AddCert(certificate)
		if certificate.CheckSignatureFrom(certificate) != nil {
			intermediates = append(intermediates, pem.EncodeToMemory(block)...)
		}
	}
	switch {
	case leaves == nil && keys == nil && b.Authorities == nil:
		return b, errors.New("there is no whole certificate")
	case leaves == nil && keys == nil:
		return b, nil
	case leaves == nil || keys == nil:
		return b, errors.New("a certificate and its key are both needed")
	}
	own, err := tls.X509KeyPair(append(leaves, intermediates...), keys)
	b.Own = []tls.Certificate{own}
	return b, err
}
