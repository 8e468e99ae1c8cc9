package rabbit

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/pkg/service"
	"github.com/harelane/harelane/pkg/tcp"
)

const (
	connectTimeout   = 3 * time.Second
	handshakeTimeout = 10 * time.Second
)

// A refusalError is a failure to connect that waiting is unlikely to cure, such as a wrong password.
type refusalError struct{ error }

func (e refusalError) Unwrap() error { return e.error }

func isRefusal(err error) bool { return errors.As(err, new(refusalError)) }

// A dialer makes one connection after another, each to the next node.
type dialer struct {
	endpoint Endpoint
	name     string // shown in the broker's list of connections
	next     int
}

// newDialer starts at a random node, so that replicas spread over a cluster.
func newDialer(endpoint Endpoint, name string) *dialer {
	return &dialer{endpoint: endpoint, name: name, next: rand.IntN(len(endpoint.Addrs))}
}

// dial tries each node once. Its error says what to do.
func (d *dialer) dial(ctx context.Context) (*connection, error) {
	var failures []error
	for range d.endpoint.Addrs {
		addr := d.endpoint.Addrs[d.next%len(d.endpoint.Addrs)]
		d.next++
		conn, err := d.dialNode(ctx, addr)
		if err == nil {
			return conn, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func (d *dialer) dialNode(ctx context.Context, addr string) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	stream, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, d.explainUnreachable(addr, err)
	}
	stream = tcp.Wrap(stream)
	if d.endpoint.TLS != nil {
		if stream, err = d.secure(ctx, stream, addr); err != nil {
			return nil, err
		}
	}

	socket := newSocket(stream, handshakeTimeout)
	defer context.AfterFunc(ctx, func() { socket.abort(os.ErrDeadlineExceeded) })()
	properties := amqp.NewConnectionProperties()
	properties.SetClientConnectionName(d.name)
	conn, err := amqp.Open(socket, amqp.Config{
		SASL:       []amqp.Authentication{&amqp.PlainAuth{Username: d.endpoint.User, Password: d.endpoint.Password.Reveal()}},
		Vhost:      d.endpoint.Vhost,
		Heartbeat:  d.endpoint.Heartbeat,
		Properties: properties,
		Locale:     "en_US",
	})
	if err != nil {
		socket.abort(err)
		if errors.Is(socket.cause(), os.ErrDeadlineExceeded) {
			err = os.ErrDeadlineExceeded // The library would blame the password.
		}
		return nil, d.explainHandshake(addr, err)
	}
	silence := d.endpoint.Heartbeat * 3 / 2
	socket.silence.Store(int64(silence))
	_ = stream.SetReadDeadline(time.Now().Add(silence)) // for the read that is under way
	return &connection{Connection: conn, socket: socket, dialer: d, addr: addr, closes: conn.NotifyClose(make(chan *amqp.Error, 1))}, nil
}

// secure puts TLS below the socket's merging of writes, so that records merge too.
func (d *dialer) secure(ctx context.Context, stream net.Conn, addr string) (net.Conn, error) {
	config := d.endpoint.TLS.Clone()
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(addr)
	}
	if d.endpoint.caFile != "" { // It may have been renewed. While it is unreadable, the first one stands.
		if roots, err := readRoots(d.endpoint.caFile); err == nil {
			config.RootCAs = roots
		}
	}
	client := tls.Client(stream, config)
	err := client.HandshakeContext(ctx)
	if err == nil {
		return client, nil
	}
	_ = stream.Close()
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return nil, refusalError{fmt.Errorf("cannot trust the broker at %s (%w): use a host name that its certificate lists, "+
			"and for a private CA set RABBIT_CA_FILE", addr, err)}
	}
	return nil, fmt.Errorf("no TLS handshake with %s (%w): check that this is the broker's TLS port, usually 5671", addr, err)
}

func (d *dialer) explainUnreachable(addr string, err error) error {
	host, _, _ := net.SplitHostPort(addr)
	advice := "start the broker, or correct " + d.endpoint.setting("RABBIT_HOST and RABBIT_PORT")
	if service.IsThisContainer(host) {
		advice += fmt.Sprintf("; inside a container %s is the container itself, so name the broker's service, such as \"broker\", "+
			"or host.docker.internal for your machine", host)
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = failure.Err // without the address again
	}
	return fmt.Errorf("cannot reach the broker at %s (%w): %s", addr, err, advice)
}

func (d *dialer) explainHandshake(addr string, err error) error {
	e := &d.endpoint
	switch {
	case errors.Is(err, amqp.ErrCredentials), replyCode(err) == amqp.AccessRefused:
		advice := "correct " + e.setting("RABBIT_USER and RABBIT_PASSWORD") +
			"; RabbitMQ keeps the password of its first start, until `rabbitmqctl change_password`"
		if e.User == "guest" {
			advice += "; a broker may also admit guest only from its own machine"
		}
		return refusalError{fmt.Errorf("the broker at %s refused the login of user %q: %s", addr, e.User, advice)}
	case errors.Is(err, amqp.ErrVhost), replyCode(err) == amqp.NotAllowed:
		return refusalError{fmt.Errorf("the broker at %s refused user %q the virtual host %q (%w): create it and grant access, or correct %s",
			addr, e.User, e.Vhost, err, e.setting("RABBIT_VHOST"))}
	}
	return fmt.Errorf("no AMQP handshake with %s (%w): unless the broker is still starting, check that %s names its AMQP port, "+
		"and use amqps:// if that has TLS", addr, err, e.setting("RABBIT_PORT"))
}
