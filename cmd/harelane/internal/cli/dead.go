package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/harelane/harelane/cmd/harelane/internal/management"
	"github.com/harelane/harelane/cmd/harelane/internal/transfer"
	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

func deadCommand() *cobra.Command {
	return parent(&cobra.Command{
		Use:   "dead",
		Short: "List, replay or purge a queue's dead letters",
		Example: `  harelane dead list tasks
  harelane dead replay tasks`,
	}, deadList(), deadReplay(), deadPurge())
}

// deadLetters is an open visit to one queue's dead letters.
type deadLetters struct {
	transfer.Route
	settings clientSettings
	queue    string
	count    int
}

// first returns how many letters a limit, which is 0 for none, lets through.
func (d deadLetters) first(limit uint) int {
	return int(min(cmp.Or(limit, uint(d.count)), uint(d.count)))
}

// onDeadLetters completes a command whose argument is a queue.
func onDeadLetters(cmd *cobra.Command, run func(deadLetters) error) *cobra.Command {
	cmd.Args, cmd.ValidArgsFunction = arguments(1, 1), completing(queueNames)
	cmd.RunE = configured(func(cmd *cobra.Command, settings clientSettings, args []string) (err error) {
		// People name the queue that the dashboard shows the letters in, too.
		d := deadLetters{settings: settings, queue: strings.TrimSuffix(args[0], ".dead")}
		if len(d.queue) == 0 || len(d.queue) > message.MaxNameBytes {
			return usageError{service.BadSetting("the queue", d.queue, "a name of 1 to 255 bytes")}
		}
		if d.From, err = rabbit.DialReceiver(cmd.Context(), settings.Rabbit, cmd.CommandPath()); err != nil {
			return err
		}
		defer d.From.Close()
		if d.count, err = d.From.Depth(cmd.Context(), message.DeadQueue(d.queue)); errors.Is(err, rabbit.ErrNoQueue) {
			// Somebody else's queue has none until its first message dies.
			_, err = d.From.Depth(cmd.Context(), d.queue)
		}
		if errors.Is(err, rabbit.ErrNoQueue) {
			return fmt.Errorf("there is no queue %q; `harelane queues` lists them", d.queue)
		} else if err != nil {
			return err
		}
		if d.To, err = settings.connectPool(cmd); err != nil {
			return err
		}
		defer d.To.Close()
		return run(d)
	})
	return cmd
}

const errorWidth, bodyWidth = 60, 40

func deadList() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list QUEUE",
		Short: "Show dead letters, and leave them where they are",
		Example: `  harelane dead list tasks
  harelane dead list tasks --limit 0 --json > letters.json`,
	}
	asJSON := jsonFlag(cmd)
	limit := cmd.Flags().Uint("limit", 100, "show at most this `number`; 0 for all")
	return onDeadLetters(cmd, func(d deadLetters) error {
		bodyBytes := (bodyWidth + 1) * utf8.UTFMax // enough to see that there is more
		if *asJSON {
			bodyBytes = math.MaxInt
		}
		letters, err := d.ListDead(cmd.Context(), d.queue, d.first(*limit), bodyBytes, deliveryLimit(cmd, d))
		if err != nil {
			return err
		}
		if d.first(*limit) < d.count {
			defer note("These are %s of %s; --limit 0 shows all.", comma(len(letters)), counted(d.count, "dead letter"))
		}
		if *asJSON {
			return printJSON(os.Stdout, letters)
		}
		if len(letters) == 0 {
			note("Queue %q has no dead letters.", d.queue)
			return nil
		}
		rows := [][]string{{"ID", "DIED", "REASON", "ATTEMPTS", "ERROR", "BODY"}}
		for _, letter := range letters {
			died := ""
			if !letter.DiedAt.IsZero() {
				died = letter.DiedAt.Local().Format(time.DateTime)
			}
			rows = append(rows, []string{
				letter.ID, died, letter.Reason, strconv.Itoa(letter.Attempts), shorten(letter.Error, errorWidth), shorten(letter.Body, bodyWidth),
			})
		}
		return printTable(rows)
	})
}

// deliveryLimit assumes RabbitMQ's default for a user who has AMQP alone.
func deliveryLimit(cmd *cobra.Command, d deadLetters) int {
	ctx, cancel := context.WithTimeout(cmd.Context(), 10*time.Second)
	defer cancel()
	if api, err := d.settings.management(ctx); err == nil {
		if limit, err := api.DeliveryLimit(message.DeadQueue(d.queue)); err == nil {
			return limit
		}
	}
	return management.DefaultDeliveryLimit
}

func deadReplay() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay QUEUE",
		Short: "Send dead letters back to their queue",
		Long: `Send dead letters back to their queue, under their own ids and at attempt 1.

It is safe to stop this and run it again: a letter leaves only once its copy is
stored. Letters that die again meanwhile wait for the next run.`,
		Example: `  harelane dead replay tasks --limit 1
  harelane dead replay tasks --id 0198c1de-7c3a-7f10-8d55-3f1a6b2e9c04
  harelane dead replay tasks`,
	}
	limit := cmd.Flags().Uint("limit", 0, "replay at most this `number`; 0 for all")
	ids := cmd.Flags().StringArray("id", nil, "replay only the letter with this `id`; may be repeated")
	cmd.MarkFlagsMutuallyExclusive("limit", "id")
	return onDeadLetters(cmd, func(d deadLetters) error {
		bar := newProgress("Replaying", int64(d.first(*limit)))
		replayed, missing, err := d.Replay(cmd.Context(), d.queue, d.first(*limit), *ids, advance(bar))
		_ = bar.Finish()
		fmt.Printf("Replayed %s to %q.\n", counted(replayed, "dead letter"), d.queue)
		if err != nil {
			return fmt.Errorf("%w\nNothing is lost; run this again for the rest", err)
		}
		if len(missing) > 0 {
			return fmt.Errorf("no dead letter has the id %q; see `harelane dead list`", strings.Join(missing, ", "))
		}
		return nil
	})
}

func deadPurge() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "purge QUEUE",
		Short:   "Drop dead letters for good; asks first",
		Example: "  harelane dead purge tasks --yes",
	}
	ask := yesFlag(cmd)
	return onDeadLetters(cmd, func(d deadLetters) error {
		if d.count > 0 {
			if err := ask(fmt.Sprintf("Drop %s of %q for good?", counted(d.count, "dead letter"), d.queue)); err != nil {
				return err
			}
		}
		bar := newProgress("Dropping", int64(d.count))
		dropped, err := d.PurgeDead(cmd.Context(), d.queue, d.count, advance(bar))
		_ = bar.Finish()
		fmt.Printf("Dropped %s.\n", counted(dropped, "dead letter"))
		return err
	})
}
