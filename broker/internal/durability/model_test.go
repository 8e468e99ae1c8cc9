package durability

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// world is the queues by name. All but "dead" dead-letter into it, and any may be bound to amq.fanout.
type world map[string]queueModel

type queueModel struct {
	bodies []string
	keys   []string // for de-duplication
	bound  bool
}

func (w world) change(name string, change func(*queueModel)) {
	if q, exists := w[name]; exists {
		q.bodies, q.keys = slices.Clip(q.bodies), slices.Clip(q.keys) // Earlier worlds share them.
		change(&q)
		w[name] = q
	}
}

func (w world) push(name, body, key string) {
	w.change(name, func(q *queueModel) {
		if key == "" || !slices.Contains(q.keys, key) {
			q.bodies, q.keys = append(q.bodies, body), append(q.keys, key)
		}
	})
}

func (w world) pop(name string) (body string) {
	w.change(name, func(q *queueModel) { body, q.bodies = q.bodies[0], q.bodies[1:] })
	return body
}

// machine applies each operation to a node and to a world.
type machine struct {
	disk      *disktest.Disk
	node      *node
	now       world
	history   []world // after each operation
	confirmed int     // the index in history that a crash may not undo
	published int
}

// stepKey is a setting that tells which operation a recovered node has seen last.
const stepKey = "step"

// done records an operation. If the client waits for its answer, the operation is confirmed.
func (m *machine) done(t *rapid.T, await func() error) { m.doneUpTo(t, await, len(m.history)) }

// doneUpTo is done for an operation whose answer promises only an earlier one.
func (m *machine) doneUpTo(t *rapid.T, await func() error, promised int) {
	m.history = append(m.history, maps.Clone(m.now))
	s := m.node.store
	s.Lock()
	s.Put("6-setting/"+stepKey, []byte(strconv.Itoa(len(m.history)-1))) // PutSettings would sync.
	s.Unlock()
	if await != nil && rapid.Bool().Draw(t, "await") && await() == nil {
		m.confirmed = max(m.confirmed, promised)
	}
	_ = s.Maintain() // It fails only by a crash.
	if m.disk.Crashed() {
		m.losePower(t)
	}
}

func (m *machine) losePower(t *rapid.T) {
	m.disk.PowerLoss()
	_ = m.node.stop()
	m.node = openNode(t, m.disk)
	step, _ := strconv.Atoi(string(m.node.Settings(stepKey)[stepKey]))
	if step < m.confirmed {
		t.Fatalf("operation %d was confirmed, but the node is back at %d", m.confirmed, step)
	}
	m.now, m.history, m.confirmed = maps.Clone(m.history[step]), m.history[:step+1], step
}

func (m *machine) check(t *rapid.T) {
	if got, want := m.node.QueueNames(), slices.Sorted(maps.Keys(m.now)); !slices.Equal(got, want) {
		t.Fatalf("queues %q, want %q", got, want)
	}
	for name, want := range m.now {
		if got := m.node.bodies(name); !slices.Equal(got, want.bodies) {
			t.Fatalf("%s holds %.8q, want %.8q", name, got, want.bodies)
		}
		if bound := len(m.node.BindingsTo(name, false)) == 1; bound != want.bound {
			t.Fatalf("%s is bound: %t", name, bound)
		}
	}
}

// pick draws a queue that exists and suits.
func (m *machine) pick(t *rapid.T, suits func(queueModel) bool) string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(m.now)), func(name string) bool { return !suits(m.now[name]) })
	if len(names) == 0 {
		t.Skip("no such queue")
	}
	return rapid.SampledFrom(names).Draw(t, "queue")
}

func anyQueue(queueModel) bool { return true }
func filled(q queueModel) bool { return len(q.bodies) > 0 }

func (m *machine) body(t *rapid.T) string {
	m.published++
	return fmt.Sprint(m.published, strings.Repeat(" ", rapid.SampledFrom([]int{0, 300, 20_000}).Draw(t, "size")))
}

func (m *machine) declare(t *rapid.T) {
	name := rapid.SampledFrom([]string{"dead", "a", "b"}).Draw(t, "name")
	if _, exists := m.now[name]; exists {
		t.Skip("it exists")
	}
	args := wire.Table{"x-queue-type": rapid.SampledFrom([]string{"classic", "quorum"}).Draw(t, "type")}
	if name != "dead" {
		args["x-dead-letter-exchange"], args["x-dead-letter-routing-key"] = "", "dead"
	}
	m.node.declare(name, args)
	m.now[name] = queueModel{}
	m.done(t, m.node.Sync)
}

