package vhost

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/wire"
)

func atLeastOnce() wire.Table {
	return wire.Table{"x-queue-type": "quorum", "x-overflow": "reject-publish", "x-dead-letter-strategy": "at-least-once"}
}

func TestACycleDropsNoDeadLetterThatMustBeKept(t *testing.T) {
	inBed(t, func(b *bed) {
		expiring := atLeastOnce()
		expiring["x-message-ttl"] = int64(100)
		b.declare("expiring", deadLettersTo("expiring", expiring))
		b.send("expiring", "kept", nil)

		b.declare("failing", deadLettersTo("failing", wire.Table{"x-queue-type": "quorum"}))
		b.send("failing", "kept", nil)
		b.consume("failing", "c", nil)
		for events := b.events(); len(events) > 0; events = b.events() {
			b.settle(events[0].Tag, Requeue)
		}

		time.Sleep(time.Second)
		for _, info := range b.vhost.Queues() {
			if info.Unacked != 1 {
				b.Errorf("%s holds %d dead letters", info.Name, info.Unacked)
			}
		}
		if warnings := b.logs.FilterMessageSnippet("dead letters wait").Len(); warnings != 2 {
			b.Errorf("%d warnings for two queues", warnings)
		}
	})
}

func TestDeadLettersThatAreSlowToRetryHoldUpNoOthers(t *testing.T) {
	inBed(t, func(b *bed) {
		const stuck = 6
		args := atLeastOnce()
		args["x-dead-letter-exchange"] = "amq.headers"
		b.declare("jobs", args)
		b.declare("dead", nil)
		b.ok(b.vhost.Bind(nil, Binding{Source: "amq.headers", Destination: "dead", Args: wire.Table{"routable": true}}))
		for range stuck {
			b.send("jobs", largerThanTheCache, nil)
		}
		b.send("jobs", "last", wire.Table{"routable": true})
		for tag := range uint64(stuck + 1) {
			_, err := b.session.Get("jobs", false)
			b.ok(err)
			if tag < stuck {
				b.settle(tag+1, Reject)
			}
		}
		b.spill()
		b.disk.SetFault(func(op disktest.Op, _ string) error {
			if op == disktest.Read {
				time.Sleep(refusedPause * time.Millisecond)
			}
			return nil
		})
		defer time.Sleep(time.Minute) // for the read under way
		defer b.disk.SetFault(nil)
		time.Sleep(time.Second)
		b.settle(stuck+1, Reject)
		time.Sleep(time.Minute)
		b.holds("dead", "last")
	})
}

func TestPropertiesNeverOutgrowAFrame(t *testing.T) {
	inBed(t, func(b *bed) {
		const hops = 30
		name := func(hop int) string { return fmt.Sprintf("%0255d", hop) }
		for hop := range hops {
			b.declare(name(hop), deadLettersTo(name(hop+1), wire.Table{"x-message-ttl": int64(0)}))
		}
		b.declare(name(hops), nil)
		keys := func(size int) wire.Table {
			return wire.Table{"CC": slices.Repeat([]any{strings.Repeat("k", 95)}, size/100)}
		}

		b.send(name(0), "x", keys(maxProperties-100))
		props := b.holds(name(hops), "x")[0].Message.Properties()
		if len(props) > maxDeadProperties {
			b.Errorf("the properties grew to %d bytes", len(props))
		}

		large := wire.Properties{Flags: wire.FlagHeaders, Headers: keys(maxProperties + 100).Encode()}
		if _, _, err := b.session.Publish([]Publishing{{Properties: large.Append(nil)}}); err == nil {
			b.Error("properties past the limit were taken")
		}
	})
}

func TestPurgingOrDeletingAQueueLosesNoneOfTheDeadLettersOnTheirWay(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("dead", nil)
		b.declare("jobs", deadLettersTo("dead", wire.Table{}))
		bodies := b.fill("jobs", 3*tendBudget)
		for range bodies {
			_, err := b.session.Get("jobs", false)
			b.ok(err)
		}
		b.send("jobs", "still ready", nil)
		b.spill()
		b.disk.SetFault(slowReads)
		_, err := b.session.Settle([]Settlement{{Multiple: true, Action: Reject}})
		b.ok(err)
		_, err = b.vhost.PurgeQueue(nil, "jobs")
		b.ok(err)
		b.send("jobs", "also ready", nil)
		_, err = b.vhost.DeleteQueue(nil, "jobs", false, false)
		b.ok(err)
		time.Sleep(time.Second)
		b.disk.SetFault(nil)
		b.holds("dead", bodies...)
		b.storesOnly("dead")
	})
}

func TestWhatADeletedQueueLeavesBehindAtAStopIsDroppedAtTheStart(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("jobs", nil)
		b.fill("jobs", 1)
		b.node.lock()
		b.node.erase(b.vhost.queues["jobs"])
		b.node.unlock()
		b.restart()
		b.storesOnly()
	})
}

func TestAnUnusedQueueExpiresOnlyAfterTheMessagesThatWereDue(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("due", nil)
		b.declare("waiting", deadLettersTo("due", wire.Table{"x-message-ttl": int64(1000), "x-expires": int64(1002)}))
		bodies := b.fill("waiting", 6*tendBudget)
		b.spill()
		b.disk.SetFault(slowReads)
		time.Sleep(time.Minute)
		b.disk.SetFault(nil)
		b.holds("due", bodies...)
		if _, ok := b.vhost.Queue("waiting"); ok {
			b.Error("the queue outlived x-expires")
		}
	})
}

func slowReads(op disktest.Op, _ string) error {
	if op == disktest.Read {
		time.Sleep(time.Millisecond)
	}
	return nil
}

// storesOnly checks that the store has a lane for each of these queues, and for no other.
func (b *bed) storesOnly(queues ...string) {
	b.Helper()
	b.node.lock()
	defer b.node.unlock()
	lanes := maps.Collect(b.node.store.Lanes())
	if delete(lanes, dedupLane); len(lanes) != len(queues) {
		b.Errorf("the store has %d lanes for the queues %q", len(lanes), queues)
	}
}
