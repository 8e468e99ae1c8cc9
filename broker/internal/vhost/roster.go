package vhost

import "container/list"

// roster is a queue's consumers in the order of their arrival. Leaving costs the same however many there are.
type roster struct{ members list.List }

func (r *roster) len() int           { return r.members.Len() }
func (r *roster) add(c *consumer)    { c.listed = r.members.PushBack(c) }
func (r *roster) remove(c *consumer) { r.members.Remove(c.listed) }

// first is nil if there is none.
func (r *roster) first() *consumer {
	for c := range r.all {
		return c
	}
	return nil
}

// foremost is the earliest of the highest priority.
func (r *roster) foremost() (best *consumer) {
	for c := range r.all {
		if best == nil || c.priority > best.priority {
			best = c
		}
	}
	return best
}

func (r *roster) all(yield func(*consumer) bool) {
	for e := r.members.Front(); e != nil; e = e.Next() {
		if c, _ := e.Value.(*consumer); !yield(c) {
			return
		}
	}
}

// ring is a circular list of consumers, highest priority first.
type ring struct{ first *consumer }

// add puts c behind all of its priority or higher.
func (r *ring) add(c *consumer) {
	if r.first == nil {
		r.first, c.previous, c.next = c, c, c
		return
	}
	after := r.first.previous
	if r.first.priority < c.priority {
		r.first = c
	} else {
		for after.priority < c.priority {
			after = after.previous
		}
	}
	c.previous, c.next = after, after.next
	after.next.previous, after.next = c, c
}

func (r *ring) remove(c *consumer) {
	if c.next == nil {
		return
	}
	c.previous.next, c.next.previous = c.next, c.previous
	if c.next == c {
		r.first = nil
	} else if r.first == c {
		r.first = c.next
	}
	c.previous, c.next = nil, nil
}

// rotate ends the turn of c, which is first.
func (r *ring) rotate(c *consumer) {
	if c.previous.priority == c.priority {
		r.first = c.next
		return
	}
	r.remove(c)
	r.add(c)
}
