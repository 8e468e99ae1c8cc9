// Package amqp serves AMQP 0-9-1: methods in, vhost calls out.
//
// Each connection has two goroutines. The reader parses all that one read
// brought, hands publishes and acknowledgements to the vhost in batches, and
// answers everything else in order. The writer sends those answers, with the
// deliveries and confirms that have come due. They meet in the connection's
// outbox, whose lock is taken before the node's and never held across I/O.
package amqp

import (
	"context"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// Config is what a Server works with.
type Config struct {
	Node    *vhost.Node
	Access  *access.Registry
	Logger  *zap.Logger
	Version string // announced to clients
}

// limits keep one client from taking what the others need.
type limits struct {
	connections int
	handshake   time.Duration // from accepting to connection.open-ok
	goodbye     time.Duration // from connection.close to hanging up
	unsent      int           // bytes of answers that a client may leave unread before it is read no more
	unread      time.Duration // how long it may then go on not reading
	incomplete  int           // bytes of messages that one connection may have begun and not finished
	uploads     int64         // bytes of large messages that all connections may be sending
	slowUpload  time.Duration // how long one may take while others wait for their turn
}

func defaultLimits() limits {
	return limits{
		connections: connectionLimit(),
		handshake:   10 * time.Second,
		goodbye:     2 * time.Second,
		unsent:      8 << 20,
		unread:      2 * time.Minute,
		incomplete:  8 * (vhost.MaxMessageSize + frameMax),
		uploads:     16 * vhost.MaxMessageSize,
		slowUpload:  10 * time.Second,
	}
}

// connectionLimit leaves a quarter of the file descriptors to the store.
func connectionLimit() int {
	const most = 65536
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return most
	}
	return int(min(most, files.Cur/4*3))
}

// Server serves AMQP connections on any number of listeners.
type Server struct {
	cfg        Config
	limits     limits
	uploads    *uploads
	properties wire.RawTable

	ctx  context.Context // done once the server closes
	stop context.CancelCauseFunc
	wg   sync.WaitGroup

	mu          sync.Mutex
	connections int
}

// NewServer returns a server that has no listener yet.
func NewServer(cfg Config) *Server {
	return newServer(cfg, defaultLimits())
}

func newServer(cfg Config, limits limits) *Server {
	if cfg.Logger == nil {
		cfg.Logger = zap.NewNop()
	}
	s := &Server{cfg: cfg, limits: limits, uploads: newUploads(limits), properties: serverProperties(cfg.Version)}
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	return s
}

// Serve accepts connections until the server is closed, and then returns nil.
// It closes the listener, which may be a TLS one.
func (s *Server) Serve(listener net.Listener) error {
	defer listener.Close()
	if !s.join() {
		return nil
	}
	defer s.wg.Done()
	closed := make(chan struct{})
	cancel := context.AfterFunc(s.ctx, func() {
		defer close(closed)
		_ = listener.Close()
	})
	err := s.accept(listener)
	if !cancel() {
		<-closed
		return nil
	}
	return err
}

// join counts a goroutine for Close to wait for, unless it is too late.
func (s *Server) join() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	s.wg.Add(1)
	return true
}

func (s *Server) accept(listener net.Listener) error {
	for {
		socket, err := listener.Accept()
		if err == nil {
			s.admit(socket)
			continue
		}
		if errors.Is(err, net.ErrClosed) {
			return err
		}
		s.cfg.Logger.Warn("cannot accept an AMQP connection", zap.Error(err))
		select {
		case <-time.After(100 * time.Millisecond):
		case <-s.ctx.Done():
			return err
		}
	}
}

func (s *Server) admit(socket net.Conn) {
	if s.count(1) > s.limits.connections {
		s.count(-1)
		s.cfg.Logger.Warn("refused an AMQP connection: too many are open",
			zap.Stringer("remote", socket.RemoteAddr()), zap.Int("limit", s.limits.connections))
		_ = socket.Close()
		return
	}
	s.wg.Go(func() {
		defer s.count(-1)
		s.serve(socket)
	})
}

func (s *Server) count(change int) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.connections += change
	return s.connections
}

// Close stops the listeners, tells every client that the broker is going, and
// waits until their connections have ended. Closing twice is safe.
func (s *Server) Close() {
	s.mu.Lock()
	s.stop(faultf(wire.ConnectionForced, "broker forced connection closure with reason 'shutdown'"))
	s.mu.Unlock()
	s.wg.Wait()
}
