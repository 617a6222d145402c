package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// ClientName is the common name of Certificates.Client.
const ClientName = "weir"

// KeyPair is a certificate and its key, in memory and as PEM files.
type KeyPair struct {
	CertFile, KeyFile string
	TLS               tls.Certificate
}

// Certificates is a throw-away authority, with a server certificate for
// localhost and 127.0.0.1 and a client certificate for ClientName.
type Certificates struct {
	CA, Server, Client KeyPair

	dir string
}

// WriteCertificates makes a new authority and writes its files into dir.
func WriteCertificates(dir string) (*Certificates, error) {
	c := &Certificates{dir: dir}
	var err error
	c.CA, err = c.sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Weir lab CA"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	})
	if err != nil {
		return nil, err
	}
	c.Server, err = c.sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	})
	if err != nil {
		return nil, err
	}
	c.Client, err = c.IssueClient(ClientName)
	return c, err
}

// NewCertificates makes a new authority in the test's temporary directory.
func NewCertificates(t testing.TB) *Certificates {
	t.Helper()
	c, err := WriteCertificates(t.TempDir())
	Require(t, err)
	return c
}

// IssueClient signs a client certificate. Kubernetes takes its organizations
// for groups.
func (c *Certificates) IssueClient(name string, organizations ...string) (KeyPair, error) {
	return c.sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: organizations},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
}

// ServerConfig serves the server certificate and verifies any client's. Set
// its ClientAuth to demand one.
func (c *Certificates) ServerConfig() *tls.Config {
	return &tls.Config{
		Certificates: []tls.Certificate{c.Server.TLS},
		ClientCAs:    c.pool(),
		ClientAuth:   tls.VerifyClientCertIfGiven,
		MinVersion:   tls.VersionTLS12,
	}
}

// ClientConfig trusts the authority and offers the client certificate.
func (c *Certificates) ClientConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.Client.TLS}, RootCAs: c.pool(), MinVersion: tls.VersionTLS12}
}

func (c *Certificates) pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(c.CA.TLS.Leaf)
	return pool
}

func (c *Certificates) sign(template *x509.Certificate) (KeyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return KeyPair{}, err
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 7)
	issuer, issuerKey := c.CA.TLS.Leaf, c.CA.TLS.PrivateKey
	if template.IsCA {
		issuer, issuerKey = template, key
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	if err != nil {
		return KeyPair{}, err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return KeyPair{}, err
	}

	base := filepath.Join(c.dir, rand.Text())
	pair := KeyPair{CertFile: base + ".crt", KeyFile: base + ".key"}
	err = errors.Join(writePEM(pair.CertFile, "CERTIFICATE", certDER), writePEM(pair.KeyFile, "EC PRIVATE KEY", keyDER))
	if err != nil {
		return KeyPair{}, err
	}
	pair.TLS, err = tls.LoadX509KeyPair(pair.CertFile, pair.KeyFile)
	return pair, err
}

func writePEM(path, kind string, der []byte) error {
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}
