package vhost

// Counters count what happened to messages since the start, in a queue, a session or the node.
type Counters struct {
	Published, Routed, Confirmed uint64
	Returned, Dropped            uint64 // unroutable: mandatory, and not
	Refused, Duplicates          uint64

	Delivered, DeliveredNoAck uint64
	Got, GotNoAck, GotEmpty   uint64
	Redelivered, Acked        uint64

	DeadExpired, DeadRejected, DeadMaxLen, DeadDeliveryLimit uint64
}

// Churn counts what was opened and closed since the start.
type Churn struct {
	ClientsOpened, ClientsClosed                 uint64
	SessionsOpened, SessionsClosed               uint64
	QueuesDeclared, QueuesCreated, QueuesDeleted uint64
}

func (c *Counters) countPublish(outcome Outcome, mandatory, confirming bool) {
	c.Published++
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
