package vhost

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"strings"
	"time"

	"github.com/harelane/harelane/broker/internal/queue"
	"github.com/harelane/harelane/broker/internal/wire"
)

// QueueSpec is a queue as it is declared.
type QueueSpec struct {
	Name                           string
	Durable, Exclusive, AutoDelete bool
	Args                           wire.Table
}

// Declared is the answer to a declaration.
type Declared struct {
	Name             string
	Ready, Consumers int
	Created          bool
}

type liveQueue struct {
	QueueSpec
	vhost   *VHost
	node    *Node
	id      uint64 // its lanes in the store are id<<8 | priority
	salt    uint64 // keeps a later queue of the same id from meeting its de-duplication keys
	quorum  bool
	durable bool // it is in the log
	owner   *Client
	inbound map[*liveBinding]struct{}
	deleted bool

	rules                  queue.Rules
	policy, operatorPolicy string
	effective              wire.Table

	messages     queue.Queue
	dying        []death // on their way to the dead-letter exchange
	refused      []death // those that it could not place, until retryAt
	retryAt      int64
	warning      reminder // of the refused
	unacked      int
	unackedBytes int64

	consumers roster
	active    *consumer // the single active consumer
	heir      *consumer // takes over from active once that holds nothing
	willing   ring

	frameWarning reminder

	touched  bool
	loading  bool
	damage   error
	reloadAt int64
	timer    *time.Timer
	timerAt  int64

	routedIn uint64 // the last route that reached it
	lastUsed int64  // for x-expires
	lastBusy int64
	counters Counters
}

func isQuorum(kind any) (bool, error) {
	switch kind {
	case "classic", "quorum":
		return kind == "quorum", nil
	case "stream":
		return false, errors.New("this broker has no streams; use a quorum queue, or RabbitMQ")
	}
	return false, fmt.Errorf("unsupported queue type '%v'", kind)
}

func (q *liveQueue) kind() string { return kindName(q.quorum) }

func kindName(quorum bool) string {
	if quorum {
		return "quorum"
	}
	return "classic"
}

// DeclareQueue creates a queue, or checks that the existing one is the same. An empty name asks for
// a generated one. by owns an exclusive queue.
func (v *VHost) DeclareQueue(by *Client, spec QueueSpec) (Declared, error) {
	v.node.lock()
	defer v.node.unlock()
	v.node.churn.QueuesDeclared++
	if spec.Name = CleanName(spec.Name); strings.HasPrefix(spec.Name, replyQueue) {
		return v.checkReplyQueue(spec.Name)
	}
	spec.Durable = spec.Durable && !spec.Exclusive
	if spec.Name != "" {
		if err := checkNewName("queue", spec.Name); err != nil {
			return Declared{}, err
		}
	}
	if q, ok := v.queues[spec.Name]; ok {
		if err := cmp.Or(q.checkOwner(by), q.checkSame(by, spec)); err != nil {
			return Declared{}, err
		}
		return q.declared(), nil
	}

	quorum, err := v.checkNewQueue(by, spec)
	if err != nil {
		return Declared{}, err
	}
	if spec.Name == "" {
		spec.Name = "amq.gen-" + rand.Text()
	}
	q := v.addQueue(spec, quorum, v.node.lastQueueID+1)
	q.salt = mathrand.Uint64()
	if spec.Exclusive {
		q.owner = by
		by.exclusive[q] = struct{}{}
	}
	if q.durable {
		v.node.save(q)
	}
	v.node.churn.QueuesCreated++
	q.touch()
	return Declared{Name: q.Name, Created: true}, nil
}

// queueType is whether a declaration asks for a quorum queue.
func (v *VHost) queueType(spec QueueSpec) (bool, error) {
	kind, ok := spec.Args["x-queue-type"]
	if !ok {
		return v.meta.DefaultQueueType == "quorum" && spec.Durable && !spec.AutoDelete && spec.Name != "", nil
	}
	quorum, err := isQuorum(kind)
	if err != nil {
		return false, refuse(PreconditionFailed, "invalid arg 'x-queue-type' for %s: %v", v.queueName(spec.Name), err)
	}
	return quorum, nil
}

func (v *VHost) checkNewQueue(by *Client, spec QueueSpec) (quorum bool, err error) {
	if err := v.checkAlive(); err != nil {
		return false, err
	}
	if quorum, err = v.queueType(spec); err != nil {
		return false, err
	}
	resource := v.queueName(spec.Name)
	if key, err := queue.CheckArguments(quorum, spec.Args); err != nil {
		return false, refuse(PreconditionFailed, "invalid arg '%s' for %s: %v", key, resource, err)
	}
	switch {
	case spec.Exclusive && (by == nil || by.closed):
		err = refuse(PreconditionFailed, "exclusive %s needs a connection to own it", resource)
	case !quorum:
	case spec.Name == "":
		err = refuse(PreconditionFailed, "a quorum queue cannot be server-named")
	case spec.AutoDelete:
		err = refuse(PreconditionFailed, "invalid property 'auto-delete' for %s", resource)
	case spec.Exclusive:
		err = refuse(PreconditionFailed, "invalid property 'exclusive-owner' for %s", resource)
	case !spec.Durable:
		err = refuse(PreconditionFailed, "invalid property 'non-durable' for %s", resource)
	}
	return quorum, err
}

