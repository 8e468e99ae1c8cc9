package rabbit

import (
	"context"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/pkg/message"
)

// BatchSize is a number of messages that keeps a connection busy in one call of PublishAll.
const BatchSize = windowMessages / 2

// A flight is one message on its way to a verdict, over as many tries as that takes.
type flight struct {
	*Publishing
	propertyBytes int
	call          *Call // set if a reply is wanted

	settled     bool
	err         error
	maybeStored bool // an earlier try got no verdict
	suspect     bool // it was on a channel that the broker closed
	redeclared  bool

	// These describe the present try.
	exchange string
	waiting  *message.Message // the message as it goes into the delay ladder, if it does
	hops     int
	confirm  *amqp.DeferredConfirmation
	returned bool
}

func (f *flight) fail(kind, cause error) {
	f.settled, f.err = true, &PublishError{Kind: kind, Cause: cause, MaybeStored: f.maybeStored}
}

// weight is f's share of a link's window.
func (f *flight) weight() int64 {
	return int64(min(max(len(f.Body)+f.propertyBytes, windowBytes/windowMessages), windowBytes))
}

// Publish returns nil once the broker has confirmed the message, and otherwise
// a *PublishError. Until ctx ends it waits for a connection, and after a lost
// one sends the message again, under the same id.
func (p *Pool) Publish(ctx context.Context, publishing *Publishing) error {
	flights := [1]flight{{Publishing: publishing}}
	p.deliver(ctx, flights[:])
	return flights[0].err
}

// PublishAll is Publish for many messages, in order, with their confirms in flight
// together. It returns nil if all were confirmed, and otherwise a result for each.
func (p *Pool) PublishAll(ctx context.Context, publishings []Publishing) []error {
	flights := make([]flight, len(publishings))
	for i := range flights {
		flights[i].Publishing = &publishings[i]
	}
	p.deliver(ctx, flights)
	var results []error
	for i := range flights {
		if flights[i].err == nil {
			continue
		}
		if results == nil {
			results = make([]error, len(flights))
		}
		results[i] = flights[i].err
	}
	return results
}

// deliver settles every flight.
func (p *Pool) deliver(ctx context.Context, flights []flight) {
	for i := range flights {
		var err error
		if flights[i].propertyBytes, err = flights[i].check(); err != nil {
			flights[i].fail(ErrInvalid, err)
		}
	}
	var pause backoff
	for len(flights) > 0 {
		if flights[0].settled {
			flights = flights[1:]
			continue
		}
		l, failure := p.pick(ctx)
		if failure != nil {
			for i := range flights {
				if !flights[i].settled {
					flights[i].fail(failure.Kind, failure.Cause)
				}
			}
			return
		}
		if err := l.try(ctx, flights); err != nil && !l.IsClosed() {
			pause.wait(ctx)
		}
	}
}

// try sends the first of flights, with as many of the next as can go along, and
// settles those that get a verdict. An error is one that a later try may not meet.
func (l *link) try(ctx context.Context, flights []flight) error {
	first := &flights[0]
	if err := l.route(ctx, first); err != nil || first.settled {
		return err
	}
	if !l.proven(first) {
		err := l.trySolo(ctx, flights[:1])
		shareFate(first, flights[1:])
		return err
	}
	count, weight := 1, first.weight()
	for ; count < len(flights); count++ {
		f := &flights[count]
		if f.settled || weight+f.weight() > windowBytes/2 || l.route(ctx, f) != nil || f.settled || !l.proven(f) {
			break
		}
		weight += f.weight()
	}
	shared, err := l.sharedLane(ctx, first.call != nil)
	if err != nil {
		return refuse(first, err)
	}
	if first.call != nil {
		first.call.lane = shared
	}
	if err := l.fly(ctx, shared, flights[:count], weight); err != nil {
		return err
	}
	return l.judge(ctx, shared, flights[:count], false)
}

func (l *link) trySolo(ctx context.Context, run []flight) error {
	f := &run[0]
	solo, err := l.soloLane(ctx, f.call != nil)
	if err != nil {
		return refuse(f, err)
	}
	defer func() { <-l.soloSlots }()
	if err = l.fly(ctx, solo, run, f.weight()); err == nil {
		err = l.judge(ctx, solo, run, true)
	}
	if f.call != nil && f.settled && f.err == nil {
		f.call.lane, f.call.ownsLane = solo, true // The reply comes to this channel.
	} else {
		solo.close()
	}
	return err
}

// shareFate spares the rest of a batch the discovery, one channel each, that its address is bad.
func shareFate(first *flight, rest []flight) {
	if !errors.Is(first.err, ErrNoExchange) && !errors.Is(first.err, ErrForbidden) {
		return
	}
	for i := range rest {
		if f := &rest[i]; !f.settled && f.Exchange == first.Exchange && f.RoutingKey == first.RoutingKey {
			f.settled, f.err = true, first.err
		}
	}
}

// refuse settles f if err is the broker's last word, and otherwise returns err.
func refuse(f *flight, err error) error {
	kind := kindOf(err)
	if kind == nil {
		return err
	}
	f.fail(kind, err)
	return nil
}

