package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/harelane/harelane/cmd/harelane/internal/health"
	"github.com/harelane/harelane/pkg/service"
)

var serviceCommands = []string{"up", "broker", "publisher", "consumer"}

// healthSettings say where each service answers /readyz.
type healthSettings struct {
	Broker    string `env:"BROKER_METRICS_ADDR" envDefault:"127.0.0.1:15692"`
	Publisher string `env:"PUBLISHER_ADDR" envDefault:"127.0.0.1:8080"`
	Consumer  string `env:"CONSUMER_ADDR"`
	TLS       service.TLS
}

func healthCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "health [SERVICE]",
		Short: "Exit 0 if this container's service is ready",
		Long: `Exit 0 if this container's service is ready, and otherwise say why not.

It finds the service among the running processes, unless one is named: up,
broker, publisher or consumer. Its address and TLS come from the same settings
that the service reads.`,
		Example: `  docker compose exec publisher harelane health
  CONSUMER_ADDR=:8081 harelane health consumer`,
		ValidArgs: serviceCommands,
		Args:      cobra.MatchAll(arguments(0, 1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, services []string) error {
			var settings healthSettings
			if err := service.Load(&settings); err != nil {
				return err
			}
			if len(services) == 0 {
				services = health.Running(serviceCommands)
			}
			if len(services) == 0 {
				return errors.New("no harelane service runs here; for a worker of your own, use `harelane health consumer`")
			}
			return settings.check(cmd.Context(), services)
		},
	}
}

func (s healthSettings) check(ctx context.Context, services []string) error {
	addrs := map[string]string{"broker": s.Broker, "publisher": s.Publisher, "consumer": s.Consumer}
	if slices.Contains(services, "up") {
		services = []string{"broker", "publisher"}
		if s.Consumer != "" {
			services = append(services, "consumer")
		}
	}
	for _, name := range services {
		if addrs[name] == "" {
			return errors.New("the consumer reports its health only if CONSUMER_ADDR is set, to :8081 for example")
		}
		if err := health.Probe(ctx, addrs[name], s.TLS.Enabled()); err != nil {
			return fmt.Errorf("the %s is not ready: %w", name, err)
		}
		fmt.Printf("The %s is ready.\n", name)
	}
	return nil
}
