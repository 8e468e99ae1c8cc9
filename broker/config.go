package broker

import (
	"net"
	"strconv"
	"time"

	"go.uber.org/zap"

	"github.com/harelane/harelane/pkg/service"
)

// Config holds the broker's settings. Zero fields take their defaults, and port 0 in an address
// picks a free one.
type Config struct {
	DataDir string `env:"BROKER_DATA_DIR" envDefault:"./data"`
	// AMQPAddr listens on Port if it names no port of its own.
	AMQPAddr    string `env:"BROKER_AMQP_ADDR" envDefault:"127.0.0.1:"`
	Port        int    `env:"RABBIT_PORT" envDefault:"5672" min:"1" max:"65535"`
	HTTPAddr    string `env:"BROKER_HTTP_ADDR" envDefault:"127.0.0.1:15672"`
	MetricsAddr string `env:"BROKER_METRICS_ADDR" envDefault:"127.0.0.1:15692"`

	// User is made the administrator, with Password and full access to VHost, at each start.
	User     string         `env:"RABBIT_USER" envDefault:"guest"`
	Password service.Secret `env:"RABBIT_PASSWORD" envDefault:"guest"`
	VHost    string         `env:"RABBIT_VHOST" envDefault:"/"`
	// TrustedNetwork lets guest log in from other machines.
	TrustedNetwork bool `env:"TRUSTED_NETWORK"`
	TLS            service.TLS

	// Definitions is a RabbitMQ definitions.json to load at start.
	Definitions string `env:"BROKER_DEFINITIONS"`
	// DedupWindow is how long a queue remembers an x-deduplication-header.
	DedupWindow time.Duration `env:"BROKER_DEDUP_WINDOW" envDefault:"1h" min:"1ms"`

	// Version is what the broker announces to clients.
	Version string      `env:"-"`
	Logger  *zap.Logger `env:"-"`
}

// amqpAddr also returns the setting to blame if the address cannot be used.
func (c Config) amqpAddr() (setting, addr string) {
	if host, port, err := net.SplitHostPort(c.AMQPAddr); err == nil && port == "" {
		return "RABBIT_PORT", net.JoinHostPort(host, strconv.Itoa(c.Port))
	}
	return "BROKER_AMQP_ADDR", c.AMQPAddr
}
