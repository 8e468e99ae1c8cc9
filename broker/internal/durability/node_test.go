package durability

import (
	"strings"
	"testing"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mustContain(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

// node is a node on a fake disk whose commits and checkpoints the test runs, with one client.
type node struct {
	*vhost.Node
	*vhost.VHost
	t       tester
	store   *store.Store
	client  *vhost.Client
	session *vhost.Session
}

func openNode(t tester, d *disktest.Disk) *node {
	t.Helper()
	stored, err := store.Open(d.Mount(), store.Options{Manual: true, LogSize: 256 << 10})
	must(t, err)
	opened, err := vhost.Open(stored, vhost.Config{})
	must(t, err)
	v, _ := opened.VHost("/")
	client, err := v.Connect(vhost.Peer{Name: "test"})
	must(t, err)
	return &node{Node: opened, VHost: v, t: t, store: stored, client: client, session: client.Open(1)}
}

// stop ends the node's goroutines. After a crash it can no longer touch the disk.
func (n *node) stop() error {
	n.client.Close()
	return n.Close()
}

func (n *node) declare(name string, args wire.Table) {
	n.t.Helper()
	_, err := n.DeclareQueue(nil, vhost.QueueSpec{Name: name, Durable: true, Args: args})
	must(n.t, err)
}

func (n *node) publish(s *vhost.Session, exchange, key, body string, headers wire.Table) (position uint64) {
	n.t.Helper()
	properties := wire.Properties{Flags: wire.FlagHeaders, Headers: headers.Encode()}
	_, position, err := s.Publish([]vhost.Publishing{{
		Exchange: []byte(exchange), RoutingKey: []byte(key), Properties: properties.Append(nil), Body: []byte(body),
	}})
	must(n.t, err)
	return position
}

// take gets a queue's first message and settles it.
func (n *node) take(s *vhost.Session, queue string, action vhost.Action) string {
	n.t.Helper()
	found, err := s.Get(queue, false)
	if must(n.t, err); !found {
		n.t.Fatalf("%s is empty", queue)
	}
	got := n.client.Drain(nil)[0]
	_, err = s.Settle([]vhost.Settlement{{Tag: got.Tag, Action: action}})
	must(n.t, err)
	return string(got.Message.Body())
}

func (n *node) bodies(queue string) []string {
	n.t.Helper()
	peeked, err := n.Peek(queue, 0, 1<<20)
	must(n.t, err)
	var bodies []string
	for _, p := range peeked {
		bodies = append(bodies, string(p.Message.Body()))
	}
	return bodies
}
