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
	// dedupLimit is how many keys the node remembers, in about 30 MB: 500 a second for an hour.
	// Past it the oldest are forgotten.
	dedupLimit = 1_800_000
	// dedupSpans is into how many parts the window is cut. A key outlives the window by less than one.
	dedupSpans = 4096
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
	limit   int
	warning reminder
	keys    keyRing     // the end of the lane
	spans   []dedupSpan // oldest first
}

// dedupSpan is a run of keys that came at about the same time, and are forgotten together.
type dedupSpan struct {
	first, last int64 // times
	keys        int
}

func (n *Node) openDedup(window time.Duration) {
	d := &n.dedup
	*d = dedupIndex{lane: n.store.Lane(dedupLane, true), window: cmp.Or(window, time.Hour).Milliseconds(), limit: dedupLimit}
	stragglers, floor := d.lane.Live()
	for _, seq := range stragglers { // Only a salvaged folder has gaps.
		d.lane.Remove(seq, len(dedupID{}))
	}
	for seq := floor; seq < d.lane.Next(); seq++ {
		if err := d.lane.Load(seq); err != nil {
			n.logger.Error("the de-duplication index is unreadable and starts empty, so a repeated key is delivered again", zap.Error(err))
			d.lane.Truncate(floor, d.lane.Bytes())
			d.keys, d.spans = keyRing{}, nil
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
	if d.keys.len() == d.limit && d.warning.due(n.now) {
		n.logger.Warn("the de-duplication index is full, so keys are forgotten before BROKER_DEDUP_WINDOW ends",
			zap.Int("keys", d.limit), zap.Duration("oldest", time.Duration(n.now-d.spans[0].first)*time.Millisecond))
	}
}

func (d *dedupIndex) has(id dedupID, now int64) bool {
	d.forget(now)
	return d.keys.has(id)
}

func (d *dedupIndex) add(id dedupID, now int64) {
	d.lane.Append((&store.Content{Time: now, TTL: store.NoTTL, Body: id[:]}).Message())
	d.remember(id, now)
}

func (d *dedupIndex) remember(id dedupID, time int64) {
	d.keys.add(id)
	if len(d.spans) == 0 || time-d.spans[len(d.spans)-1].first > d.window/dedupSpans {
		d.spans = append(d.spans, dedupSpan{first: time})
	}
	span := &d.spans[len(d.spans)-1]
	span.last = max(span.last, time)
	span.keys++
}

func (d *dedupIndex) forget(now int64) {
	for d.keys.len() > d.limit || d.keys.len() > 0 && now-d.spans[0].last > d.window {
		d.lane.Remove(d.lane.Next()-uint64(d.keys.len()), len(dedupID{}))
		d.keys.dropOldest()
		if d.spans[0].keys--; d.spans[0].keys == 0 {
			d.spans = d.spans[1:]
		}
	}
}
