// Package manage is the broker's HTTP side: RabbitMQ's management API, the
// dashboard with the few routes that only it needs, Prometheus metrics, and
// definitions files.
//
// routes.go lists every route with the right that it needs. Counts are read
// from the node at each request; only rates and history come from the sampler.
package manage

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/pkg/service"
)

const (
	product = "Harelane"
	// rabbitVersion is the release whose API this package follows. Tools choose
	// their behaviour by it.
	rabbitVersion = "4.2.0"
)

// Config connects the API to a broker.
type Config struct {
	Node      *vhost.Node
	Access    *access.Registry
	Logger    *zap.Logger
	Version   string
	Listeners []Listener
}

// Listener is one of the broker's open ports.
type Listener struct {
	// Protocol is RabbitMQ's name for it: "amqp", "amqp/ssl", "http", "https",
	// "http/prometheus" or "https/prometheus".
	Protocol string
	Addr     net.Addr
}

// Server answers management requests for one node.
type Server struct {
	node      *vhost.Node
	access    *access.Registry
	log       *zap.Logger
	version   string
	listeners []Listener
	nodeName  string

	origins  http.CrossOriginProtection
	sessions sessions
	sampler  *sampler

	largeBody chan struct{} // holds a token while one is in memory
	readers   chan struct{} // holds a token for each answer with messages in it

	stop    context.CancelFunc
	running sync.WaitGroup
}

// New starts sampling the node. The caller must Close the server.
func New(cfg Config) *Server {
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(host, ".")
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{
		node:      cfg.Node,
		access:    cfg.Access,
		log:       service.LoggerOrNop(cfg.Logger),
		version:   cmp.Or(cfg.Version, "dev"),
		listeners: cfg.Listeners,
		nodeName:  "harelane@" + cmp.Or(host, "localhost"),
		sampler:   newSampler(cfg.Node),
		largeBody: make(chan struct{}, 1),
		readers:   make(chan struct{}, maxReaders),
		stop:      stop,
	}
	s.running.Go(func() { s.sampler.run(ctx) })
	return s
}

// Close stops the sampling. Closing twice is safe.
func (s *Server) Close() {
	s.stop()
	s.running.Wait()
}
