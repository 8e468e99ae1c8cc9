package rabbitmq

import (
	"net"
	"net/url"
	"testing"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed/wait"
)

// Endpoint says how to reach RabbitMQ, or any broker that speaks its protocols.
type Endpoint struct {
	AMQPAddr, HTTPAddr    string
	User, Password, VHost string
}

// Guest returns the endpoint of a broker with the default login and vhost.
func Guest(amqpAddr, httpAddr string) Endpoint {
	return Endpoint{AMQPAddr: amqpAddr, HTTPAddr: httpAddr, User: "guest", Password: "guest", VHost: "/"}
}

// Via returns the same endpoint with AMQP going through addr, which is usually a proxy.
func (e Endpoint) Via(addr string) Endpoint {
	e.AMQPAddr = addr
	return e
}

// URL returns the amqp:// URL, with login and vhost.
func (e Endpoint) URL() string {
	return "amqp://" + url.UserPassword(e.User, e.Password).String() + "@" + e.AMQPAddr + "/" + url.PathEscape(e.VHost)
}

// ManagementURL returns the base URL of the management API, without a login.
func (e Endpoint) ManagementURL() string { return "http://" + e.HTTPAddr }

// Env returns the RABBIT_* settings that point a service here, followed by more.
func (e Endpoint) Env(more ...string) []string {
	host, port, _ := net.SplitHostPort(e.AMQPAddr)
	return append([]string{
		"RABBIT_HOST=" + host,
		"RABBIT_PORT=" + port,
		"RABBIT_USER=" + e.User,
		"RABBIT_PASSWORD=" + e.Password,
		"RABBIT_VHOST=" + e.VHost,
		"RABBIT_MANAGEMENT_URL=" + e.ManagementURL(),
	}, more...)
}

// Dial opens a connection that is closed when the test ends.
func (e Endpoint) Dial(t testing.TB) *amqp.Connection {
	t.Helper()
	conn, err := amqp.DialConfig(e.URL(), amqp.Config{Dial: amqp.DefaultDial(wait.Patience), Heartbeat: wait.Patience})
	if err != nil {
		t.Fatalf("dial %s: %v", e.AMQPAddr, err)
	}
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(5 * time.Second)) })
	return conn
}

// Channel opens a channel on a connection of its own.
func (e Endpoint) Channel(t testing.TB) *amqp.Channel {
	t.Helper()
	channel, err := e.Dial(t).Channel()
	if err != nil {
		t.Fatalf("open a channel: %v", err)
	}
	return channel
}

// Management returns a client of the management API.
func (e Endpoint) Management(t testing.TB) *rabbithole.Client {
	t.Helper()
	client, err := rabbithole.NewClient(e.ManagementURL(), e.User, e.Password)
	if err != nil {
		t.Fatalf("make a management client: %v", err)
	}
	client.SetTimeout(wait.Patience)
	return client
}
