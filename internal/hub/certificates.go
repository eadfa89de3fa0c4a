package hub

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"benchmatrix/internal/fleet"
)

// The roles. A client's certificate names its role, which the hub takes for its user.
const (
	roleHub        = "hub"
	roleController = "controller"
	roleWorker     = "worker"
)

const validYears = 5

// IssueCredentials writes hub.pem, controller.pem and worker.pem into dir, for
// a hub that is reached at the hosts, and returns their paths. The authority's
// key is not kept, so no further certificate can ever be made.
func IssueCredentials(dir string, hosts []string) ([]string, error) {
	roles := []string{roleHub, roleController, roleWorker}
	var paths []string
	for _, role := range roles {
		path := filepath.Join(dir, role+".pem")
		if _, err := os.Lstat(path); err == nil {
			return nil, fleet.BadSetting(fmt.Errorf("%s exists already, and is never overwritten", path))
		}
		paths = append(paths, path)
	}
	authority := template("benchmatrix fleet")
	authority.IsCA, authority.MaxPathLenZero, authority.KeyUsage = true, true, x509.KeyUsageCertSign
	signer, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	authorityDER, err := x509.CreateCertificate(rand.Reader, authority, authority, signer.Public(), signer)
	if err != nil {
		return nil, err
	}
	texts := make([][]byte, len(roles))
	for i, role := range roles {
		if texts[i], err = issue(leaf(role, hosts), authority, signer); err != nil {
			return nil, fleet.BadSetting(err)
		}
		texts[i] = append(texts[i], pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authorityDER})...)
	}
	err = os.MkdirAll(dir, 0o700)
	for i := 0; i < len(paths) && err == nil; i++ {
		err = os.WriteFile(paths[i], texts[i], 0o600)
	}
	if err != nil {
		for _, path := range paths {
			_ = os.Remove(path) // A part of the set is of no use.
		}
	}
	return paths, err
}

func template(name string) *x509.Certificate {
	// Validity starts a day early, for machines whose clocks are behind.
	now := time.Now()
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: now.AddDate(0, 0, -1), NotAfter: now.AddDate(validYears, 0, 0),
		BasicConstraintsValid: true, KeyUsage: x509.KeyUsageDigitalSignature,
	}
}

// leaf returns the template of a role's certificate. Only the hub's is valid for
// a server, so that a worker cannot pose as the hub.
func leaf(role string, hosts []string) *x509.Certificate {
	c := template("benchmatrix " + role)
	if role != roleHub {
		c.DNSNames, c.ExtKeyUsage = []string{role}, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}
		return c
	}
	c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			c.IPAddresses = append(c.IPAddresses, ip)
		} else {
			c.DNSNames = append(c.DNSNames, host)
		}
	}
	return c
}

// issue signs the template for a new key, and returns both as PEM.
func issue(c, authority *x509.Certificate, signer *ecdsa.PrivateKey) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, certificateErr := x509.CreateCertificate(rand.Reader, c, authority, key.Public(), signer)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	return slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}),
	), errors.Join(certificateErr, keyErr)
}

// OwnHosts returns the names and addresses at which this machine may be reached.
func OwnHosts() []string {
	hosts := []string{"localhost"}
	if name, err := os.Hostname(); err == nil && name != "localhost" {
		hosts = append(hosts, name)
	}
	addresses, _ := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && !network.IP.IsLinkLocalUnicast() {
			hosts = append(hosts, network.IP.String())
		}
	}
	return hosts
}
