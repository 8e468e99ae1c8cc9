package manage

import (
	"cmp"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// policyDefinition is a policy in a definitions file, or in a PUT.
type policyDefinition struct {
	VHost      string  `json:"vhost,omitempty"`
	Name       string  `json:"name,omitempty"`
	Pattern    *string `json:"pattern"`
	ApplyTo    string  `json:"apply-to"`
	Definition table   `json:"definition"`
	Priority   integer `json:"priority"`
}

// policyKind serves policies and operator policies with the same code.
type policyKind struct{ operator bool }

var (
	userPolicies     = policyKind{operator: false}
	operatorPolicies = policyKind{operator: true}
)

// policy refuses a missing pattern, since the empty one matches every name.
func (k policyKind) policy(d policyDefinition) (vhost.Policy, error) {
	if d.Pattern == nil {
		return vhost.Policy{}, badRequest("pattern is missing")
	}
	p := vhost.Policy{
		Name: d.Name, Pattern: *d.Pattern, ApplyTo: cmp.Or(d.ApplyTo, "all"),
		Priority: int(d.Priority), Definition: wire.Table(d.Definition), Operator: k.operator,
	}
	return p, cmp.Or(checkName("policy", d.Name), vhost.CheckPolicy(p))
}

func (k policyKind) in(v *vhost.VHost) []policyDefinition {
	var found []policyDefinition
	for _, p := range v.Policies() {
		if p.Operator == k.operator {
			found = append(found, policyDefinition{v.Name(), p.Name, &p.Pattern, p.ApplyTo, table(p.Definition), integer(p.Priority)})
		}
	}
	return found
}

func (k policyKind) list(c *call) (any, error) {
	all := []policyDefinition{}
	for _, v := range c.vhosts() {
		all = append(all, k.in(v)...)
	}
	return all, nil
}

func (k policyKind) get(c *call) (any, error) {
	for _, p := range k.in(c.vhost) {
		if p.Name == c.param("name") {
			return p, nil
		}
	}
	return nil, errNotFound
}

// permitPolicies keeps a policymaker who also has the monitoring tag, and so
// sees every vhost, to their own.
func (c *call) permitPolicies() error {
	if c.user.Is(admin) {
		return nil
	}
	return c.permit(func(*access.Grant) error { return nil })
}

func (k policyKind) put(c *call) (any, error) {
	var body policyDefinition
	if err := cmp.Or(c.permitPolicies(), c.decode(&body)); err != nil {
		return nil, err
	}
	body.Name = c.param("name")
	p, err := k.policy(body)
	if err != nil {
		return nil, err
	}
	isNew, err := c.vhost.PutPolicy(p)
	return createdOrChanged(isNew), err
}

func (k policyKind) delete(c *call) (any, error) {
	if err := c.permitPolicies(); err != nil {
		return nil, err
	}
	if !c.vhost.DeletePolicy(c.param("name"), k.operator) {
		return nil, errNotFound
	}
	return changed, nil
}
