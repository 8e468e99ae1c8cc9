package service

import (
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"sync"

	"go.uber.org/zap"
)

// TLS holds the certificate with which a process serves its listeners.
type TLS struct {
	CertFile string `env:"TLS_CERT_FILE"`
	KeyFile  string `env:"TLS_KEY_FILE"`
}

// Enabled reports whether a certificate is configured.
func (t TLS) Enabled() bool { return t.CertFile != "" || t.KeyFile != "" }

// Config loads the certificate, and again for the first connection after its
// files have changed. It returns nil if TLS is not enabled. Log may be nil.
func (t TLS) Config(log *zap.Logger) (*tls.Config, error) {
	if !t.Enabled() {
		return nil, nil
	}
	if t.CertFile == "" || t.KeyFile == "" {
		return nil, errors.New("only one of TLS_CERT_FILE and TLS_KEY_FILE is set; set both, or neither")
	}
	pair := &keyPair{files: t, log: LoggerOrNop(log)}
	if err := pair.refresh(); err != nil {
		return nil, err
	}
	return &tls.Config{GetCertificate: pair.current, MinVersion: tls.VersionTLS12}, nil
}

// A keyPair is the latest certificate that its files have held together with its key.
type keyPair struct {
	files TLS
	log   *zap.Logger

	mu          sync.Mutex
	certificate *tls.Certificate
	loadedFrom  [2]fileVersion
	failing     bool
}

func (p *keyPair) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.refresh()
	if err != nil && !p.failing {
		p.log.Warn("cannot load the changed certificate; serving the old one until that works", zap.Error(err))
	}
	p.failing = err != nil
	return p.certificate, nil
}

func (p *keyPair) refresh() error {
	versions := [2]fileVersion{versionOf(p.files.CertFile), versionOf(p.files.KeyFile)}
	if p.certificate != nil && versions == p.loadedFrom {
		return nil
	}
	certificate, err := tls.LoadX509KeyPair(p.files.CertFile, p.files.KeyFile)
	if err != nil {
		return fmt.Errorf("TLS_CERT_FILE is %q and TLS_KEY_FILE is %q; expected a PEM certificate and its key: %w",
			p.files.CertFile, p.files.KeyFile, err)
	}
	p.certificate, p.loadedFrom = &certificate, versions
	return nil
}

type fileVersion struct{ modified, size int64 }

func versionOf(path string) fileVersion {
	info, err := os.Stat(path)
	if err != nil {
		return fileVersion{} // Loading the file says what is wrong.
	}
	return fileVersion{info.ModTime().UnixNano(), info.Size()}
}
