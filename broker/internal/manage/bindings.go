package manage

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// bindingDefinition is a binding in a definitions file, or in a POST.
type bindingDefinition struct {
	Source          string `json:"source"`
	VHost           string `json:"vhost,omitempty"`
	Destination     string `json:"destination"`
	DestinationType string `json:"destination_type"`
	RoutingKey      string `json:"routing_key"`
	Arguments       table  `json:"arguments"`
}

func (d bindingDefinition) binding() vhost.Binding {
	return vhost.Binding{
		Source: d.Source, Destination: d.Destination, ToExchange: d.DestinationType == "exchange",
		Key: d.RoutingKey, Args: wire.Table(d.Arguments),
	}
}

func destinationType(b vhost.Binding) string {
	if b.ToExchange {
		return "exchange"
	}
	return "queue"
}

// propertiesKey tells apart the bindings between the same two ends.
func propertiesKey(b vhost.Binding) string {
	key := strings.ReplaceAll(url.QueryEscape(b.Key), "~", "%7E")
	if len(b.Args) == 0 {
		return cmp.Or(key, "~")
	}
	args, _ := table(b.Args).MarshalJSON() // in JSON an integer has no width
	sum := sha256.Sum256(args)
	return key + "~" + base64.RawURLEncoding.EncodeToString(sum[:9])
}

func bindingObjects(v *vhost.VHost, bindings []vhost.Binding) []object {
	rows := make([]object, len(bindings))
	for i, b := range bindings {
		rows[i] = object{
			"vhost": v.Name(), "source": b.Source, "destination": b.Destination, "destination_type": destinationType(b),
			"routing_key": b.Key, "arguments": tableObject(b.Args), "properties_key": propertiesKey(b),
		}
	}
	return rows
}

// implicitBindings are the default exchange's, one to each queue.
func implicitBindings(queues ...string) []vhost.Binding {
	bindings := make([]vhost.Binding, len(queues))
	for i, name := range queues {
		bindings[i] = vhost.Binding{Destination: name, Key: name}
	}
	return bindings
}

func listBindings(c *call) (any, error) {
	var rows []object
	for _, v := range c.vhosts() {
		rows = append(rows, bindingObjects(v, append(implicitBindings(v.QueueNames()...), v.Bindings()...))...)
	}
	return list(c, rows)
}

func (c *call) bindingsTo(name string, isExchange bool) []vhost.Binding {
	bindings := c.vhost.BindingsTo(name, isExchange)
	if _, exists := c.vhost.Queue(name); exists && !isExchange {
		return append(implicitBindings(name), bindings...)
	}
	return bindings
}

func listQueueBindings(c *call) (any, error) {
	q, err := c.queue()
	if err != nil {
		return nil, err
	}
	return list(c, bindingObjects(c.vhost, c.bindingsTo(q.Name, false)))
}

func listSourceBindings(c *call) (any, error) {
	x, err := c.exchange()
	if err != nil {
		return nil, err
	}
	if x.Name == "" {
		return list(c, bindingObjects(c.vhost, implicitBindings(c.vhost.QueueNames()...)))
	}
	return list(c, bindingObjects(c.vhost, c.vhost.BindingsFrom(x.Name)))
}

func listDestinationBindings(c *call) (any, error) {
	x, err := c.exchange()
	if err != nil {
		return nil, err
	}
	return list(c, bindingObjects(c.vhost, c.bindingsTo(x.Name, true)))
}

// bindingEnds returns the source and destination that the route names.
func (c *call) bindingEnds() vhost.Binding {
	if c.param("type") == "e" {
		return vhost.Binding{Source: c.exchangeParam("exchange"), Destination: c.exchangeParam("destination"), ToExchange: true}
	}
	return vhost.Binding{Source: c.exchangeParam("exchange"), Destination: c.param("destination")}
}

func (c *call) bindingsBetween() []vhost.Binding {
	ends := c.bindingEnds()
	return slices.DeleteFunc(c.bindingsTo(ends.Destination, ends.ToExchange), func(b vhost.Binding) bool {
		return b.Source != ends.Source
	})
}

func (c *call) binding() (vhost.Binding, error) {
	key, candidates := c.param("key"), c.bindingsBetween()
	for _, b := range candidates {
		if propertiesKey(b) == key {
			return b, nil
		}
	}
	// A client escapes the properties key again; a person escapes only the routing key.
	for _, b := range candidates {
		if len(b.Args) == 0 && b.Key == key {
			return b, nil
		}
	}
	return vhost.Binding{}, errNotFound
}

func (c *call) permitBinding(b vhost.Binding) error {
	permitDestination := c.permitQueue
	if b.ToExchange {
		permitDestination = c.permitExchange
	}
	return cmp.Or(permitDestination(access.Write, b.Destination), c.permitRouting(access.Read, b.Source, b.Key))
}

func listBindingsBetween(c *call) (any, error) {
	return list(c, bindingObjects(c.vhost, c.bindingsBetween()))
}

func getBinding(c *call) (any, error) {
	b, err := c.binding()
	if err != nil {
		return nil, err
	}
	return one(c, bindingObjects(c.vhost, []vhost.Binding{b})[0])
}

func postBinding(c *call) (any, error) {
	var body bindingDefinition
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	b := c.bindingEnds()
	b.Key, b.Args = body.RoutingKey, wire.Table(body.Arguments)
	if err := cmp.Or(c.permitBinding(b), checkShort("routing_key", b.Key)); err != nil {
		return nil, err
	}
	if err := c.vhost.Bind(nil, b); err != nil {
		return nil, err
	}
	// Terraform takes the binding's id from here.
	c.w.Header().Set("Location", url.PathEscape(b.Destination)+"/"+url.QueryEscape(propertiesKey(b)))
	return created, nil
}

func deleteBinding(c *call) (any, error) {
	b, err := c.binding()
	if err != nil {
		return nil, err
	}
	if err := c.permitBinding(b); err != nil {
		return nil, err
	}
	return changed, c.vhost.Unbind(nil, b)
}
