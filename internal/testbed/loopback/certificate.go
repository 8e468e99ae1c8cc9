package loopback

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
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
	ca, caKey := issue(t, &x509.Certificate{
		Subject:               pkix.Name{CommonName: "Harelane test CA"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}, nil, nil)
	leaf, key := issue(t, &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca, caKey)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)

	c := &Certificate{
		CAFile:   writePEM(t, "ca.pem", "CERTIFICATE", ca.Raw),
		CertFile: writePEM(t, "cert.pem", "CERTIFICATE", leaf.Raw),
		KeyFile:  writePEM(t, "key.pem", "PRIVATE KEY", keyDER),
		roots:    x509.NewCertPool(),
		pair:     tls.Certificate{Certificate: [][]byte{leaf.Raw}, PrivateKey: key},
	}
	c.roots.AddCert(ca)
	return c
}

// ClientConfig trusts the certificate's CA and no other.
func (c *Certificate) ClientConfig() *tls.Config { return &tls.Config{RootCAs: c.roots} }

// ServerConfig serves the certificate.
func (c *Certificate) ServerConfig() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{c.pair}}
}

// issue signs template with a new key. Without a parent it is self-signed.
func issue(t testing.TB, template, parent *x509.Certificate, parentKey *ecdsa.PrivateKey) (*x509.Certificate, *ecdsa.PrivateKey) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	if parent == nil {
		parent, parentKey = template, key
	}
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = time.Now().Add(24 * time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	return cert, key
}

func writePEM(t testing.TB, name, kind string, der []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("make a certificate: %v", err)
	}
}
