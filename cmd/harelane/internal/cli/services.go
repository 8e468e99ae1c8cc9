package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap"

	"github.com/harelane/harelane/consumer"
	"github.com/harelane/harelane/pkg/service"
	"github.com/harelane/harelane/publisher"
)

// serving makes a command's body of a service, whose Config comes from the environment.
func serving[Config any](heapGrowth int64, run func(ctx context.Context, cfg Config, log *zap.Logger, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		var cfg Config
		log, err := service.LoadLogger()
		if err := errors.Join(service.Load(&cfg), err); err != nil {
			return err
		}
		var stop stopSettings
		if err := service.Load(&stop); err != nil {
			return err
		}
		if err := checkEnvFile(service.Names(&cfg), len(args) > 0, log); err != nil {
			return err
		}
		defer tuneGC(log, heapGrowth)()
		go paceCores(cmd.Context())
		return stop.enforce(cmd.Context(), func() error { return run(cmd.Context(), cfg, log, args) })
	}
}

// stopMargin is for what follows the drain: handing jobs back, and the broker's last checkpoint.
const stopMargin = time.Minute

type stopSettings struct {
	Drain time.Duration `env:"SHUTDOWN_TIMEOUT" envDefault:"25s" max:"24h"` // docker-compose.yml waits 25h if it is set
}

// enforce gives up on a service that is stuck after ctx has ended, as on a dead disk or
// a full pipe. So a supervisor may wait for the process without knowing SHUTDOWN_TIMEOUT.
func (s stopSettings) enforce(ctx context.Context, run func() error) error {
	ended := make(chan error, 1)
	go func() { ended <- run() }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-ended:
		return err
	case <-time.After(s.Drain + stopMargin):
		return errors.New("still not stopped a minute after SHUTDOWN_TIMEOUT, so ending now; unfinished jobs stay in their queues")
	}
}

// withHandler lets cmd take a handler's command, whose flags are not read as harelane's.
func withHandler(cmd *cobra.Command) *cobra.Command {
	cmd.Args = handlerCommand
	cmd.Flags().SetInterspersed(false)
	return cmd
}

// handlerCommand accepts arguments only after "--", so that a mistyped one is not run for each job.
func handlerCommand(cmd *cobra.Command, args []string) error {
	switch dash := cmd.ArgsLenAtDash(); {
	case len(args) > 0 && dash != 0:
		return fmt.Errorf("a handler's command goes after --, as in: %s -- %s", cmd.CommandPath(), args[0])
	case len(args) == 0 && dash == 0: // an unset variable, say; the log handler would use the jobs up
		return errors.New("no command follows --")
	}
	return nil
}

func publisherCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "publisher",
		Short: "Take messages over HTTP, and answer once they are on disk",
		Long: `Take messages over HTTP on PUBLISHER_ADDR, and answer 202 once the broker has
them on disk. It waits for the broker, and reconnects by itself.`,
		Example: `  harelane publisher
  PUBLISHER_ADDR=:8080 API_KEYS_FILE=/run/secrets/keys QUEUE=orders harelane publisher`,
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: serving(usualGrowth, func(ctx context.Context, cfg publisher.Config, log *zap.Logger, _ []string) error {
			cfg.Logger = log
			return publisher.Run(ctx, cfg)
		}),
	}
}

func consumerCommand() *cobra.Command {
	return withHandler(&cobra.Command{
		Use:   "consumer [-- COMMAND…]",
		Short: "Do the jobs in QUEUE: by a command, by a webhook, or by printing them",
		Long: `Do the jobs in QUEUE: by a command, by a POST to WEBHOOK_URL, or else by printing
them. A command gets the body on standard input. Exit status 0 is success, 65
makes a dead letter at once, and any other is retried after RETRY_DELAYS.`,
		Example: `  harelane consumer -- ./send-receipt.sh
  WEBHOOK_URL=http://localhost:3000/jobs WORKERS=32 harelane consumer`,
		RunE: serving(usualGrowth, func(ctx context.Context, cfg consumer.Config, log *zap.Logger, command []string) error {
			cfg.Logger = log
			return consumer.RunBuiltin(ctx, cfg, command)
		}),
	})
}
