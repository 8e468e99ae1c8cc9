package loopback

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

// Certificate is a server certificate for localhost, signed by a private CA of its own.
type Certificate struct {
	CAFile, CertFile, KeyFile string // PEM

	roots *x509.CertPool
	pair  tls.Certificate
}

// NewCertificate makes a CA and a certificate in the test's temporary folder.
func NewCertificate(t testing.TB) *Certificate {
	t.Helper()
	c, err := WriteCertificate(t.TempDir())
	if err != nil {
		t.Fatalf("make a certificate: %v", err)
	}
	return c
}

// WriteCertificate makes a CA and a certificate in dir.
func WriteCertificate(dir string) (*Certificate, error) {
	ca, caKey, err := issue(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Harelane test CA"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil, nil)
	if err != nil {
		return nil, err
	}
	leaf, key, err := issue(&x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca, caKey)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}

	c := &Certificate{
		CAFile:   filepath.Join(dir, "ca.pem"),
		CertFile: filepath.Join(dir, "cert.pem"),
		KeyFile:  filepath.Join(dir, "key.pem"),
		roots:    x509.NewCertPool(),
		pair:     tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key},
	}
	c.roots.AddCert(ca)
	return c, errors.Join(
		writePEM(c.CAFile, "CERTIFICATE", ca.Raw),
		writePEM(c.CertFile, "CERTIFICATE", leaf.Raw),
		writePEM(c.KeyFile, "PRIVATE KEY", keyDER),
	)
}

// ClientConfig trusts the certificate's CA and no other.
func (c *Certificate) ClientConfig() *tls.Config { return &tls.Config{RootCAs: c.roots} }

// ServerConfig serves the certificate.
func (c *Certificate) ServerConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.pair}}
}

// issue signs template with a new key. Without a parent it is self-signed.
func issue(template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	if parent == nil {
		parent, parentKey = template, key
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().Add(24 * time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		return nil, nil, err
	}
	cert, err := x509.ParseCertificate(der)
	return cert, key, err
}

func writePEM(path, kind string, der []byte) error {
	return os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
}
