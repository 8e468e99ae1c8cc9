// Package publisher is Harelane's HTTP gateway: a request comes in, and is
// answered 202 once the broker has confirmed its message.
package publisher

import (
	"context"
	"crypto/tls"
	_ "embed"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-chi/chi/v5"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

//go:embed openapi.json
var openAPI []byte

// Run serves until ctx ends, lets the requests under way finish, and returns
// nil. It does not need the broker to be up. It returns an error for a bad
// setting, and if the broker refuses its first login.
func Run(ctx context.Context, cfg Config) error {
	if err := service.Defaults(&cfg); err != nil {
		return err
	}
	if err := cfg.check(); err != nil {
		return err
	}
	log := service.LoggerOrNop(cfg.Logger)
	secure, err := cfg.TLS.Config(log)
	if err != nil {
		return err
	}
	listener, err := service.Listen("PUBLISHER_ADDR", cfg.Addr, nil)
	if err != nil {
		return err
	}
	defer listener.Close()
	if !service.IsLoopback(listener.Addr()) && len(cfg.APIKeys) == 0 && !cfg.TrustedNetwork {
		return fmt.Errorf("PUBLISHER_ADDR is %q, so anyone on the network could publish: "+
			"set API_KEYS, or TRUSTED_NETWORK=true if all who can reach it are trusted", cfg.Addr)
	}
	pool, err := rabbit.NewPool(cfg.Rabbit, rabbit.PoolOptions{
		Name: "harelane publisher", Size: cfg.PoolSize, Queues: cfg.Queues, FailWhenBlocked: true, Logger: log,
	})
	if err != nil {
		return err
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		<-pool.Done()
		stop()
	}()
	g := newGateway(ctx, cfg, pool)
	server := service.NewServer(g, log)
	server.ReadTimeout = bodyIdleTimeout
	server.WriteTimeout = uploadTimeout + cfg.PublishTimeout + answerTimeout
	server.ConnState, server.ConnContext = g.budget.trackConnection, rememberConn
	listener = meteredListener{listener, g.budget}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	log.Info("POST your jobs here", zap.String("url", service.URL(listener.Addr().String(), secure != nil)+"/publish"),
		zap.String("queue", cfg.Queues[0]), zap.Stringer("addr", listener.Addr()))
	err = service.Serve(ctx, server, listener, cfg.ShutdownTimeout)
	return errors.Join(err, pool.Close())
}

// A gateway is the publisher's HTTP handler.
type gateway struct {
	serving      context.Context // ends when the drain begins
	pool         *rabbit.Pool
	guard        *guard
	budget       *budget
	backlog      backlog
	headers      headerRules
	deadlines    deadlines
	metrics      *metrics
	batchSlots   *semaphore.Weighted
	defaultQueue destination
	maxBody      int

	router  chi.Router
	publish http.HandlerFunc
}

func newGateway(serving context.Context, cfg Config, pool *rabbit.Pool) *gateway {
	g := &gateway{
		serving:      serving,
		pool:         pool,
		guard:        newGuard(cfg.APIKeys),
		budget:       newBudget(int64(cfg.MaxBody)),
		backlog:      backlog{patience: cfg.PublishTimeout * 2 / 5},
		headers:      newHeaderRules(cfg.ForwardHeaders),
		deadlines:    deadlines{timeout: cfg.PublishTimeout},
		batchSlots:   semaphore.NewWeighted(maxBatchesAtOnce),
		defaultQueue: toQueue(cfg.Queues[0]),
		maxBody:      int(cfg.MaxBody),
		router:       chi.NewRouter(),
	}
	g.metrics = newMetrics(pool, g.budget)
	g.publish = g.route("/publish", g.publishBody)
	g.router.Post("/publish", g.publish)
	g.router.Post("/publish/", g.publish)
	g.router.Post("/publish/{message}", g.route("/publish/{message}", g.publishPath))
	g.router.Post("/batch", g.route("/batch", g.publishBatch))
	for path, handler := range map[string]http.HandlerFunc{
		"/healthz":      service.Healthz,
		"/readyz":       service.Readyz(g.ready),
		"/metrics":      g.metrics.handler.ServeHTTP,
		"/openapi.json": serveOpenAPI,
	} {
		g.router.Get(path, handler)
		g.router.Head(path, handler)
	}
	g.router.NotFound(noSuchRoute)
	g.router.MethodNotAllowed(g.wrongMethod)
	return g
}

func (g *gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/publish" && r.Method == http.MethodPost {
		g.publish(w, r) // The router would copy the request.
		return
	}
	g.router.ServeHTTP(w, r)
}

func (g *gateway) ready() error {
	if g.serving.Err() != nil {
		return errors.New("shutting down")
	}
	err := g.pool.Ready()
	if failure, ok := errors.AsType[*rabbit.PublishError](err); ok && g.guard.hasKeys() {
		return failure.Kind // The cause names hosts and users, and this caller has shown no key.
	}
	return err
}

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(openAPI)
}

func noSuchRoute(w http.ResponseWriter, _ *http.Request) {
	newProblem(http.StatusNotFound, "There is no such route. POST to /publish, /batch or /publish/{message}, "+
		"where a slash in the message is written %%2F. /openapi.json describes them.").write(w)
}

func (g *gateway) wrongMethod(w http.ResponseWriter, r *http.Request) {
	allowed := http.MethodPost
	if g.router.Match(chi.NewRouteContext(), http.MethodGet, r.URL.Path) {
		allowed = http.MethodGet
	}
	w.Header().Set("Allow", allowed)
	newProblem(http.StatusMethodNotAllowed, "This route takes only %s.", allowed).write(w)
}
