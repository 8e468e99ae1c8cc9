package vhost

import (
	"errors"

	"github.com/harelane/harelane/broker/internal/exchange"
	"github.com/harelane/harelane/broker/internal/wire"
)

// Binding leads from an exchange to a queue or to another exchange.
type Binding struct {
	Source, Destination string
	ToExchange          bool
	Key                 string
	Args                wire.Table
}

// bindingID tells apart the bindings of one source.
type bindingID struct {
	queue     *liveQueue
	exchange  *liveExchange
	key, args string
}

type liveBinding struct {
	Binding
	id     bindingID
	source *liveExchange
}

// Bind adds a binding, unless it exists.
func (v *VHost) Bind(by *Client, binding Binding) error {
	v.node.lock()
	defer v.node.unlock()
	b, err := v.resolveBinding(binding)
	if err != nil {
		return err
	}
	if len(b.Key) > wire.MaxShortText {
		return refuse(PreconditionFailed, "a binding key has at most %d bytes", wire.MaxShortText)
	}
	if err := exchange.CheckBinding(b.source.Kind, b.Args); err != nil {
		return &Error{PreconditionFailed, err.Error()}
	}
	if err := b.checkOwner(by); err != nil || b.source.bindings[b.id] != nil {
		return err
	}
	if b.attach(); b.durable() {
		v.node.save(b)
	}
	return nil
}

// Unbind removes a binding. Removing a missing one succeeds.
func (v *VHost) Unbind(by *Client, binding Binding) error {
	v.node.lock()
	defer v.node.unlock()
	b, err := v.resolveBinding(binding)
	if refusal, ok := errors.AsType[*Error](err); ok && refusal.Kind == NotFound {
		return nil
	} else if err != nil {
		return err
	}
	if b = b.source.bindings[b.id]; b == nil {
		return nil
	}
	if err := b.checkOwner(by); err != nil {
		return err
	}
	b.remove()
	return nil
}

func (v *VHost) resolveBinding(binding Binding) (b *liveBinding, err error) {
	binding.Source, binding.Destination = CleanName(binding.Source), CleanName(binding.Destination)
	if binding.Source == "" || binding.ToExchange && binding.Destination == "" {
		return nil, errDefaultExchange
	}
	b = &liveBinding{Binding: binding, id: bindingID{key: binding.Key, args: string(binding.Args.Encode())}}
	if b.source, err = v.findExchange(b.Source); err != nil {
		return nil, err
	}
	if b.ToExchange {
		b.id.exchange, err = v.findExchange(b.Destination)
	} else {
		b.id.queue, err = v.findQueue(nil, b.Destination)
	}
	return b, err
}

// checkOwner refuses a change to the bindings of another client's exclusive queue.
func (b *liveBinding) checkOwner(by *Client) error {
	if b.ToExchange {
		return nil
	}
	return b.id.queue.checkOwner(by)
}

func (b *liveBinding) durable() bool {
	if b.ToExchange {
		return b.source.Durable && b.id.exchange.Durable
	}
	return b.source.Durable && b.id.queue.durable
}

func (b *liveBinding) inbound() map[*liveBinding]struct{} {
	if b.ToExchange {
		return b.id.exchange.inbound
	}
	return b.id.queue.inbound
}

func (b *liveBinding) attach() {
	b.source.bindings[b.id] = b
	b.source.router.Add(b.Key, b.Args, b)
	b.inbound()[b] = struct{}{}
}

func (b *liveBinding) remove() {
	x := b.source
	delete(x.bindings, b.id)
	x.router.Remove(b.Key, b.Args, b)
	delete(b.inbound(), b)
	if b.durable() {
		x.vhost.node.erase(b)
	}
	if x.AutoDelete && len(x.bindings) == 0 {
		x.delete()
	}
}
