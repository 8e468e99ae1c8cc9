package transfer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/harelane/harelane/cmd/harelane/internal/management"
	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
)

const (
	funnelPrefix = "harelane.migrate."
	clientName   = "harelane migrate"

	// maxPasses ends a migration from a broker to which somebody still publishes.
	maxPasses = 10
	// settleTime lets a message that is between two steps of the ladder arrive.
	settleTime = time.Second
)

// Side is one broker of a migration.
type Side struct {
	Rabbit rabbit.Config
	API    *management.Client
}

// Plan is what a migration has left to do.
type Plan struct {
	// Definitions are those that the target lacks.
	Definitions management.Definitions
	// Queues are the source's, in the order in which they are moved.
	Queues []Queue
	// OtherVHosts are not migrated.
	OtherVHosts []string

	grantsAccess bool // to the target's virtual host, for the migration itself
}

// Queue is one of the source's queues.
type Queue struct {
	Name             string
	Ready, Consumers int

	autoDelete, stream bool
}

// Messages counts the messages that wait to be moved.
func (p Plan) Messages() (n int) {
	for _, queue := range p.Queues {
		n += queue.Ready
	}
	return n
}

// Migration moves one virtual host from a broker to another.
type Migration struct {
	source, target Side
	route          Route
	funnels        map[string]bool // on the target; true once this run has declared it
}

// OpenMigration connects to the source. It changes nothing.
func OpenMigration(ctx context.Context, source, target Side) (*Migration, error) {
	receiver, err := rabbit.DialReceiver(ctx, source.Rabbit, clientName)
	if err != nil {
		return nil, err
	}
	return &Migration{source: source, target: target, route: Route{From: receiver}, funnels: map[string]bool{}}, nil
}

// Close ends the connections.
func (m *Migration) Close() {
	if m.route.To != nil {
		_ = m.route.To.Close()
	}
	m.route.From.Close()
}

// Plan compares the two brokers. It changes nothing.
func (m *Migration) Plan(ctx context.Context) (Plan, error) {
	source, err := m.source.API.Export("")
	if err != nil {
		return Plan{}, err
	}
	target, err := m.target.API.Export("")
	if err != nil {
		return Plan{}, err
	}
	login, err := m.target.Rabbit.Endpoint()
	if err != nil {
		return Plan{}, err
	}
	where := rehome{fromVHost: m.source.API.VHost(), toVHost: login.Vhost, toUser: login.User}
	plan := Plan{Definitions: where.missing(source, target)}
	plan.grantsAccess = slices.ContainsFunc(plan.Definitions.Section("permissions"), func(grant management.Object) bool {
		return grant["user"] == login.User
	})

	for _, vhost := range source.Section("vhosts") {
		if name, _ := vhost["name"].(string); name != where.fromVHost {
			plan.OtherVHosts = append(plan.OtherVHosts, name)
		}
	}
	for _, exchange := range target.Section("exchanges") { // left by a run that was killed
		name, _ := exchange["name"].(string)
		if exchange["vhost"] == where.toVHost && strings.HasPrefix(name, funnelPrefix) && !m.funnels[name] {
			m.funnels[name] = false
		}
	}
	plan.Queues, err = m.count(ctx, source.Section("queues"))
	return plan, err
}

func (m *Migration) count(ctx context.Context, definitions []management.Object) ([]Queue, error) {
	var queues []Queue
	for _, definition := range definitions {
		if definition["vhost"] != m.source.API.VHost() {
			continue
		}
		arguments, _ := definition["arguments"].(management.Object)
		queue := Queue{autoDelete: definition["auto_delete"] == true, stream: arguments["x-queue-type"] == "stream"}
		queue.Name, _ = definition["name"].(string)
		var err error
		if queue.Ready, queue.Consumers, err = m.route.From.Count(ctx, queue.Name); err == nil {
			queues = append(queues, queue)
		} else if !errors.Is(err, rabbit.ErrNoQueue) {
			return nil, err
		}
	}
	// Waiting messages go first, since they flow into the other queues.
	rank := func(q Queue) int {
		if message.IsDelayQueue(q.Name) {
			return 0
		}
		return 1
	}
	slices.SortFunc(queues, func(a, b Queue) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name)) })
	return queues, nil
}

// Check makes sure that the target takes AMQP logins, and is not the source.
// It checks nothing while the plan has yet to give its user the virtual host.
func (m *Migration) Check(ctx context.Context, plan Plan) error {
	if plan.grantsAccess {
		return nil
	}
	receiver, err := rabbit.DialReceiver(ctx, m.target.Rabbit, clientName)
	if err != nil {
		return AboutTarget(err)
	}
	defer receiver.Close()
	same, err := receiver.SharesQueues(ctx, m.route.From)
	if same {
		return errors.New("--to names the same broker and virtual host as the RABBIT_* settings; one must be the source, the other the target")
	}
	return err
}

// AboutTarget corrects advice that was written for the broker in RABBIT_URL.
func AboutTarget(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(strings.NewReplacer("RABBIT_URL", "--to", "RABBIT_CA_FILE", "--to-ca-file").Replace(err.Error()))
}

