package cli

import (
	"math"
	"os"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/harelane/harelane/cmd/harelane/internal/management"
	"github.com/harelane/harelane/pkg/message"
)

type queueLine struct {
	Name        string  `json:"name"`
	Ready       int     `json:"ready"`
	Unacked     int     `json:"unacked"`
	Dead        int     `json:"dead"`
	Consumers   int     `json:"consumers"`
	PublishRate float64 `json:"publish_rate"`
	AckRate     float64 `json:"ack_rate"`
}

func queuesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "queues",
		Short: "Show each queue's backlog, dead letters, consumers and rates",
		Long: `Show each queue's backlog, dead letters, consumers and rates.

Dead letters and suspects are counted with their queue, and the queues in which
delayed messages wait are summed up in one line. RabbitMQ's figures are up to
five seconds old.`,
		Example: `  harelane queues
  harelane queues --json | jq '.[] | select(.dead > 0) | .name'`,
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	asJSON := jsonFlag(cmd)
	all := cmd.Flags().BoolP("all", "a", false, "give Harelane's helper queues lines of their own")
	cmd.RunE = managing(func(_ *cobra.Command, api *management.Client, _ []string) error {
		lines, waiting, err := listQueues(api, *all)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(os.Stdout, lines)
		}
		rows := [][]string{{"QUEUE", "READY", "UNACKED", "DEAD", "CONSUMERS", "IN/S", "OUT/S"}}
		for _, q := range lines {
			rows = append(rows, []string{
				q.Name, comma(q.Ready), comma(q.Unacked), comma(q.Dead), comma(q.Consumers),
				humanize.CommafWithDigits(q.PublishRate, 1), humanize.CommafWithDigits(q.AckRate, 1),
			})
		}
		if err := printTable(rows); err != nil {
			return err
		}
		if waiting > 0 {
			note("Waiting for a delay or a retry: %s.", counted(waiting, "message"))
		}
		return nil
	})
	return cmd
}

// listQueues also returns the number of messages in the delay queues that it leaves out.
func listQueues(api *management.Client, all bool) (lines []queueLine, waiting int, err error) {
	queues, err := api.Queues()
	if err != nil {
		return nil, 0, err
	}
	type depth struct{ ready, unacked int }
	depths, folded := map[string]depth{}, map[string]bool{}
	for _, q := range queues {
		depths[q.Name] = depth{q.MessagesReady, q.MessagesUnacknowledged}
		if !all && !message.IsHelperQueue(q.Name) {
			folded[message.DeadQueue(q.Name)], folded[message.SuspectQueue(q.Name)] = true, true
		}
	}

	lines = []queueLine{}
	for _, q := range queues {
		if !all && message.IsDelayQueue(q.Name) {
			waiting += q.Messages
			continue
		}
		if folded[q.Name] {
			continue
		}
		dead := depths[message.DeadQueue(q.Name)]
		line := queueLine{Name: q.Name, Ready: q.MessagesReady, Unacked: q.MessagesUnacknowledged, Dead: dead.ready + dead.unacked, Consumers: q.Consumers}
		if suspects := message.SuspectQueue(q.Name); folded[suspects] {
			line.Ready += depths[suspects].ready
			line.Unacked += depths[suspects].unacked
		}
		if stats := q.MessageStats; stats != nil {
			line.PublishRate, line.AckRate = tenths(stats.PublishDetails.Rate), tenths(stats.AckDetails.Rate)
		}
		lines = append(lines, line)
	}
	return lines, waiting, nil
}

func tenths(rate float32) float64 { return math.Round(float64(rate)*10) / 10 }

func queueNames(api *management.Client) (names []string, err error) {
	lines, _, err := listQueues(api, false)
	for _, line := range lines {
		names = append(names, line.Name)
	}
	return names, err
}
