package rabbit

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/service"
)

// Config says where the broker is and how to log in. Zero fields take their defaults.
type Config struct {
	// Hosts are the nodes of one cluster, each with an optional port.
	Hosts    []string       `env:"RABBIT_HOST" envDefault:"localhost"`
	Port     int            `env:"RABBIT_PORT" envDefault:"5672" min:"1" max:"65535"`
	User     string         `env:"RABBIT_USER" envDefault:"guest"`
	Password service.Secret `env:"RABBIT_PASSWORD" envDefault:"guest"`
	Vhost    string         `env:"RABBIT_VHOST" envDefault:"/"`
	// URL, amqp:// or amqps://, takes the place of the five fields above.
	URL service.Secret `env:"RABBIT_URL"`
	// CAFile holds a private CA to trust. It turns TLS on for Hosts.
	CAFile string `env:"RABBIT_CA_FILE"`
	// Heartbeat is AMQP's. A broker that is silent for 1.5 times as long counts as gone.
	Heartbeat time.Duration `env:"RABBIT_HEARTBEAT" envDefault:"6s" min:"1s" max:"10m"`
}

// Endpoint is a Config with its defaults applied and its URL taken apart.
type Endpoint struct {
	// Addrs holds a host:port for each node.
	Addrs     []string
	User      string
	Password  service.Secret
	Vhost     string
	Heartbeat time.Duration
	// TLS is nil for plain AMQP.
	TLS *tls.Config

	fromURL bool
	caFile  string
}

// Endpoint checks c and resolves it.
func (c Config) Endpoint() (Endpoint, error) {
	if err := service.Defaults(&c); err != nil {
		return Endpoint{}, err
	}
	e := Endpoint{User: c.User, Password: c.Password, Vhost: c.Vhost, Heartbeat: c.Heartbeat}
	var err error
	if c.URL != "" {
		err = e.readURL(c)
	} else {
		err = e.readHosts(c)
	}
	if err != nil {
		return Endpoint{}, err
	}
	if len(e.Vhost) > message.MaxNameBytes {
		return Endpoint{}, service.BadSetting(e.setting("RABBIT_VHOST"), e.Vhost, "a virtual host of at most 255 bytes")
	}
	if c.CAFile != "" {
		err = e.trust(c.CAFile)
	}
	return e, err
}

var strayAt = regexp.MustCompile(`://.*[/?#].*@`)

func (e *Endpoint) readURL(c Config) error {
	uri, err := amqp.ParseURI(c.URL.Reveal())
	// The error would quote the password. So would later ones, if a bare / ? or # in it was taken for the host's end.
	if err != nil || strayAt.MatchString(c.URL.Reveal()) {
		return service.BadSetting("RABBIT_URL", c.URL,
			"amqp://USER:PASSWORD@HOST:PORT/VHOST or amqps://…, with characters such as @ : / # in the password percent-encoded")
	}
	e.fromURL = true
	e.Addrs = []string{net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))}
	e.User, e.Password, e.Vhost = uri.Username, service.Secret(uri.Password), uri.Vhost
	if uri.Scheme == "amqps" {
		e.TLS = &tls.Config{MinVersion: tls.VersionTLS12, ServerName: uri.ServerName}
	} else if c.CAFile != "" {
		return errors.New("RABBIT_CA_FILE is set, but RABBIT_URL starts with amqp://, which is not encrypted; use amqps://")
	}
	return nil
}

func (e *Endpoint) readHosts(c Config) error {
	const expected = "HOST or HOST:PORT, or a comma list of them; a URL goes in RABBIT_URL"
	for _, node := range c.Hosts {
		if strings.Contains(node, "@") { // a URL, which may hold a password
			return service.BadSetting("RABBIT_HOST", service.Secret(node), expected)
		}
		host, port, err := net.SplitHostPort(node)
		if err != nil {
			host, port = strings.Trim(node, "[]"), strconv.Itoa(c.Port)
		}
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 || host == "" || strings.ContainsAny(host, "/ ") {
			return service.BadSetting("RABBIT_HOST", node, expected)
		}
		e.Addrs = append(e.Addrs, net.JoinHostPort(host, port))
	}
	return nil
}

func (e *Endpoint) trust(caFile string) (err error) {
	if e.TLS == nil {
		e.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	e.caFile = caFile
	e.TLS.RootCAs, err = readRoots(caFile)
	return err
}

func readRoots(caFile string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, fmt.Errorf("RABBIT_CA_FILE is %q; expected a readable file: %w", caFile, err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(pem), "\ufeff"))) {
		return nil, service.BadSetting("RABBIT_CA_FILE", caFile, "a file of PEM certificates")
	}
	return roots, nil
}

// setting returns the setting that a user has to change: names, unless a URL stands for them.
func (e *Endpoint) setting(names string) string {
	if e.fromURL {
		return "RABBIT_URL"
	}
	return names
}

// CheckQueues checks the setting QUEUE, and names every fault in it.
func CheckQueues(queues []string) error {
	if len(queues) == 0 {
		return service.BadSetting("QUEUE", "", "at least one queue")
	}
	var problems []error
	for _, queue := range queues {
		if err := message.CheckQueue(queue); err != nil {
			problems = append(problems, service.BadSetting("QUEUE", queue, err.Error()))
		}
	}
	return errors.Join(problems...)
}
