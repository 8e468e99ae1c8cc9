package service_test

import (
	"crypto/tls"
	"errors"
	"io"
	"os"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/pkg/service"
)

func TestRenewedCertificateIsServedOnceItsKeyHasFollowed(t *testing.T) {
	old, renewed := loopback.NewCertificate(t), loopback.NewCertificate(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	issued := time.Now().AddDate(0, -2, 0)
	check(errors.Join(os.Chtimes(old.CertFile, issued, issued), os.Chtimes(old.KeyFile, issued, issued)))
	core, warnings := observer.New(zap.WarnLevel)
	secure, err := service.TLS{CertFile: old.CertFile, KeyFile: old.KeyFile}.Config(zap.New(core))
	check(err)
	listener, err := service.Listen("ADDR", "0", secure)
	check(err)
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.Copy(io.Discard, conn)
			_ = conn.Close()
		}
	}()
	expect := func(served *loopback.Certificate) {
		t.Helper()
		conn, err := tls.Dial("tcp", listener.Addr().String(), served.ClientConfig())
		check(err)
		_ = conn.Close()
	}

	expect(old)
	check(os.Rename(renewed.CertFile, old.CertFile))
	expect(old)
	expect(old)
	check(os.Rename(renewed.KeyFile, old.KeyFile))
	expect(renewed)
	if warnings.Len() != 1 {
		t.Errorf("the half-done renewal gave the warnings %v", warnings.All())
	}
}
