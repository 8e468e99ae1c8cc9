// Package broker is Harelane's single-node AMQP 0-9-1 server, with RabbitMQ's management API, a
// dashboard and Prometheus metrics. It confirms a message only once that is synced to disk.
//
// It starts in milliseconds, so a test can have a real broker of its own.
package broker

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/amqp"
	"github.com/harelane/harelane/broker/internal/disk"
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/pkg/service"
)

// Broker is a running broker.
type Broker struct {
	cfg                 Config
	node                *vhost.Node
	users               *access.Registry
	amqp, http, metrics net.Listener

	closers   []func() error // run last to first
	workers   sync.WaitGroup
	closeOnce sync.Once
	closeErr  error

	done     chan struct{}
	doneOnce sync.Once
	failure  error
}

// Start opens the data folder and serves it. When it returns, clients can log in.
func Start(cfg Config) (*Broker, error) {
	if err := service.Defaults(&cfg); err != nil {
		return nil, err
	}
	cfg.Logger = service.LoggerOrNop(cfg.Logger)
	cfg.Version = cmp.Or(cfg.Version, "devel")
	var err error
	if cfg.DataDir, err = filepath.Abs(cfg.DataDir); err != nil { // So that logs and errors say where the data is.
		return nil, fmt.Errorf("BROKER_DATA_DIR: %w", err)
	}
	b := &Broker{cfg: cfg, done: make(chan struct{})}
	for _, step := range []func() error{b.openData, b.openAccounts, b.listen, b.serveHTTP, b.serveAMQP} {
		if err := step(); err != nil {
			_ = b.Close() // The first error says more.
			return nil, err
		}
	}
	cfg.Logger.Info("ready", zap.String("dashboard", service.URL(b.HTTPAddr(), cfg.TLS.Enabled())), zap.String("user", cfg.User),
		zap.String("amqp", b.AMQPAddr()), zap.String("metrics", b.MetricsAddr()), zap.String("data", cfg.DataDir))
	return b, nil
}

func (b *Broker) openData() error {
	folder, err := disk.OpenDir(b.cfg.DataDir)
	if err != nil {
		return err
	}
	b.closers = append(b.closers, folder.Close)
	stored, err := store.Open(folder, store.Options{Logger: b.cfg.Logger})
	if err != nil {
		return err
	}
	b.node, err = vhost.Open(stored, vhost.Config{Logger: b.cfg.Logger, DedupWindow: b.cfg.DedupWindow})
	if err != nil {
		return err
	}
	b.closers = append(b.closers, b.node.Close)
	b.run(func() error {
		<-b.node.Failed()
		return b.node.Err()
	})
	return nil
}

func (b *Broker) openAccounts() (err error) {
	b.users, err = access.Open(access.Config{
		Store: b.node, AdminUser: b.cfg.User, AdminPassword: b.cfg.Password.Reveal(), TrustedNetwork: b.cfg.TrustedNetwork,
	})
	if err != nil {
		return err
	}
	if _, ok := b.node.VHost(b.cfg.VHost); !ok {
		if _, err := b.node.PutVHost(b.cfg.VHost, vhost.Metadata{}); err != nil {
			return fmt.Errorf("RABBIT_VHOST: %w", err)
		}
	}
	return b.users.Update(func(e *access.Edit) error { return e.SetPermission(b.cfg.User, b.cfg.VHost, access.Everything) })
}

func (b *Broker) listen() error {
	secure, err := b.cfg.TLS.Config(b.cfg.Logger)
	if err != nil {
		return err
	}
	amqpSetting, amqpAddr := b.cfg.amqpAddr()
	for _, l := range []struct {
		listener      *net.Listener
		setting, addr string
	}{
		{&b.amqp, amqpSetting, amqpAddr},
		{&b.http, "BROKER_HTTP_ADDR", b.cfg.HTTPAddr},
		{&b.metrics, "BROKER_METRICS_ADDR", b.cfg.MetricsAddr},
	} {
		if *l.listener, err = service.Listen(l.setting, l.addr, secure); err != nil {
			return err
		}
		b.closers = append(b.closers, func() error {
			_ = (*l.listener).Close() // Its server has closed it, if it got one.
			return nil
		})
	}
	return nil
}

func (b *Broker) serveAMQP() error {
	server := amqp.NewServer(amqp.Config{Node: b.node, Access: b.users, Logger: b.cfg.Logger, Version: b.cfg.Version})
	b.closers = append(b.closers, func() error {
		b.node.Stopping()
		server.Close()
		return nil
	})
	b.run(func() error { return server.Serve(b.amqp) })
	return nil
}

// run starts a part of the broker. If one ends before Close, the broker has failed.
func (b *Broker) run(part func() error) {
	b.workers.Go(func() { b.end(part()) })
}

func (b *Broker) end(failure error) {
	b.doneOnce.Do(func() {
		b.failure = failure
		close(b.done)
	})
}

// AMQPAddr is the host and port on which the broker serves AMQP.
func (b *Broker) AMQPAddr() string { return b.amqp.Addr().String() }

// HTTPAddr is the host and port of the dashboard and the management API.
func (b *Broker) HTTPAddr() string { return b.http.Addr().String() }

// MetricsAddr is the host and port of the Prometheus metrics.
func (b *Broker) MetricsAddr() string { return b.metrics.Addr().String() }

// Done is closed when the broker has failed, as after a failed sync, or is closing. Close says why.
func (b *Broker) Done() <-chan struct{} { return b.done }

// Close ends all connections and saves what is in memory. It returns the failure that stopped the
// broker, if one did. Closing twice is safe.
func (b *Broker) Close() error {
	b.closeOnce.Do(func() {
		b.end(nil)
		var err error
		for _, closer := range slices.Backward(b.closers) {
			err = errors.Join(err, closer())
		}
		b.workers.Wait()
		b.closeErr = cmp.Or(b.failure, err)
	})
	return b.closeErr
}
