package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harelane/harelane/cmd/harelane/internal/management"
	"github.com/harelane/harelane/cmd/harelane/internal/transfer"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

// migrateSettings keep the target's password out of the process list.
type migrateSettings struct {
	To service.Secret `env:"MIGRATE_TO"`
}

type migrateFlags struct {
	to, toManagement, toCAFile string
	dryRun                     bool
}

func migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate --to URL",
		Short: "Move topology and messages to another broker",
		Long: `Move topology and messages to another broker.

The source is the virtual host that the RABBIT_* settings name; the target is
the one in the URL. Definitions that the target lacks are copied, and then every
queue's messages are moved, dead and waiting ones too. A message leaves the
source only once the target has confirmed it, so it is safe to stop this and run
it again. Both users must be administrators.

Point publishers at the target and stop the source's consumers first. Exit
status 0 means that the source is empty.`,
		Example: `  harelane migrate --to amqp://admin:secret@rabbitmq.internal --dry-run
  MIGRATE_TO_FILE=/run/secrets/target harelane migrate --to-management https://mq.example.com`,
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var flags migrateFlags
	cmd.Flags().StringVar(&flags.to, "to", "", "the target's amqp:// or amqps:// `URL` (default: MIGRATE_TO)")
	cmd.Flags().StringVar(&flags.toManagement, "to-management", "", "the `URL` of its management API (default: its host, port 15672)")
	cmd.Flags().StringVar(&flags.toCAFile, "to-ca-file", "", "the `file` of its private CA")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "show what would be copied and moved, and change nothing")
	cmd.RunE = configured(func(cmd *cobra.Command, settings clientSettings, _ []string) (err error) {
		source := transfer.Side{Rabbit: settings.Rabbit}
		if source.API, err = settings.management(cmd.Context()); err != nil {
			return err
		}
		target, err := flags.target(cmd.Context())
		if err != nil {
			return err
		}
		migration, err := transfer.OpenMigration(cmd.Context(), source, target)
		if err != nil {
			return err
		}
		defer migration.Close()
		return migrate(cmd.Context(), migration, flags.dryRun)
	})
	return cmd
}

func (f migrateFlags) target(ctx context.Context) (transfer.Side, error) {
	var settings migrateSettings
	if err := loadNoting(&settings); err != nil {
		return transfer.Side{}, err
	}
	target := transfer.Side{Rabbit: rabbit.Config{URL: cmp.Or(service.Secret(f.to), settings.To), CAFile: f.toCAFile}}
	if target.Rabbit.URL == "" {
		return target, usageError{errors.New("name the target with --to amqp://USER:PASSWORD@HOST, or in MIGRATE_TO")}
	}
	var err error
	target.API, err = managementOf(ctx, target.Rabbit, managementPort, management.Config{
		URL: f.toManagement, URLSetting: "--to-management", LoginSetting: "the login in --to", CASetting: "--to-ca-file",
	})
	return target, transfer.AboutTarget(err)
}

func migrate(ctx context.Context, migration *transfer.Migration, dryRun bool) error {
	plan, err := migration.Plan(ctx)
	if err != nil {
		return err
	}
	if err := migration.Check(ctx, plan); err != nil {
		return err
	}
	if err := printPlan(plan); err != nil || dryRun {
		return err
	}
	bar := newProgress("Moving", int64(plan.Messages()))
	moved, err := migration.Run(ctx, plan, advance(bar))
	_ = bar.Finish()
	fmt.Printf("Moved %s.\n", counted(moved, "message"))
	if err != nil {
		return fmt.Errorf("%w\nNothing is lost; run this again for the rest", err)
	}
	return nil
}

func printPlan(plan transfer.Plan) error {
	if len(plan.OtherVHosts) > 0 {
		note("Other virtual hosts need a run each, with RABBIT_VHOST set: %s", shorten(strings.Join(plan.OtherVHosts, ", "), 200))
	}
	fmt.Printf("Definitions to copy: %s.\nTo move: %s.\n", plan.Definitions.Summary(), counted(plan.Messages(), "message"))
	var rows [][]string
	for _, queue := range plan.Queues {
		if queue.Ready > 0 {
			rows = append(rows, []string{"", queue.Name, comma(queue.Ready)})
		}
	}
	return printTable(rows)
}
