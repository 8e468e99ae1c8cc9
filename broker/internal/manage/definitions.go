package manage

import (
	"encoding/json"
	"strings"

	"github.com/harelane/harelane/broker/internal/vhost"
)

// operatorPolicyComponent is the parameter kind under which RabbitMQ exports
// operator policies.
const operatorPolicyComponent = "operator_policy"

// definitions is RabbitMQ's definitions.json. A file for one vhost has only the
// lists from Parameters on, and its entries name no vhost.
type definitions struct {
	RabbitVersion   string `json:"rabbit_version"`
	RabbitMQVersion string `json:"rabbitmq_version"`
	ProductName     string `json:"product_name"`
	ProductVersion  string `json:"product_version"`
	Limits          table  `json:"limits,omitzero"` // of the one vhost

	Users            []userDefinition       `json:"users,omitzero"`
	VHosts           []vhostDefinition      `json:"vhosts,omitzero"`
	Permissions      []permissionDefinition `json:"permissions,omitzero"`
	TopicPermissions []topicDefinition      `json:"topic_permissions,omitzero"`
	GlobalParameters []globalParameter      `json:"global_parameters,omitzero"`

	Parameters []parameter          `json:"parameters"`
	Policies   []policyDefinition   `json:"policies"`
	Queues     []queueDefinition    `json:"queues"`
	Exchanges  []exchangeDefinition `json:"exchanges"`
	Bindings   []bindingDefinition  `json:"bindings"`
}

type parameter struct {
	VHost     string          `json:"vhost,omitempty"`
	Component string          `json:"component"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
}

// isReserved reports a name that only the broker gives out.
func isReserved(name string) bool {
	return strings.HasPrefix(name, "amq.")
}

func exportDefinitions(c *call) (any, error) {
	d := &definitions{
		RabbitVersion: rabbitVersion, RabbitMQVersion: rabbitVersion, ProductName: product, ProductVersion: c.version,
		Parameters: []parameter{}, Policies: []policyDefinition{},
		Queues: []queueDefinition{}, Exchanges: []exchangeDefinition{}, Bindings: []bindingDefinition{},
	}
	if c.vhost != nil {
		d.addTopology(c.vhost, "")
		return d, nil
	}

	for _, u := range c.access.Users() {
		d.Users = append(d.Users, userDefinition{Name: u.Name, Hash: u.Hash, Algorithm: u.Algorithm, Tags: u.Tags})
	}
	d.Permissions, _ = c.permissions() // both fail only for a named user
	d.TopicPermissions, _ = c.topicPermissions()
	d.GlobalParameters = c.globals()
	for _, v := range c.vhosts() {
		m := metadataOf(v)
		d.VHosts = append(d.VHosts, vhostDefinition{Name: v.Name(), vhostMetadata: m, Nested: m})
		d.addTopology(v, v.Name())
	}
	return d, nil
}

// addTopology leaves out what the broker makes by itself, and the queues that
// belong to one connection.
func (d *definitions) addTopology(v *vhost.VHost, label string) {
	for _, p := range userPolicies.in(v) {
		p.VHost = label
		d.Policies = append(d.Policies, p)
	}
	for _, p := range operatorPolicies.in(v) {
		name := p.Name
		p.VHost, p.Name = "", ""
		value, _ := json.Marshal(p) // see toJSON
		d.Parameters = append(d.Parameters, parameter{label, operatorPolicyComponent, name, value})
	}

	exported := map[string]bool{}
	for _, q := range v.Queues() {
		if q.Exclusive || isReserved(q.Name) {
			continue
		}
		exported[q.Name] = true
		d.Queues = append(d.Queues, queueDefinition{
			address: address{q.Name, label}, Durable: new(boolean(q.Durable)), AutoDelete: boolean(q.AutoDelete),
			Arguments: table(queueArguments(&q)),
		})
	}
	for _, x := range v.Exchanges() {
		if x.Name == "" || isReserved(x.Name) {
			continue
		}
		d.Exchanges = append(d.Exchanges, exchangeDefinition{
			address: address{x.Name, label}, Type: x.Kind, Arguments: table(x.Args),
			Durable: new(boolean(x.Durable)), AutoDelete: boolean(x.AutoDelete), Internal: boolean(x.Internal),
		})
	}
	for _, b := range v.Bindings() {
		if b.ToExchange || exported[b.Destination] {
			d.Bindings = append(d.Bindings, bindingDefinition{b.Source, label, b.Destination, destinationType(b), b.Key, table(b.Args)})
		}
	}
}