// route decides where f goes first: to its destination, or into the delay ladder.
func (l *link) route(ctx context.Context, f *flight) error {
	f.exchange, f.waiting, f.confirm, f.returned = f.Exchange, nil, nil, false
	properties := f.propertyBytes
	if f.waits() {
		if err := l.routeThroughLadder(ctx, f); err != nil || f.settled {
			return err
		}
		properties += f.hops * hopHeaderBytes
	}
	if limit := l.Config.FrameSize; limit > 0 && properties > limit {
		f.fail(ErrInvalid, fmt.Errorf("its headers need %d bytes, and the broker's frames hold %d", properties, limit))
	}
	return nil
}

// fly sends a run of messages and waits until each is answered or the lane has closed.
func (l *link) fly(ctx context.Context, via *lane, run []flight, weight int64) error {
	if err := l.window.Acquire(ctx, weight); err != nil {
		return err
	}
	l.unconfirmed.Add(int64(len(run)))
	generation := via.begin()
	l.send(via, run)
	if !confirmed(ctx.Done(), run) {
		l.abandon(ctx, via, generation, run, weight)
		return nil
	}
	l.land(via, generation, run, weight)
	return nil
}

func (l *link) send(via *lane, run []flight) {
	if len(run) > 1 {
		l.socket.hold()
		defer l.socket.release()
	}
	for i := range run {
		f := &run[i]
		content := &f.Message
		if f.waiting != nil {
			content = f.waiting
		}
		var err error
		f.confirm, err = via.channel.PublishWithDeferredConfirm(f.exchange, f.RoutingKey, !f.Optional, false, encode(content, l.pool.user))
		if err != nil {
			return
		}
	}
}

// confirmed waits for the run's confirms to resolve, and reports false if giveUp is closed first.
func confirmed(giveUp <-chan struct{}, run []flight) bool {
	for i := len(run) - 1; i >= 0; i-- { // The last is usually answered last, so one wait will do.
		if run[i].confirm == nil || run[i].confirm.Acked() {
			continue
		}
		select {
		case <-run[i].confirm.Done():
		case <-giveUp:
			return false
		}
	}
	return true
}

func (l *link) land(via *lane, generation int, run []flight, weight int64) {
	via.finish(generation, run)
	l.unconfirmed.Add(-int64(len(run)))
	l.window.Release(weight)
}

// abandon stops waiting for the run's missing confirms. Its share of the window
// stays taken until they come, which bounds what piles up for a stalled broker.
func (l *link) abandon(ctx context.Context, via *lane, generation int, run []flight, weight int64) {
	orphans := make([]flight, len(run))
	for i := range run {
		f := &run[i]
		orphans[i] = flight{Publishing: &Publishing{Optional: true}, confirm: f.confirm}
		if f.confirm == nil {
			continue
		}
		select {
		case <-f.confirm.Done():
		default:
			f.confirm, f.maybeStored = nil, true
		}
	}
	via.finish(via.begin(), run)
	patience := probeInterval
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		patience = 0
	}
	go l.expect(patience, func() {
		confirmed(nil, orphans)
		l.land(via, generation, orphans, weight)
	})
}

// judge settles those of a landed run that have a verdict.
func (l *link) judge(ctx context.Context, via *lane, run []flight, solo bool) error {
	var retry error
	var repaired map[string]bool
	for i := range run {
		f := &run[i]
		switch {
		case f.confirm == nil: // not sent, or given up on
			retry = amqp.ErrClosed
		case f.confirm.Acked() && f.returned:
			if repaired == nil {
				repaired = map[string]bool{}
			}
			if err := l.repair(ctx, f, repaired); err != nil {
				retry = err
			}
		case f.confirm.Acked():
			f.settled = true
		case !via.channel.IsClosed():
			f.fail(ErrQueueFull, nil)
		case via.refusal() == nil:
			f.maybeStored, retry = true, amqp.ErrClosed
		case solo && (f.waiting == nil || replyCode(via.refusal()) != amqp.NotFound): // A missing ladder is declared again.
			f.maybeStored = false
			f.fail(kindOf(via.refusal()), via.refusal())
		default: // Some message in the run is at fault. Each finds out alone.
			f.maybeStored, f.suspect = true, true
			l.forget()
		}
		if solo && f.confirm != nil && f.confirm.Acked() {
			l.prove(f)
		}
	}
	return retry
}

// repair deals with a message that came back. If its queue is ours and has
// vanished, that is declared again, once, and the message stays unsettled.
func (l *link) repair(ctx context.Context, f *flight, repaired map[string]bool) error {
	ours := f.exchange == "" && l.pool.owned[f.RoutingKey]
	switch {
	case f.redeclared || !ours && f.waiting == nil:
		f.fail(ErrUnroutable, nil)
		return nil
	case f.waiting != nil:
		l.forget()
	case !repaired[f.RoutingKey]:
		queue := f.RoutingKey
		if err := l.once(ctx, "queue "+queue, func() error { return l.ensureQueue(queue) }); err != nil {
			return refuse(f, err)
		}
		repaired[queue] = true
	}
	f.redeclared = true
	return nil
}
