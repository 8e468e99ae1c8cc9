package service

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"go.uber.org/zap"
)

// NewServer returns an HTTP server that no slow or silent client can hold for
// long. A handler that needs more time asks http.ResponseController for it.
func NewServer(handler http.Handler, log *zap.Logger) *http.Server {
	// net/http reports clients' faults here, such as a failed TLS handshake.
	errorLog, _ := zap.NewStdLogAt(LoggerOrNop(log), zap.WarnLevel)
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		WriteTimeout:      2 * time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          errorLog,
	}
}

// Serve runs server on listener until ctx ends. It then gives the requests
// under way up to drain to finish, closes the rest, and returns nil.
func Serve(ctx context.Context, server *http.Server, listener net.Listener, drain time.Duration) error {
	stopped := make(chan error, 1)
	go func() { stopped <- server.Serve(listener) }()
	select {
	case err := <-stopped:
		_ = server.Close()
		return fmt.Errorf("serve HTTP on %s: %w", listener.Addr(), err)
	case <-ctx.Done():
	}
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), drain)
	defer cancel()
	if server.Shutdown(deadline) != nil {
		_ = server.Close()
	}
	<-stopped //nolint:errcheck // It is http.ErrServerClosed.
	return nil
}

// Healthz answers 200 for as long as the process serves HTTP.
func Healthz(w http.ResponseWriter, _ *http.Request) {
	writeText(w, http.StatusOK, "ok")
}

// Readyz answers 200 while ready returns nil, and otherwise 503 with its error.
func Readyz(ready func() error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			writeText(w, http.StatusServiceUnavailable, err.Error())
			return
		}
		writeText(w, http.StatusOK, "ready")
	}
}

func writeText(w http.ResponseWriter, status int, line string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = fmt.Fprintln(w, line)
}
