package consumer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"golang.org/x/term"
	"golang.org/x/time/rate"

	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

const (
	webhookTimeout = 5 * time.Minute
	handlerTimeout = 24 * time.Hour
	// cancelGrace is how long a stop waits for handlers that it has cancelled.
	cancelGrace = 2 * time.Second
)

// Run has handler do the jobs in cfg.Queues until ctx ends. It waits for the
// broker, and reconnects by itself.
//
// When ctx ends, running handlers get cfg.ShutdownTimeout to finish and are then
// cancelled. All that is unfinished goes back to its queue, and Run returns nil.
// It returns an error for a bad setting, or if the broker refuses its login.
func Run(ctx context.Context, cfg Config, handler Handler) error {
	if handler == nil {
		return errors.New("consumer.Run needs a handler")
	}
	if err := cfg.complete(); err != nil {
		return err
	}
	return newConsumer(cfg, handler).run(ctx)
}

// RunBuiltin is Run with one of Harelane's own handlers: the command, if there
// is one; the webhook, if cfg.WebhookURL is set; and otherwise the log handler.
func RunBuiltin(ctx context.Context, cfg Config, command []string) error {
	if err := cfg.complete(); err != nil {
		return err
	}
	if cfg.Stdout == nil {
		cfg.Stdout = os.Stdout
	}
	c := newConsumer(cfg, nil)
	switch {
	case len(command) > 0 && cfg.WebhookURL != "":
		return errors.New("both a command and WEBHOOK_URL are given; keep one")
	case len(command) > 0:
		handler, err := newCommand(command, cfg.Stdout)
		if err != nil {
			return err
		}
		c.handler = handler.handle
		c.log.Info("running a command for each message", zap.String("command", handler.path))
	case cfg.WebhookURL != "":
		handler, err := newWebhook(&cfg)
		if err != nil {
			return err
		}
		defer handler.transport.CloseIdleConnections()
		c.handler, c.timeout = handler.handle, cmp.Or(cfg.HandlerTimeout, webhookTimeout)
		c.log.Info("delivering each message by POST", zap.String("host", handler.target.Host), zap.Bool("signed", len(handler.keys) > 0))
	case len(cfg.WebhookSecrets) > 0 || cfg.WebhookHeaders != "":
		// The log handler would use up jobs that were meant for a target.
		return errors.New("WEBHOOK_SECRET or WEBHOOK_HEADERS is set, but WEBHOOK_URL is not; set it, or unset them")
	default:
		c.printer = newPrinter(cfg.Stdout, wantsConsole(&cfg))
		c.handler = c.printOne
		c.log.Info("only printing each message, which then leaves its queue; to do real work, set WEBHOOK_URL or give a command after --")
	}
	return c.run(ctx)
}

func wantsConsole(cfg *Config) bool {
	if file, ok := cfg.Stdout.(*os.File); ok && cfg.LogFormat == "" {
		return term.IsTerminal(int(file.Fd()))
	}
	return strings.EqualFold(cfg.LogFormat, "console")
}

// A consumer is one replica. A feed for each queue puts jobs into the inbox, and
// workers take them out, call the handler and settle them with the broker.
type consumer struct {
	cfg      Config
	log      *zap.Logger
	handler  Handler
	printer  *printer // set for the log handler
	timeout  time.Duration
	budget   int // bytes of messages that one queue may have in memory
	queues   []*queue
	registry *prometheus.Registry
	inbox    *inbox
	breaker  breaker
	limiter  *rate.Limiter
	pool     *rabbit.Pool        // for retries, dead letters and replies
	workers  sync.WaitGroup      // and the goroutines that settle for them
	aside    *semaphore.Weighted // bounds those goroutines
	stuck    atomic.Int64        // copies that the broker refuses

	// A stop ends accepting at once, and working after ShutdownTimeout.
	accepting, working context.Context
	stop               context.CancelCauseFunc

	// Every attempt holds floor for reading; a suspect's holds it for writing.
	floor  sync.RWMutex
	excuse excuse // guarded by floor
}

// A queue is what outlasts the connections that feed from it.
type queue struct {
	name       string
	metrics    queueMetrics
	subscribed atomic.Bool
}

