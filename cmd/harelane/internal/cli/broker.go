package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/cmd/harelane/internal/stack"
)

func upCommand(version string) *cobra.Command {
	return withHandler(&cobra.Command{
		Use:   "up [-- COMMAND…]",
		Short: "Run broker, publisher and consumer in one process",
		Long: `Run broker, publisher and consumer in one process, with the data in
BROKER_DATA_DIR. Without a command or WEBHOOK_URL the consumer only prints.`,
		Example: `  harelane up
  harelane up -- ./send-receipt.sh`,
		RunE: serving(brokerGrowth, func(ctx context.Context, cfg stack.Config, log *zap.Logger, command []string) error {
			cfg.Broker.Version = version
			return stack.Run(ctx, cfg, log, command)
		}),
	})
}

func brokerCommand(version string) *cobra.Command {
	return &cobra.Command{
		Use:   "broker",
		Short: "Run the bundled AMQP 0-9-1 broker, with its dashboard",
		Long: `Run the bundled AMQP 0-9-1 broker, with its dashboard, management API and
metrics. RABBIT_USER and RABBIT_PASSWORD are its administrator.`,
		Example: `  harelane broker
  BROKER_DATA_DIR=/var/lib/harelane RABBIT_USER=admin RABBIT_PASSWORD_FILE=password harelane broker`,
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: serving(brokerGrowth, func(ctx context.Context, cfg broker.Config, log *zap.Logger, _ []string) error {
			cfg.Logger, cfg.Version = log, version
			running, err := broker.Start(cfg)
			if err != nil {
				return err
			}
			select {
			case <-ctx.Done():
			case <-running.Done():
			}
			return running.Close()
		}),
	}
}

func salvageCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "salvage [FOLDER]",
		Short: "Recover what is readable from a damaged data folder",
		Long: `Recover what is readable from a damaged data folder, by default BROKER_DATA_DIR,
and report what is not. The original files are kept. Stop the broker first.`,
		Example: `  harelane salvage /var/lib/harelane
  docker compose stop broker && docker compose run --rm broker salvage`,
		Args:              arguments(0, 1),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(_ *cobra.Command, args []string) error {
			var cfg broker.Config
			if err := loadNoting(&cfg); err != nil {
				return err
			}
			if len(args) > 0 {
				cfg.DataDir = args[0]
			}
			return broker.Salvage(cfg.DataDir, os.Stdout)
		},
	}
}