// Run carries out a plan, and then whatever has come up meanwhile, until the
// source is empty. It returns the number of messages moved.
func (m *Migration) Run(ctx context.Context, plan Plan, progress Progress) (moved int, err error) {
	failed := map[string]error{}
	for pass, settled := 1, false; ; pass++ {
		if err := m.prepareTarget(ctx, plan); err != nil {
			return moved, err
		}
		n, err := m.pass(ctx, plan, failed, progress)
		moved += n
		if err != nil {
			return moved, err
		}
		if n == 0 && (settled || !slices.ContainsFunc(plan.Queues, func(q Queue) bool { return message.IsDelayQueue(q.Name) })) {
			return moved, errors.Join(m.closeFunnels(), m.leftovers(ctx, plan, failed))
		}
		if pass == maxPasses {
			return moved, errors.New("messages keep arriving at the source; point its publishers at the target, and run this again")
		}
		if settled = n == 0; settled {
			time.Sleep(settleTime)
		}
		if plan, err = m.Plan(ctx); err != nil {
			return moved, err
		}
	}
}

func (m *Migration) prepareTarget(ctx context.Context, plan Plan) error {
	if len(plan.Definitions) > 0 {
		if err := m.target.API.Import(plan.Definitions, ""); err != nil {
			return fmt.Errorf("copy the definitions: %w", err)
		}
	}
	if m.route.To != nil {
		return nil
	}
	pool, err := rabbit.NewPool(m.target.Rabbit, rabbit.PoolOptions{Name: clientName})
	if err == nil {
		m.route.To = pool
		err = pool.Connect(ctx)
	}
	return AboutTarget(err)
}

// pass sweeps each queue once. A queue that the target refuses is noted in failed, and tried no more.
func (m *Migration) pass(ctx context.Context, plan Plan, failed map[string]error, progress Progress) (moved int, err error) {
	for _, queue := range plan.Queues {
		if queue.stream && queue.Ready > 0 {
			failed[queue.Name] = errors.New("it is a stream, from which nothing can be taken; copy it with a shovel")
		}
		if failed[queue.Name] != nil {
			continue
		}
		copyOf := func(d *rabbit.Delivery) (*rabbit.Publishing, error) { return m.copyOf(queue.Name, d) }
		n, err := m.route.move(ctx, sweep{queue: queue.Name, count: queue.Ready, singly: queue.autoDelete}, copyOf, progress)
		moved += n
		if isOwnFault(err) || errors.Is(err, rabbit.ErrQueueFull) {
			failed[queue.Name] = err
		} else if err != nil {
			return moved, fmt.Errorf("queue %q: %w", queue.Name, err)
		}
	}
	return moved, nil
}

func (m *Migration) copyOf(queue string, d *rabbit.Delivery) (*rabbit.Publishing, error) {
	content := carried(d)
	if message.IsDelayQueue(queue) {
		return new(rabbit.Resume(&content, d.RoutingKey)), nil
	}
	publishing := &rabbit.Publishing{Message: content, RoutingKey: d.RoutingKey}
	if _, copiesOthers := d.Headers["CC"]; d.RoutingKey == queue && !copiesOthers {
		return publishing, nil
	}
	// Its own exchange would route it to other queues too, and the default one would change its routing key.
	publishing.Exchange = message.FitName(funnelPrefix, queue, "")
	if !m.funnels[publishing.Exchange] {
		if err := m.target.API.OpenFunnel(publishing.Exchange, queue); err != nil {
			return nil, err
		}
		m.funnels[publishing.Exchange] = true
	}
	return publishing, nil
}

func (m *Migration) closeFunnels() error {
	for funnel := range m.funnels {
		if err := m.target.API.CloseFunnel(funnel); err != nil {
			return err
		}
	}
	return nil
}

// leftovers says why the source may not be empty.
func (m *Migration) leftovers(ctx context.Context, plan Plan, failed map[string]error) error {
	var reasons []error
	for _, queue := range plan.Queues {
		if err := failed[queue.Name]; err != nil {
			reasons = append(reasons, fmt.Errorf("queue %q: %w", queue.Name, err))
		} else if queue.Consumers > 0 {
			reasons = append(reasons, fmt.Errorf("queue %q has consumers, which may hold messages; stop them", queue.Name))
		}
	}
	if reasons != nil {
		return errors.Join(reasons...)
	}
	for deadline := time.Now().Add(m.source.API.FiguresLag()); ; time.Sleep(settleTime) {
		if err := m.withheld(); err == nil || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// withheld reports the messages that AMQP neither counts nor hands out: those
// that a client has fetched, and those whose dead-letter target does not take them.
func (m *Migration) withheld() error {
	queues, err := m.source.API.Queues()
	reasons := []error{err}
	for _, queue := range queues {
		if queue.Messages > 0 && !queue.Exclusive {
			reasons = append(reasons, fmt.Errorf("queue %q holds %d that cannot be taken; stop its clients, and if they are delayed "+
				"or dead-lettered, give them a way on: declare their queue, or bind one to their exchange", queue.Name, queue.Messages))
		}
	}
	return errors.Join(reasons...)
}
