package vhost

import (
	"fmt"
	"testing"
	"time"

	"github.com/harelane/harelane/broker/internal/disk"
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/wire"
)

func TestADeadLetterRecordsEachDeathNewestFirst(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("jobs", deadLettersTo("retry", wire.Table{}))
		b.declare("retry", deadLettersTo("jobs", wire.Table{"x-message-ttl": int64(0)}))
		sent := wire.Table{"own": "kept", "CC": []any{"copy", int32(1)}, "x-death": "forged", "x-first-death-queue": "forged"}
		props := wire.Properties{Flags: wire.FlagHeaders | wire.FlagExpiration, Headers: sent.Encode(), Expiration: []byte("60000")}
		_, _, err := b.session.Publish([]Publishing{{RoutingKey: []byte("jobs"), Properties: props.Append(nil), Body: []byte("x")}})
		b.ok(err)
		began := time.Now()
		for tag := range uint64(2) {
			_, err := b.session.Get("jobs", false)
			b.ok(err)
			b.settle(tag+1, Reject)
			time.Sleep(time.Second)
		}

		want := wire.Table{
			"own": "kept", "CC": sent["CC"],
			"x-first-death-queue": "jobs", "x-first-death-reason": "rejected", "x-first-death-exchange": "",
			"x-last-death-queue": "retry", "x-last-death-reason": "expired", "x-last-death-exchange": "",
			"x-death": []any{
				wire.Table{"count": 2, "queue": "retry", "reason": "expired", "exchange": "", "routing-keys": []any{"retry", "copy"}, "time": began},
				wire.Table{
					"count": 2, "queue": "jobs", "reason": "rejected", "exchange": "", "routing-keys": []any{"jobs", "copy"}, "time": began,
					"original-expiration": "60000",
				},
			},
		}
		got := propertiesOf(b.holds("jobs", "x")[0].Message)
		if !wire.Equal(got.Headers.Decode(), want) || len(got.Headers) != len(want.Encode()) || got.Has(wire.FlagExpiration) {
			b.Fatalf("headers %v, expiration %q", got.Headers.Decode(), got.Expiration)
		}
	})
}

// BenchmarkDeadLetterHops passes 256-byte messages through four queues with a TTL of 0, on a real disk.
func BenchmarkDeadLetterHops(b *testing.B) {
	const hops, burst = 4, 500
	ok := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	folder, err := disk.OpenDir(b.TempDir())
	ok(err)
	defer folder.Close()
	stored, err := store.Open(folder, store.Options{})
	ok(err)
	node, err := Open(stored, Config{})
	ok(err)
	defer node.Close()
	v, _ := node.VHost("/")
	client, err := v.Connect(Peer{})
	ok(err)
	for hop := range hops + 1 {
		args := wire.Table{"x-message-ttl": int64(0)}
		if hop < hops {
			deadLettersTo(fmt.Sprint("step-", hop+1), args)
		}
		_, err := v.DeclareQueue(nil, QueueSpec{Name: fmt.Sprint("step-", hop), Durable: true, Args: args})
		ok(err)
	}
	props := wire.Properties{Flags: wire.FlagHeaders, Headers: wire.Table{"due-at": 1, "received-at": 2, "via": "step-1"}.Encode()}
	batch := make([]Publishing, burst)
	for i := range batch {
		batch[i] = Publishing{RoutingKey: []byte("step-0"), Properties: props.Append(nil), Body: make([]byte, 256)}
	}

	b.ReportAllocs()
	for session := client.Open(1); b.Loop(); {
		_, position, err := session.Publish(batch)
		ok(err)
		ok(node.WaitDurable(position))
	}
	b.ReportMetric(float64(b.N*burst*hops)/b.Elapsed().Seconds(), "hops/s")
}