func (v *VHost) addQueue(spec QueueSpec, quorum bool, id uint64) *liveQueue {
	n := v.node
	q := &liveQueue{
		QueueSpec: spec, vhost: v, node: n, id: id, quorum: quorum, durable: spec.Durable,
		inbound: map[*liveBinding]struct{}{}, lastUsed: n.now, lastBusy: n.now,
	}
	q.applyPolicy()
	n.lastQueueID = max(n.lastQueueID, id)
	v.queues[q.Name], v.sorted = q, nil
	return q
}

func (q *liveQueue) checkSame(by *Client, spec QueueSpec) error {
	resource := q.vhost.queueName(q.Name)
	switch {
	case by != nil && spec.Exclusive != q.Exclusive:
		return q.locked()
	case spec.Durable != q.Durable:
		return inequivalent(resource, "durable", spec.Durable, q.Durable)
	case spec.AutoDelete != q.AutoDelete:
		return inequivalent(resource, "auto_delete", spec.AutoDelete, q.AutoDelete)
	}
	if quorum, err := q.vhost.queueType(spec); err != nil || quorum != q.quorum {
		return inequivalent(resource, "x-queue-type", spec.Args["x-queue-type"], q.kind())
	}
	if key, differs := queue.FirstDifference(q.quorum, q.Args, spec.Args); differs {
		return inequivalent(resource, key, spec.Args[key], q.Args[key])
	}
	return nil
}

func (q *liveQueue) declared() Declared {
	q.lastUsed = q.node.now
	return Declared{Name: q.Name, Ready: q.messages.Ready(), Consumers: q.consumers.len()}
}

// CheckQueue is a passive declare.
func (v *VHost) CheckQueue(by *Client, name string) (Declared, error) {
	v.node.lock()
	defer v.node.unlock()
	if strings.HasPrefix(name, replyQueue) {
		return v.checkReplyQueue(name)
	}
	q, err := v.findQueue(by, name)
	if err != nil {
		return Declared{}, err
	}
	return q.declared(), nil
}

// findQueue refuses another client's exclusive queue, unless by is nil.
func (v *VHost) findQueue(by *Client, name string) (*liveQueue, error) {
	q, ok := v.queues[CleanName(name)]
	if !ok {
		return nil, refuse(NotFound, "no %s", v.queueName(name))
	}
	return q, q.checkOwner(by)
}

func (q *liveQueue) checkOwner(by *Client) error {
	if q.owner != nil && by != nil && by != q.owner {
		return q.locked()
	}
	return nil
}

func (q *liveQueue) locked() error {
	return refuse(ResourceLocked, "cannot obtain exclusive access to locked %s. It could be originally declared on another "+
		"connection or the exclusive property value does not match that of the original declaration.", q.vhost.queueName(q.Name))
}

// PurgeQueue deletes a queue's ready messages, and returns their number.
func (v *VHost) PurgeQueue(by *Client, name string) (int, error) {
	v.node.lock()
	defer v.node.unlock()
	q, err := v.findQueue(by, name)
	if err != nil {
		return 0, err
	}
	purged := q.messages.Purge()
	// Dead letters go too if they are stuck. Those merely on their way have left the queue already.
	stuck := q.refused
	if q.damage != nil || q.rules.AtLeastOnce {
		stuck, q.dying = append(stuck, q.dying...), nil
	}
	for _, d := range stuck {
		d.Remove()
	}
	q.refused, q.damage, q.reloadAt = nil, nil, 0
	v.node.syncLater()
	return purged, nil
}

// DeleteQueue deletes a queue, and returns how many messages were ready. Deleting a missing one succeeds.
func (v *VHost) DeleteQueue(by *Client, name string, ifUnused, ifEmpty bool) (messages int, err error) {
	v.node.lock()
	defer v.node.unlock()
	q, err := v.findQueue(by, name)
	switch {
	case q == nil:
		return 0, nil
	case err != nil:
		return 0, err
	case ifEmpty && (q.messages.Ready() > 0 || q.quorum && q.deadLettersHeld() > 0):
		return 0, refuse(PreconditionFailed, "%s not empty", v.queueName(q.Name))
	case ifUnused && q.consumers.len() > 0:
		return 0, refuse(PreconditionFailed, "%s in use", v.queueName(q.Name))
	}
	messages = q.messages.Ready()
	q.delete()
	return messages, nil
}

func (q *liveQueue) delete() {
	if q.deleted {
		return
	}
	q.deleted = true
	delete(q.vhost.queues, q.Name)
	q.vhost.sorted = nil
	if q.owner != nil {
		delete(q.owner.exclusive, q)
	}
	for q.consumers.len() > 0 {
		c := q.consumers.first()
		c.remove()
		c.session.emit(Event{Kind: Cancelled, ConsumerTag: c.Tag})
	}
	for b := range q.inbound {
		b.remove()
	}
	if len(q.dying) > 0 {
		q.messages.Purge()
		q.touch()
	} else {
		q.drop()
	}
	if q.durable {
		q.node.erase(q)
	}
	q.node.churn.QueuesDeleted++
}

// windUp sends on the dead letters that were on their way when the queue was deleted. For its
// clients they had left it already.
func (q *liveQueue) windUp() (cold queue.Place) {
	q.refused = nil
	if cold = q.bury(); len(q.dying) > 0 && q.damage == nil {
		return cold
	}
	q.drop()
	return noPlace
}

func (q *liveQueue) drop() {
	q.messages.Drop()
	q.dying, q.refused = nil, nil
	q.stopTimer()
}