func newConsumer(cfg Config, handler Handler) *consumer {
	c := &consumer{
		cfg:      cfg,
		log:      cfg.Logger,
		handler:  handler,
		timeout:  cmp.Or(cfg.HandlerTimeout, handlerTimeout),
		budget:   memoryBudget() / len(cfg.Queues),
		registry: prometheus.NewRegistry(),
		inbox:    newInbox(),
		aside:    semaphore.NewWeighted(asideBytes),
		breaker:  breaker{log: cfg.Logger},
	}
	if cfg.RateLimit > 0 {
		// A burst of 10 ms makes up for timers that fire late.
		c.limiter = rate.NewLimiter(rate.Limit(cfg.RateLimit), max(1, int(min(cfg.RateLimit, 1e9)/100)))
	}
	for _, name := range cfg.Queues {
		c.queues = append(c.queues, &queue{name: name, metrics: newQueueMetrics(c.registry, name)})
	}
	return c
}

var errStopped = errors.New("stopped")

func (c *consumer) run(ctx context.Context) error {
	// Connections and health checks outlast ctx, for the drain.
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer disconnect()
	var cancelHandlers context.CancelFunc
	c.working, cancelHandlers = context.WithCancel(connected)
	defer cancelHandlers()
	c.accepting, c.stop = context.WithCancelCause(c.working)

	if err := c.serveHealth(connected, &background); err != nil {
		return err
	}
	var err error
	c.pool, err = rabbit.NewPool(c.cfg.Rabbit, rabbit.PoolOptions{Name: "harelane consumer copies", Queues: c.cfg.Queues, Logger: c.log})
	if err != nil {
		return err
	}
	background.Go(func() {
		select {
		case <-c.pool.Done():
		case <-connected.Done():
		}
		c.stop(c.pool.Close())
	})
	for _, q := range c.queues {
		session := func(ctx context.Context, receiver *rabbit.Receiver) error { return c.feedFrom(ctx, q, receiver) }
		background.Go(func() {
			c.stop(rabbit.Receive(connected, c.cfg.Rabbit, "harelane consumer of "+q.name, c.log, session))
		})
	}
	idle := c.startWorkers()

	select {
	case <-ctx.Done():
		c.stop(errStopped)
	case <-c.accepting.Done():
	}
	c.drain(idle, cancelHandlers)
	if err := context.Cause(c.accepting); !errors.Is(err, errStopped) {
		return err
	}
	return nil
}

func (c *consumer) serveHealth(ctx context.Context, background *sync.WaitGroup) error {
	if c.cfg.Addr == "" || strings.EqualFold(c.cfg.Addr, "off") {
		return nil
	}
	secure, err := c.cfg.TLS.Config(c.log)
	if err != nil {
		return err
	}
	listener, err := service.Listen("CONSUMER_ADDR", c.cfg.Addr, secure)
	if err != nil {
		return err
	}
	c.log.Info("serving health and metrics", zap.Stringer("addr", listener.Addr()))
	server := service.NewServer(c.routes(), c.log)
	background.Go(func() { c.stop(service.Serve(ctx, server, listener, time.Second)) })
	return nil
}

// startWorkers returns a channel that is closed when all have ended.
func (c *consumer) startWorkers() <-chan struct{} {
	if c.printer != nil {
		c.workers.Go(c.printBursts)
	} else {
		for range c.cfg.Workers {
			c.workers.Go(c.work)
		}
	}
	idle := make(chan struct{})
	go func() {
		c.workers.Wait()
		close(idle)
	}()
	return idle
}

// drain returns when the workers are idle, or past helping. What they have not
// acked goes back as the connections close, all at once and so in order.
func (c *consumer) drain(idle <-chan struct{}, cancelHandlers func()) {
	c.inbox.close()
	c.log.Info("stopping")
	select {
	case <-idle:
		return
	case <-time.After(c.cfg.ShutdownTimeout):
	}
	c.log.Warn("cancelling the handlers that outlasted SHUTDOWN_TIMEOUT; their messages go back to the queue")
	cancelHandlers()
	select {
	case <-idle:
	case <-time.After(cancelGrace):
		c.log.Warn("not waiting for handlers that ignore their context")
	}
}

// ready returns nil while every queue is being consumed.
func (c *consumer) ready() error {
	if c.accepting.Err() != nil {
		return errors.New("stopping")
	}
	for _, q := range c.queues {
		if !q.subscribed.Load() {
			return fmt.Errorf("not subscribed to %q", q.name)
		}
	}
	if c.stuck.Load() > 0 {
		return errors.New("the broker refuses a retry or a dead letter; see the log")
	}
	return nil
}