func (m *machine) delete(t *rapid.T) {
	name := m.pick(t, func(queueModel) bool { return len(m.now) > 2 })
	_, err := m.node.DeleteQueue(nil, name, false, false)
	must(t, err)
	delete(m.now, name)
	m.done(t, m.node.Sync)
}

func (m *machine) rebind(t *rapid.T) {
	name, toggle := m.pick(t, anyQueue), m.node.Bind
	if m.now[name].bound {
		toggle = m.node.Unbind
	}
	must(t, toggle(nil, vhost.Binding{Source: "amq.fanout", Destination: name}))
	m.now.change(name, func(q *queueModel) { q.bound = !q.bound })
	m.done(t, m.node.Sync)
}

func (m *machine) purge(t *rapid.T) {
	name := m.pick(t, filled)
	_, err := m.node.PurgeQueue(nil, name)
	must(t, err)
	m.now.change(name, func(q *queueModel) { q.bodies = nil })
	m.done(t, m.node.Sync)
}

func (m *machine) publish(t *rapid.T) {
	target, exchange := m.pick(t, anyQueue), ""
	if m.now[target].bound {
		exchange = "amq.fanout"
	}
	body, key, headers := m.body(t), rapid.SampledFrom([]string{"", "", "x", "y", "z"}).Draw(t, "key"), wire.Table{}
	if key != "" {
		headers["x-deduplication-header"] = key
	}
	position := m.node.publish(m.node.session, exchange, target, body, headers)
	duplicate := slices.Contains(m.now[target].keys, key) && key != ""
	for name, q := range m.now {
		if name == target || exchange != "" && q.bound {
			m.now.push(name, body, key)
		}
	}
	promised := len(m.history)
	if duplicate { // Its confirm must wait for the original.
		promised = m.firstWith(target, key)
	}
	m.doneUpTo(t, func() error { return m.node.WaitDurable(position) }, promised)
}

// firstWith is the operation since which a queue has known a key.
func (m *machine) firstWith(name, key string) int {
	first := len(m.history) - 1
	for slices.Contains(m.history[first-1][name].keys, key) {
		first--
	}
	return first
}

func (m *machine) settle(t *rapid.T) {
	name := m.pick(t, filled)
	action := rapid.SampledFrom([]vhost.Action{vhost.Reject, vhost.Ack}).Draw(t, "action")
	m.node.take(m.node.session, name, action)
	if body := m.now.pop(name); action == vhost.Reject && name != "dead" {
		m.now.push("dead", body, "")
	}
	m.done(t, nil)
}

func (m *machine) move(t *rapid.T) {
	from, to := m.pick(t, filled), m.pick(t, anyQueue)
	_, err := m.node.Move(context.Background(), from, to, vhost.MoveOptions{Limit: 1})
	must(t, err)
	m.now.push(to, m.now.pop(from), "")
	m.done(t, m.node.Sync)
}

func (m *machine) transact(t *rapid.T) {
	from := m.pick(t, filled)
	s := m.node.client.Open(2)
	must(t, s.Transact())
	m.node.take(s, from, vhost.Ack)
	m.now.pop(from)
	for range 2 {
		to, body := m.pick(t, anyQueue), m.body(t)
		m.node.publish(s, "", to, body, nil)
		m.now.push(to, body, "")
	}
	_, err := s.Commit()
	must(t, err)
	s.Close()
	m.done(t, m.node.Sync)
}

func TestTopologyMovesAndTransactionsSurviveWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{disk: disktest.New(rapid.Uint64().Draw(t, "seed")), now: world{}, history: []world{{}}}
		m.node = openNode(t, m.disk)
		defer func() { _ = m.node.stop() }()
		for range 4 {
			t.Repeat(map[string]func(*rapid.T){
				"": m.check, "declare": m.declare, "delete": m.delete, "rebind": m.rebind, "purge": m.purge,
				"publish": m.publish, "publish again": m.publish, "publish more": m.publish,
				"settle": m.settle, "move": m.move, "transact": m.transact, "lose power": m.losePower,
				"crash soon": func(t *rapid.T) { m.disk.CrashAt(rapid.IntRange(1, 20).Draw(t, "calls")) },
				"checkpoint": func(t *rapid.T) { m.done(t, m.node.store.Checkpoint) },
			})
		}
	})
}
