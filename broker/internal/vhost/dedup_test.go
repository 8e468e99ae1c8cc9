package vhost

import (
	"testing"
	"time"

	"github.com/harelane/harelane/broker/internal/wire"
)

func TestAKeyIsStoredOncePerQueueWithinTheWindow(t *testing.T) {
	inBed(t, func(b *bed) {
		key := wire.Table{dedupHeader: "order-1"}
		b.declare("other", nil)
		b.declare("jobs", nil)
		b.send("jobs", "first", key)
		b.restart()
		time.Sleep(59 * time.Minute)
		if outcome := b.send("jobs", "repeat", key); outcome != Accepted {
			b.Fatalf("a repeat got outcome %d", outcome)
		}
		b.send("other", "elsewhere", key)
		b.holds("other", "elsewhere")
		time.Sleep(2 * time.Minute)
		b.send("jobs", "late", key)
		b.holds("jobs", "first", "late")

		_, err := b.vhost.DeleteQueue(nil, "jobs", false, false)
		b.ok(err)
		b.restart()
		b.declare("jobs", nil)
		b.send("jobs", "new queue", key)
		b.holds("jobs", "new queue")
	})
}

func TestARefusedPublishDoesNotSpendItsKey(t *testing.T) {
	inBed(t, func(b *bed) {
		key := wire.Table{dedupHeader: "order-1"}
		b.declare("jobs", wire.Table{"x-max-length": int64(1), "x-overflow": "reject-publish"})
		b.fill("jobs", 1)
		if outcome := b.send("jobs", "refused", key); outcome != Refused {
			b.Fatalf("outcome %d", outcome)
		}
		_, err := b.vhost.PurgeQueue(nil, "jobs")
		b.ok(err)
		b.send("jobs", "again", key)
		b.holds("jobs", "again")
	})
}

func TestPastItsLimitTheIndexForgetsTheOldestKeys(t *testing.T) {
	inBed(t, func(b *bed) {
		b.node.lock()
		b.node.dedup.limit = 3
		b.node.unlock()
		b.declare("jobs", nil)
		for _, key := range []string{"a", "b", "c", "d", "b", "a"} {
			b.send("jobs", key, wire.Table{dedupHeader: key})
		}
		b.holds("jobs", "a", "b", "c", "d", "a")
		time.Sleep(time.Second)
		if warnings := b.logs.FilterMessageSnippet("index is full").Len(); warnings != 1 {
			b.Errorf("%d warnings", warnings)
		}

		b.restart()
		for _, key := range []string{"a", "b", "c"} {
			b.send("jobs", key, wire.Table{dedupHeader: key})
		}
		b.holds("jobs", "a", "b", "c", "d", "a", "b")
	})
}
