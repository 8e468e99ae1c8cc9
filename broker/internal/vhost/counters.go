package vhost

// Counters count what happened to messages since the start, in a queue, a session or the node.
type Counters struct {
	Published, Routed      uint64
	Confirmable, Confirmed uint64 // published in confirm mode; and of those, not refused
	Returned, Dropped      uint64 // unroutable: mandatory, and not
	Refused, Duplicates    uint64

	Delivered, DeliveredNoAck uint64
	Got, GotNoAck, GotEmpty   uint64
	Redelivered, Acked        uint64

	DeadExpired, DeadRejected, DeadMaxLen, DeadDeliveryLimit uint64
}

// SizeBounds are the upper bounds, in bytes, of the buckets of Sizes. They are RabbitMQ's.
var SizeBounds = [...]int{100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, 50_000_000, 100_000_000}

// Sizes counts published bodies by size, each in the first bucket that holds it.
type Sizes struct {
	Buckets [len(SizeBounds)]uint64
	Sum     uint64
}

func (s *Sizes) count(size int) {
	s.Sum += uint64(size)
	for i := range SizeBounds {
		if size <= SizeBounds[i] {
			s.Buckets[i]++
			return
		}
	}
}

// Churn counts what was opened and closed since the start.
type Churn struct {
	ClientsOpened, ClientsClosed                 uint64
	SessionsOpened, SessionsClosed               uint64
	QueuesDeclared, QueuesCreated, QueuesDeleted uint64
}

func (c *Counters) countPublish(outcome Outcome, mandatory, confirming bool) {
	c.Published++
	if confirming {
		c.Confirmable++
	}
	switch {
	case outcome == Refused:
		c.Refused++
		return
	case outcome == Accepted:
		c.Routed++
	case mandatory:
		c.Returned++
	default:
		c.Dropped++
	}
	if confirming {
		c.Confirmed++
	}
}

func (c *Counters) countDelivery(got, noAck, redelivered bool) {
	switch {
	case got && noAck:
		c.GotNoAck++
	case got:
		c.Got++
	case noAck:
		c.DeliveredNoAck++
	default:
		c.Delivered++
	}
	if redelivered {
		c.Redelivered++
	}
}

func (c *Counters) countDeath(why reason) {
	switch why {
	case rejected:
		c.DeadRejected++
	case expired:
		c.DeadExpired++
	case maxLen:
		c.DeadMaxLen++
	case deliveryLimit:
		c.DeadDeliveryLimit++
	}
}
