package manage

import (
	"slices"
	"sort"

	"github.com/harelane/harelane/broker/internal/vhost"
)

// reading is what is measured of one object at one moment, indexed by the
// constants for its kind.
type reading [numFigures]uint64

// The figures of the node, a queue or a channel.
const (
	ready = iota
	unacked
	published
	delivered
	deliveredNoAck
	got
	gotNoAck
	gotEmpty
	acked
	redelivered
	confirmed
	returned
	dropped
	numFigures
)

// The figures of an exchange (messages) or a connection (bytes).
const (
	in = iota
	out
)

func flowReading(depth, held int, c *vhost.Counters) reading {
	return reading{
		ready: uint64(depth), unacked: uint64(held), published: c.Published,
		delivered: c.Delivered, deliveredNoAck: c.DeliveredNoAck, got: c.Got, gotNoAck: c.GotNoAck, gotEmpty: c.GotEmpty,
		acked: c.Acked, redelivered: c.Redelivered, confirmed: c.Confirmed, returned: c.Returned, dropped: c.Dropped,
	}
}

// point is a reading cut to 32 bits, which halves the memory. Differences
// between neighbours survive the wrap-around.
type point struct {
	tick    int32
	figures [numFigures]uint32
}

// series is one object's recent readings, oldest first. It gains a point only
// when something changed, so an idle object costs one.
type series struct {
	points []point
	seen   int32 // the last tick at which the object existed
}

// record adds a reading, and drops what is not needed to look keep ticks back.
func (s *series) record(tick int32, r *reading, keep int32) {
	s.seen = tick
	next := point{tick: tick}
	for i, figure := range r {
		next.figures[i] = uint32(figure) // see point
	}
	if n := len(s.points); n == 0 || s.points[n-1].figures != next.figures {
		s.points = append(s.points, next)
	}
	for len(s.points) > 1 && s.points[1].tick <= tick-keep {
		s.points = s.points[1:]
		if len(s.points) == 1 {
			s.points = slices.Clone(s.points) // lets go of the long array
		}
	}
}

// at returns the figures as they stood at a tick: zero before the first point.
func (s *series) at(tick int32) [numFigures]uint32 {
	after := sort.Search(len(s.points), func(i int) bool { return s.points[i].tick > tick })
	if after == 0 {
		return [numFigures]uint32{}
	}
	return s.points[after-1].figures
}

// growth returns how much each figure changed during a tick.
func (s *series) growth(tick int32) (g rates) {
	before, after := s.at(tick-1), s.at(tick)
	for i := range g {
		g[i] = float64(int32(after[i] - before[i])) // see point
	}
	return g
}

// rates holds a change for each figure of a reading.
type rates [numFigures]float64

func (r *rates) add(other rates) {
	for i := range r {
		r[i] += other[i]
	}
}

// sent is RabbitMQ's deliver_get: every way for a message to reach a client.
func sent[T uint64 | float64](figures [numFigures]T) T {
	return figures[delivered] + figures[deliveredNoAck] + figures[got] + figures[gotNoAck]
}
