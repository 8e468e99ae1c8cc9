package vhost

import (
	"testing"

	"github.com/harelane/harelane/broker/internal/wire"
)

func TestMovingChosenMessagesLeavesTheOthersAsTheyWere(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("dead", nil)
		b.declare("jobs", nil)
		for _, body := range []string{"a", "b", "c", "d"} {
			b.send("dead", body, wire.Table{"error": "boom", "kept": "yes"})
		}
		b.spill()
		peeked := b.holds("dead", "a", "b", "c", "d")
		ids := []uint64{peeked[2].ID, peeked[2].ID, peeked[0].ID}
		moved, err := b.vhost.Move(b.Context(), "dead", "jobs", MoveOptions{IDs: ids, RemoveHeaders: []string{"error"}})
		if moved != 2 || err != nil {
			b.Fatalf("moved %d: %v", moved, err)
		}
		b.restart()
		for _, p := range b.holds("dead", "b", "d") {
			if p.Redelivered {
				b.Fatal("a bystander counts as delivered")
			}
		}
		if headers := propertiesOf(b.holds("jobs", "c", "a")[0].Message).Headers; headers.Has("error") || !headers.Has("kept") {
			b.Fatalf("headers %v", headers.Decode())
		}
	})
}

func TestMovingIntoAFullQueueStopsAndLosesNothing(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("from", nil)
		b.declare("to", wire.Table{"x-max-length": int64(2), "x-overflow": "reject-publish"})
		b.fill("from", 3)
		if moved, err := b.vhost.Move(b.Context(), "from", "to", MoveOptions{}); moved != 2 || err == nil {
			b.Fatalf("moved %d: %v", moved, err)
		}
		b.holds("from", "2")
		b.holds("to", "0", "1")
	})
}

func TestPeekingReadsNothingBeforeItsOffset(t *testing.T) {
	inBed(t, func(b *bed) {
		b.declare("jobs", nil)
		b.send("jobs", largerThanTheCache, nil)
		b.fill("jobs", 3)
		b.spill()
		before := b.disk.Stats().Read
		peeked, err := b.vhost.Peek("jobs", 2, 1)
		if b.ok(err); len(peeked) != 1 || string(peeked[0].Message.Body()) != "1" {
			b.Fatalf("got %+v", peeked)
		}
		if read := b.disk.Stats().Read - before; read >= int64(len(largerThanTheCache)) {
			b.Errorf("read %d bytes", read)
		}
	})
}
