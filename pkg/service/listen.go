package service

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"syscall"
)

// TLS holds the certificate with which a process serves its listeners.
type TLS struct {
	CertFile string `env:"TLS_CERT_FILE"`
	KeyFile  string `env:"TLS_KEY_FILE"`
}

// Enabled reports whether a certificate is configured.
func (t TLS) Enabled() bool { return t.CertFile != "" || t.KeyFile != "" }

// Config loads the certificate. It returns nil if TLS is not enabled.
func (t TLS) Config() (*tls.Config, error) {
	if !t.Enabled() {
		return nil, nil
	}
	if t.CertFile == "" || t.KeyFile == "" {
		return nil, errors.New("only one of TLS_CERT_FILE and TLS_KEY_FILE is set; set both, or neither")
	}
	certificate, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("TLS_CERT_FILE is %q and TLS_KEY_FILE is %q; expected a PEM certificate and its key: %w",
			t.CertFile, t.KeyFile, err)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}, nil
}

// Listen opens a TCP listener on addr, with TLS unless secure is nil. A bare
// port means that port on 127.0.0.1. Errors name setting as the one to change.
func Listen(setting, addr string, secure *tls.Config) (net.Listener, error) {
	if _, err := strconv.Atoi(addr); err == nil {
		addr = "127.0.0.1:" + addr
	}
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, BadSetting(setting, addr, "HOST:PORT, such as 127.0.0.1:8080, or :PORT for every interface")
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", addr)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("%s is already in use: stop the program that listens there, or choose another port with %s", addr, setting)
	case errors.Is(err, syscall.EACCES):
		return nil, fmt.Errorf("this user may not listen on %s: choose a port above 1023 with %s", addr, setting)
	case err != nil:
		return nil, fmt.Errorf("%s is %q; expected an address of this machine: %w", setting, addr, err)
	case secure != nil:
		return tls.NewListener(listener, secure), nil
	}
	return listener, nil
}

// IsLoopback reports whether addr, of a listener or of a peer, is a loopback address.
func IsLoopback(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}
