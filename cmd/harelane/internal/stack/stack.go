// Package stack runs broker, publisher and consumer in one process. They still
// talk through the broker's socket, as they do when they are apart.
package stack

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/consumer"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
	"github.com/harelane/harelane/publisher"
)

// Config holds the settings of all three.
type Config struct {
	Broker    broker.Config
	Publisher publisher.Config
	Consumer  consumer.Config
}

// Run serves until ctx ends or one of the three fails. The broker starts first
// and stops last, so the other two can finish what they have begun.
func Run(ctx context.Context, cfg Config, log *zap.Logger, command []string) error {
	cfg.Broker.Logger, cfg.Publisher.Logger, cfg.Consumer.Logger = log.Named("broker"), log.Named("publisher"), log.Named("consumer")
	if namesAnotherBroker(cfg.Publisher.Rabbit) {
		log.Warn("up runs its own broker, and ignores RABBIT_HOST and RABBIT_URL; " +
			"to use the broker that they name, run `harelane publisher` and `harelane consumer`")
	}
	running, err := broker.Start(cfg.Broker)
	if err != nil {
		return err
	}
	err = runPair(ctx, running, cfg, command)
	// If the broker has failed, that is the cause of all else.
	return cmp.Or(running.Close(), err)
}

func namesAnotherBroker(settings rabbit.Config) bool {
	return settings.URL != "" || slices.ContainsFunc(settings.Hosts, func(host string) bool { return !service.IsLocalhost(host) })
}

func runPair(ctx context.Context, running *broker.Broker, cfg Config, command []string) error {
	own, err := wayTo(running.AMQPAddr(), cfg.Publisher.Rabbit, cfg.Publisher.TLS)
	if err != nil {
		return err
	}
	cfg.Publisher.Rabbit, cfg.Consumer.Rabbit = own, own

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return publisher.Run(ctx, cfg.Publisher) })
	group.Go(func() error { return consumer.RunBuiltin(ctx, cfg.Consumer, command) })
	select {
	case <-running.Done():
		stop()
	case <-ctx.Done():
	}
	return group.Wait()
}

// wayTo points settings at this process's broker, wherever RABBIT_HOST and RABBIT_URL point.
func wayTo(listen string, settings rabbit.Config, secure service.TLS) (rabbit.Config, error) {
	settings.Hosts, settings.URL, settings.CAFile = []string{service.Dialable(listen)}, "", ""
	served, err := secure.Config(nil)
	if served == nil {
		return settings, err
	}
	certificate, err := served.GetCertificate(nil)
	if err != nil {
		return settings, err
	}

	// Trust the broker's own certificate, under a name that it lists.
	address := url.URL{
		Scheme: "amqps",
		User:   url.UserPassword(settings.User, settings.Password.Reveal()),
		Host:   settings.Hosts[0],
		Path:   "/" + settings.Vhost,
	}
	if leaf := certificate.Leaf; len(leaf.DNSNames) > 0 {
		address.RawQuery = "server_name_indication=" + strings.Replace(leaf.DNSNames[0], "*", "any", 1)
	} else if len(leaf.IPAddresses) > 0 {
		address.RawQuery = "server_name_indication=" + leaf.IPAddresses[0].String()
	}
	address.RawPath = "/" + url.PathEscape(settings.Vhost)
	settings.URL, settings.CAFile = service.Secret(address.String()), secure.CertFile
	return settings, nil
}
