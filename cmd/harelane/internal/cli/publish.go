package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/harelane/harelane/cmd/harelane/internal/transfer"
	"github.com/harelane/harelane/pkg/batch"
	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

type publishSettings struct {
	Queues  []string     `env:"QUEUE" envDefault:"tasks"`
	MaxBody service.Size `env:"MAX_BODY" envDefault:"16MiB" min:"1" max:"512MiB"`
}

type publishFlags struct {
	queue, lines, contentType, delay string
	priority                         uint8
	headers                          []string
}

// publishing is one run of the command.
type publishing struct {
	pool     *rabbit.Pool
	template rabbit.Publishing
	delay    time.Duration
	maxBody  service.Size
}

// receipt has the form of the publisher's answer.
type receipt struct {
	ID       string `json:"id"`
	Queue    string `json:"queue"`
	Accepted *int   `json:"accepted,omitempty"`
}

func publishCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish [MESSAGE]",
		Short: "Publish a message, or one for each line of a file",
		Long: `Publish a message, or one for each line of a file, straight to the broker.

Without MESSAGE or --lines, all of standard input is one message. Exit status 0
means that the broker has confirmed everything. The queue must be in QUEUE or
exist, so a typo creates nothing.`,
		Example: `  harelane publish hello
  harelane publish --queue receipts --content-type application/json < order.json
  harelane publish --lines /usr/share/dict/words
  tail -f events.log | harelane publish --lines -`,
		Args:              arguments(0, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var flags publishFlags
	cmd.Flags().StringVarP(&flags.queue, "queue", "q", "", "the queue's `name` (default: the first in QUEUE)")
	cmd.Flags().StringVarP(&flags.lines, "lines", "l", "", "publish each line of this `file`; - is standard input")
	cmd.Flags().StringVar(&flags.contentType, "content-type", "", "the body's media `type`")
	cmd.Flags().StringVar(&flags.delay, "delay", "0", "deliver no sooner than this `duration` from now")
	cmd.Flags().Uint8Var(&flags.priority, "priority", message.DefaultPriority, "a `number` from 1 to 9; higher goes first")
	cmd.Flags().StringArrayVarP(&flags.headers, "header", "H", nil, "a header, as `name=value`; may be repeated")
	_ = cmd.RegisterFlagCompletionFunc("queue", completing(queueNames))
	asJSON := jsonFlag(cmd)

	cmd.RunE = configured(func(cmd *cobra.Command, settings clientSettings, args []string) error {
		byLine := cmd.Flags().Changed("lines")
		if byLine && len(args) > 0 {
			return usageError{errors.New("give a MESSAGE or --lines, not both")}
		}
		var own publishSettings
		if err := loadNoting(&own); err != nil {
			return err
		}
		p, err := flags.publishing(own)
		if err != nil {
			return usageError{err}
		}
		queue := p.template.RoutingKey
		declared := slices.DeleteFunc(own.Queues, func(name string) bool { return name != queue })
		if p.pool, err = settings.connectPool(cmd, declared...); err != nil {
			return err
		}
		defer p.pool.Close()

		result := receipt{ID: p.template.ID, Queue: queue}
		report := "Published " + result.ID
		if byLine {
			result.Accepted = new(int)
			*result.Accepted, err = p.eachLine(cmd.Context(), flags.lines)
			report = "Published " + counted(*result.Accepted, "message")
		} else {
			err = p.one(cmd.Context(), args)
		}
		switch {
		case errors.Is(err, rabbit.ErrUnroutable):
			return fmt.Errorf("there is no queue %q; `harelane queues` lists them, and naming it in QUEUE creates it", queue)
		case err != nil:
			return err
		case *asJSON:
			return printJSON(os.Stdout, result)
		}
		fmt.Printf("%s to %q.\n", report, queue)
		return nil
	})
	return cmd
}

func (f publishFlags) publishing(settings publishSettings) (publishing, error) {
	p := publishing{maxBody: settings.MaxBody}
	p.template.ID, p.template.ContentType = message.NewID(), f.contentType
	p.template.RoutingKey = cmp.Or(f.queue, settings.Queues[0])
	if err := message.CheckQueue(p.template.RoutingKey); err != nil {
		return p, service.BadSetting("the queue", p.template.RoutingKey, err.Error())
	}

	var err error
	if p.delay, err = service.ParseDuration(f.delay); err != nil || p.delay > message.MaxDelay {
		return p, service.BadSetting("--delay", f.delay, "a duration such as 90s or 7d, of at most 30 days")
	}
	if f.priority < 1 || f.priority > 9 {
		return p, service.BadSetting("--priority", f.priority, "1 to 9")
	} else if f.priority != message.DefaultPriority {
		p.template.Priority = f.priority
	}

	if len(f.headers) > message.MaxHeaders || len(strings.Join(f.headers, "")) > message.MaxHeaderBytes {
		return p, fmt.Errorf("a message takes at most %d headers, of %s together", message.MaxHeaders, service.Size(message.MaxHeaderBytes))
	}
	for _, header := range f.headers {
		name, value, found := strings.Cut(header, "=")
		if name = strings.TrimSpace(name); !found || name == "" || message.IsReserved(name) {
			return p, service.BadSetting("--header", header, "name=value, with a name that steers neither a broker nor Harelane")
		}
		p.template.SetHeader(name, value)
	}
	return p, nil
}

func (p publishing) compose(body []byte) rabbit.Publishing {
	m := p.template
	m.Body, m.Timestamp = body, time.Now()
	if p.delay > 0 {
		m.Due = m.Timestamp.Add(p.delay)
	}
	return m
}

func (p publishing) one(ctx context.Context, args []string) error {
	body, err := interruptible(ctx, func() ([]byte, error) {
		if len(args) > 0 {
			return []byte(args[0]), nil
		}
		if isTerminal(os.Stdin) {
			note("Type the message, and end it with Ctrl-D.")
		}
		return io.ReadAll(io.LimitReader(os.Stdin, int64(p.maxBody)+1))
	})
	if err != nil {
		return err
	}
	if len(body) > int(p.maxBody) {
		return fmt.Errorf("the message is larger than MAX_BODY, %s; raise that, or use --lines for a message from each line", p.maxBody)
	}
	return transfer.Publish(ctx, p.pool, p.compose(body))
}

func (p publishing) eachLine(ctx context.Context, path string) (int, error) {
	file, err := openInput(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	var size int64 // A pipe has none.
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		size = info.Size()
	}
	bar := newProgress("Publishing", size, progressbar.OptionShowBytes(true))
	defer func() { _ = bar.Finish() }()

	count := 0
	items := batch.Lines(bufio.NewReaderSize(io.TeeReader(file, barWriter{bar}), 64<<10), int(p.maxBody))
	published, err := transfer.PublishLines(ctx, p.pool, items, func(item batch.Item) rabbit.Publishing {
		count++
		m := p.compose(item.Body)
		m.ID += "-" + strconv.Itoa(count)
		return m
	})
	if err == nil {
		return published, nil
	}
	if failure, ok := errors.AsType[*transfer.LineError](err); ok && failure.Later > 0 {
		return published, fmt.Errorf("%w\nEvery line before it is published, and so are %s after it", err, counted(failure.Later, "message"))
	}
	return published, fmt.Errorf("%w\nPublished before that: %s", err, counted(published, "message"))
}

// barWriter counts bytes on a bar, and never fails the copy if a file grows past its size.
type barWriter struct{ bar *progressbar.ProgressBar }

func (w barWriter) Write(b []byte) (int, error) {
	advance(w.bar)(len(b))
	return len(b), nil
}
