package vhost

import (
	"strings"

	"github.com/harelane/harelane/broker/internal/exchange"
	"github.com/harelane/harelane/broker/internal/wire"
)

const traceExchange = "amq.rabbitmq.trace"

var builtInExchanges = map[string]string{
	"": "direct", "amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic",
	"amq.headers": "headers", "amq.match": "headers", traceExchange: "topic",
}

var errDefaultExchange = refuse(AccessRefused, "operation not permitted on the default exchange")

// ExchangeSpec is an exchange as it is declared.
type ExchangeSpec struct {
	Name, Kind                    string
	Durable, AutoDelete, Internal bool
	Args                          wire.Table
}

type liveExchange struct {
	ExchangeSpec
	vhost    *VHost
	router   exchange.Router[*liveBinding]
	bindings map[bindingID]*liveBinding // from it
	inbound  map[*liveBinding]struct{}  // to it
	deleted  bool

	policy       string
	alternate    string
	hasAlternate bool

	routedIn uint64 // the last route that passed through
	in, out  uint64
}

// DeclareExchange creates an exchange, or checks that the existing one is the same.
func (v *VHost) DeclareExchange(spec ExchangeSpec) (created bool, err error) {
	spec.Name = CleanName(spec.Name)
	if _, ok := exchange.New[*liveBinding](spec.Kind); !ok {
		return false, refuse(PreconditionFailed, "unknown exchange type '%s'", spec.Kind)
	}
	if spec.Name == "" {
		return false, errDefaultExchange
	}
	v.node.lock()
	defer v.node.unlock()
	if x, ok := v.exchanges[spec.Name]; ok {
		return false, x.checkSame(spec)
	}
	if err := v.checkAlive(); err != nil {
		return false, err
	}
	if err := checkNewName("exchange", spec.Name); err != nil {
		return false, err
	}
	if alternate, ok := spec.Args[alternateKey]; ok {
		if _, ok := alternate.(string); !ok {
			return false, refuse(PreconditionFailed, "invalid type '%s' for arg '%s' in %s", typeName(alternate), alternateKey, v.exchangeName(spec.Name))
		}
	}
	if x := v.addExchange(spec); x.Durable {
		v.node.save(x)
	}
	return true, nil
}

func (v *VHost) addExchange(spec ExchangeSpec) *liveExchange {
	x := &liveExchange{ExchangeSpec: spec, vhost: v, bindings: map[bindingID]*liveBinding{}, inbound: map[*liveBinding]struct{}{}}
	x.router, _ = exchange.New[*liveBinding](spec.Kind)
	x.applyPolicy()
	v.exchanges[spec.Name] = x
	return x
}

func (x *liveExchange) checkSame(spec ExchangeSpec) error {
	for _, c := range []struct {
		key               string
		received, current any
	}{
		{"type", spec.Kind, x.Kind},
		{"durable", spec.Durable, x.Durable},
		{"auto_delete", spec.AutoDelete, x.AutoDelete},
		{"internal", spec.Internal, x.Internal},
		{alternateKey, spec.Args[alternateKey], x.Args[alternateKey]},
	} {
		if !wire.Equal(c.received, c.current) {
			return inequivalent(x.vhost.exchangeName(x.Name), c.key, c.received, c.current)
		}
	}
	return nil
}

// CheckExchange is a passive declare.
func (v *VHost) CheckExchange(name string) error {
	if name == "" {
		return errDefaultExchange
	}
	v.node.lock()
	defer v.node.unlock()
	_, err := v.findExchange(CleanName(name))
	return err
}

func (v *VHost) findExchange(name string) (*liveExchange, error) {
	if x, ok := v.exchanges[name]; ok {
		return x, nil
	}
	return nil, refuse(NotFound, "no %s", v.exchangeName(name))
}

// DeleteExchange deletes an exchange and its bindings. Deleting a missing one succeeds.
func (v *VHost) DeleteExchange(name string, ifUnused bool) error {
	if name = CleanName(name); name == "" {
		return errDefaultExchange
	}
	if strings.HasPrefix(name, "amq.") {
		return refuse(AccessRefused, "deletion of system %s not allowed", v.exchangeName(name))
	}
	v.node.lock()
	defer v.node.unlock()
	x, ok := v.exchanges[name]
	if !ok {
		return nil
	}
	if ifUnused && len(x.bindings) > 0 {
		return refuse(PreconditionFailed, "%s in use", v.exchangeName(name))
	}
	x.delete()
	return nil
}

func (x *liveExchange) delete() {
	if x.deleted {
		return
	}
	x.deleted = true
	delete(x.vhost.exchanges, x.Name)
	for _, b := range x.bindings {
		b.remove()
	}
	for b := range x.inbound {
		b.remove()
	}
	if x.Durable {
		x.vhost.node.erase(x)
	}
}
