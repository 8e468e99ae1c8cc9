package vhost

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/store"
)

const (
	dedupHeader = "x-deduplication-header"
	// dedupLimit is how many keys the node remembers, in about 30 MB. Past it the oldest are forgotten.
	dedupLimit = 500_000
	// dedupLane keeps the keys as tiny messages, so each is in the same batch as the message it stands for.
	dedupLane = 0
)

// dedupID is a hash of a queue and a key. At 96 bits, a collision within the limit is out of reach.
type dedupID [12]byte

func newDedupID(salt uint64, key any) dedupID {
	var buffer [128]byte
	sum := sha256.Sum256(fmt.Append(binary.LittleEndian.AppendUint64(buffer[:0], salt), key))
	return dedupID(sum[:len(dedupID{})])
}

type dedupIndex struct {
	lane    *store.Lane
	window  int64
	warning reminder
	known   map[dedupID]struct{}
	entries []dedupEntry // oldest first; they are the end of the lane
}

type dedupEntry struct {
	id   dedupID
	time int64
}

func (n *Node) openDedup(window time.Duration) {
	d := &n.dedup
	*d = dedupIndex{lane: n.store.Lane(dedupLane, true), window: cmp.Or(window, time.Hour).Milliseconds(), known: map[dedupID]struct{}{}}
	stragglers, floor := d.lane.Live()
	for _, seq := range stragglers { // Only a salvaged folder has gaps.
		d.lane.Remove(seq, len(dedupID{}))
	}
	for seq := floor; seq < d.lane.Next(); seq++ {
		if err := d.lane.Load(seq); err != nil {
			n.logger.Error("the de-duplication index is unreadable and starts empty, so a repeated key is delivered again", zap.Error(err))
			d.lane.Truncate(floor, d.lane.Bytes())
			clear(d.known)
			d.entries = nil
			return
		}
		m := d.lane.Get(seq)
		d.remember(dedupID(m.Body()), m.Time())
	}
}

// checkDedup forgets old keys, and says when the limit cuts the window short.
func (n *Node) checkDedup() {
	d := &n.dedup
	d.forget(n.now)
	if len(d.entries) == dedupLimit && d.warning.due(n.now) {
		n.logger.Warn("the de-duplication index is full, so keys are forgotten before BROKER_DEDUP_WINDOW ends",
			zap.Int("keys", dedupLimit), zap.Duration("oldest", time.Duration(n.now-d.entries[0].time)*time.Millisecond))
	}
}

func (d *dedupIndex) has(id dedupID, now int64) bool {
	d.forget(now)
	_, ok := d.known[id]
	return ok
}

func (d *dedupIndex) add(id dedupID, now int64) {
	d.lane.Append((&store.Content{Time: now, TTL: store.NoTTL, Body: id[:]}).Message())
	d.remember(id, now)
}

func (d *dedupIndex) remember(id dedupID, time int64) {
	d.known[id] = struct{}{}
	d.entries = append(d.entries, dedupEntry{id, time})
}

func (d *dedupIndex) forget(now int64) {
	for len(d.entries) > dedupLimit || len(d.entries) > 0 && now-d.entries[0].time > d.window {
		d.lane.Remove(d.lane.Next()-uint64(len(d.entries)), len(dedupID{}))
		delete(d.known, d.entries[0].id)
		if d.entries = d.entries[1:]; len(d.entries) == 0 {
			d.entries, d.known = nil, map[dedupID]struct{}{} // Gives the memory back.
		}
	}
}
