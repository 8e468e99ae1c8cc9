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
