package publisher

import (
	"errors"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

// Config holds the publisher's settings. Zero fields take their defaults.
type Config struct {
	Rabbit rabbit.Config
	TLS    service.TLS

	// Queues are declared if they are missing. The first is the default.
	Queues []string `env:"QUEUE" envDefault:"tasks"`
	Addr   string   `env:"PUBLISHER_ADDR" envDefault:"127.0.0.1:8080"`
	// PoolSize is the number of connections to the broker.
	PoolSize int `env:"POOL_SIZE" envDefault:"2" min:"1" max:"64"`
	// PublishTimeout is how long a request may wait for a confirm, reconnecting included.
	PublishTimeout time.Duration `env:"PUBLISH_TIMEOUT" envDefault:"5s" min:"1ms"`
	// ShutdownTimeout is how long requests under way get to finish.
	ShutdownTimeout time.Duration `env:"SHUTDOWN_TIMEOUT" envDefault:"25s" min:"1ms"`
	// MaxBody limits one message, and one batch after inflating.
	MaxBody service.Size `env:"MAX_BODY" envDefault:"16MiB" min:"1" max:"512MiB"`
	// APIKeys, if there are any, are required of every caller who publishes.
	APIKeys []service.Secret `env:"API_KEYS"`
	// TrustedNetwork allows an Addr beyond loopback without APIKeys.
	TrustedNetwork bool `env:"TRUSTED_NETWORK"`
	// ForwardHeaders names the HTTP headers to keep with a message. A name may
	// end in *, and "none" keeps none.
	ForwardHeaders []string `env:"FORWARD_HEADERS" envDefault:"X-GitHub-*,X-Hub-Signature-256,Stripe-Signature"`

	// Logger may be nil, to log nothing.
	Logger *zap.Logger `env:"-"`
}

func (c *Config) check() error {
	problems := []error{rabbit.CheckQueues(c.Queues)}
	for _, key := range c.APIKeys {
		if key == "" {
			problems = append(problems, service.BadSetting("API_KEYS", key, "keys that are not empty"))
		}
	}
	for _, pattern := range c.ForwardHeaders {
		name := strings.TrimSuffix(pattern, "*")
		if strings.ContainsAny(name, "*:; \t") || !mayKeep(name) {
			problems = append(problems, service.BadSetting("FORWARD_HEADERS", pattern,
				"a comma list of header names, each of which may end in *; credentials and headers that steer HTTP or a broker are never kept"))
		}
	}
	return errors.Join(problems...)
}
