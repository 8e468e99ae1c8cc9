package broker

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/harelane/harelane/broker/internal/manage"
	"github.com/harelane/harelane/pkg/service"
)

// httpDrain is how long management requests may still take once the broker closes.
const httpDrain = time.Second

// serveHTTP loads the definitions, and starts the management API and the metrics.
func (b *Broker) serveHTTP() error {
	amqpName, httpName := "amqp", "http"
	if b.cfg.TLS.Enabled() {
		amqpName, httpName = "amqp/ssl", "https"
	}
	api := manage.New(manage.Config{
		Node: b.node, Access: b.users, Logger: b.cfg.Logger, Version: b.cfg.Version,
		Listeners: []manage.Listener{
			{Protocol: amqpName, Addr: b.amqp.Addr()},
			{Protocol: httpName, Addr: b.http.Addr()},
			{Protocol: httpName + "/prometheus", Addr: b.metrics.Addr()},
		},
	})
	ctx, stop := context.WithCancel(context.Background())
	var servers errgroup.Group
	b.closers = append(b.closers, func() error {
		stop()
		defer api.Close()
		return servers.Wait()
	})
	if b.cfg.Definitions != "" {
		if err := importFile(api, b.cfg.Definitions); err != nil {
			return fmt.Errorf("BROKER_DEFINITIONS: %w", err)
		}
	}
	for listener, handler := range map[net.Listener]http.Handler{b.http: api.Handler(), b.metrics: api.MetricsHandler()} {
		servers.Go(func() error {
			err := service.Serve(ctx, service.NewServer(handler, b.cfg.Logger), listener, httpDrain)
			b.end(err)
			return err
		})
	}
	return nil
}

func importFile(api *manage.Server, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return api.ImportDefinitions(file)
}
