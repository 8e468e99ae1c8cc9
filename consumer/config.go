package consumer

import (
	"errors"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

// Config holds the consumer's settings. Zero fields take their defaults.
type Config struct {
	Rabbit rabbit.Config
	// Queues are all worked on. A missing one is declared.
	Queues []string `env:"QUEUE" envDefault:"tasks"`
	// Workers is the number of handlers that run at once, over all queues.
	Workers  int      `env:"WORKERS" envDefault:"8" min:"1" max:"10000"`
	Prefetch Prefetch `env:"PREFETCH" min:"0" max:"65535"`
	// HandlerTimeout limits one attempt. Unset, it is 5m for a webhook and otherwise 24h.
	HandlerTimeout time.Duration `env:"HANDLER_TIMEOUT" min:"0s"`
	RetryDelays    Delays        `env:"RETRY_DELAYS" envDefault:"1s,10s,1m,10m,1h,6h"`
	RateLimit      Rate          `env:"RATE_LIMIT" min:"0"`
	// ShutdownTimeout is the time that running handlers get after a stop.
	ShutdownTimeout time.Duration `env:"SHUTDOWN_TIMEOUT" envDefault:"25s" min:"1ms"`

	// Addr, if set, serves /healthz, /readyz and /metrics.
	Addr string `env:"CONSUMER_ADDR"`
	TLS  service.TLS

	// The next five are for RunBuiltin.

	WebhookURL service.Secret `env:"WEBHOOK_URL"`
	// WebhookSecrets each add a signature; two let the target change its key.
	WebhookSecrets []service.Secret `env:"WEBHOOK_SECRET"`
	// WebhookHeaders holds "Name: value" pairs, on lines or between commas.
	WebhookHeaders service.Secret `env:"WEBHOOK_HEADERS"`
	// LogFormat is the form of the log handler's lines: console or json.
	LogFormat string `env:"LOG_FORMAT"`
	// Stdout gets the log handler's lines, and from concurrent writers the output
	// of commands. It is os.Stdout by default.
	Stdout io.Writer `env:"-"`

	// Logger gets the consumer's own reports. Nil discards them.
	Logger *zap.Logger `env:"-"`
}

// LoadConfig reads the settings, and the logger's, from the environment.
func LoadConfig() (Config, error) {
	var cfg Config
	err := service.Load(&cfg)
	if err == nil {
		cfg.Logger, err = service.LoadLogger()
	}
	return cfg, err
}

// complete applies the defaults, and checks what tags cannot.
func (c *Config) complete() error {
	if err := service.Defaults(c); err != nil {
		return err
	}
	c.Logger = service.LoggerOrNop(c.Logger)
	c.Queues = slices.Compact(slices.Sorted(slices.Values(c.Queues)))
	if err := rabbit.CheckQueues(c.Queues); err != nil {
		return err
	}
	for _, delay := range c.RetryDelays {
		if delay < 0 || delay > message.MaxDelay {
			return service.BadSetting("RETRY_DELAYS", c.RetryDelays, "waits of at most 30 days each")
		}
	}
	return nil
}

// Prefetch is the number of unacknowledged messages that a replica may hold of
// each queue. Zero, written "auto", follows the pace of the jobs.
type Prefetch int

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Prefetch) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(string(text))
	if !strings.EqualFold(string(text), "auto") && (err != nil || n < 0 || n > math.MaxUint16) {
		return errors.New("auto, or a number from 1 to 65535")
	}
	*p = Prefetch(n)
	return nil
}

// Delays are the waits between attempts, so a message gets one attempt more than
// there are delays. Nil takes the default; Delays{}, written "none", is one attempt.
type Delays []time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Delays) UnmarshalText(text []byte) error {
	*d = Delays{}
	if strings.EqualFold(string(text), "none") {
		return nil
	}
	errDelays := errors.New("a comma list of durations such as 1s,10s,1m, or none")
	for _, item := range service.SplitList(string(text)) {
		delay, err := service.ParseDuration(item)
		if err != nil {
			return errDelays
		}
		*d = append(*d, delay)
	}
	if len(*d) == 0 {
		return errDelays
	}
	return nil
}

// Rate is a number of handler calls per second. Zero, written "off", is no limit.
type Rate float64

// UnmarshalText implements encoding.TextUnmarshaler. It also reads "100/m" and "5/10s".
func (r *Rate) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "off") {
		*r = 0
		return nil
	}
	count, period, hasPeriod := strings.Cut(strings.ReplaceAll(string(text), " ", ""), "/")
	calls, err := strconv.ParseFloat(count, 64)
	per := time.Second
	if err == nil && hasPeriod {
		if per, err = service.ParseDuration(period); err != nil {
			per, err = service.ParseDuration("1" + period)
		}
	}
	if err != nil || per == 0 || calls < 0 || math.IsNaN(calls) || math.IsInf(calls, 0) {
		return errors.New("calls per second such as 10 or 0.5, a rate such as 100/m, or off")
	}
	*r = Rate(calls / per.Seconds())
	return nil
}
