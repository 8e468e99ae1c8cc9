package vhost

import (
	"cmp"
	"maps"
	"slices"

	"github.com/harelane/harelane/broker/internal/pattern"
	"github.com/harelane/harelane/broker/internal/queue"
	"github.com/harelane/harelane/broker/internal/wire"
)

const alternateKey = "alternate-exchange"

// Policy sets arguments for all queues or exchanges whose names match. The matching one with the
// highest priority applies. An operator policy applies on top, and can only tighten limits.
type Policy struct {
	Name, Pattern string
	ApplyTo       string // all (the default), exchanges, queues, classic_queues, quorum_queues or streams
	Priority      int
	Definition    wire.Table
	Operator      bool
}

type livePolicy struct {
	Policy
	vhost   *VHost
	pattern *pattern.Pattern
}

// CheckPolicy says why PutPolicy would refuse p.
func CheckPolicy(p Policy) error {
	_, err := compilePolicy(p)
	return err
}

func compilePolicy(p Policy) (*livePolicy, error) {
	p.ApplyTo = cmp.Or(p.ApplyTo, "all")
	if !slices.Contains([]string{"all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams"}, p.ApplyTo) {
		return nil, refuse(PreconditionFailed, "policy '%s' cannot apply to '%s'", p.Name, p.ApplyTo)
	}
	compiled, err := pattern.Compile(p.Pattern)
	if err != nil {
		return nil, refuse(PreconditionFailed, "policy '%s' has an invalid pattern: %v", p.Name, err)
	}
	if len(p.Definition) == 0 {
		return nil, refuse(PreconditionFailed, "policy '%s' has an empty definition", p.Name)
	}
	for _, key := range slices.Sorted(maps.Keys(p.Definition)) {
		if _, isText := p.Definition[key].(string); key == alternateKey && isText && !p.Operator {
			continue
		}
		if err := queue.CheckPolicyKey(key, p.Definition[key], p.Operator); err != nil {
			return nil, refuse(PreconditionFailed, "policy '%s' cannot set '%s': %v", p.Name, key, err)
		}
	}
	return &livePolicy{Policy: p, pattern: compiled}, nil
}

// PutPolicy creates or replaces a policy, which takes effect at once.
func (v *VHost) PutPolicy(policy Policy) (created bool, err error) {
	p, err := compilePolicy(policy)
	if err != nil {
		return false, err
	}
	v.node.lock()
	defer v.node.unlock()
	if err := v.checkAlive(); err != nil {
		return false, err
	}
	replaced := v.removePolicy(p.Name, p.Operator)
	v.addPolicy(p)
	v.node.save(p)
	v.reapplyPolicies()
	return !replaced, nil
}

// DeletePolicy reports whether the policy existed.
func (v *VHost) DeletePolicy(name string, operator bool) bool {
	v.node.lock()
	defer v.node.unlock()
	existed := v.removePolicy(name, operator)
	v.reapplyPolicies()
	return existed
}

// Policies lists the policies by name, operator policies too.
func (v *VHost) Policies() []Policy {
	v.node.lock()
	defer v.node.unlock()
	policies := make([]Policy, len(v.policies))
	for i, p := range v.policies {
		policies[i] = p.Policy
	}
	slices.SortFunc(policies, func(a, b Policy) int { return cmp.Compare(a.Name, b.Name) })
	return policies
}

func (v *VHost) addPolicy(p *livePolicy) {
	p.vhost = v
	v.policies = append(v.policies, p)
	slices.SortFunc(v.policies, func(a, b *livePolicy) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	for _, x := range v.exchanges {
		x.applyPolicy()
	}
}

func (v *VHost) removePolicy(name string, operator bool) bool {
	i := slices.IndexFunc(v.policies, func(p *livePolicy) bool { return p.Name == name && p.Operator == operator })
	if i >= 0 {
		v.node.erase(v.policies[i])
		v.policies = slices.Delete(v.policies, i, i+1)
	}
	return i >= 0
}

func (v *VHost) reapplyPolicies() {
	for _, x := range v.exchanges {
		x.applyPolicy()
	}
	for _, q := range v.queues {
		q.applyPolicy()
		q.touch()
	}
}

// policyFor returns the zero Policy if none matches.
func (v *VHost) policyFor(name string, operator bool, kinds ...string) Policy {
	for _, p := range v.policies {
		if p.Operator == operator && (p.ApplyTo == "all" || slices.Contains(kinds, p.ApplyTo)) && p.pattern.MatchString(name) {
			return p.Policy
		}
	}
	return Policy{}
}

func (x *liveExchange) applyPolicy() {
	policy := x.vhost.policyFor(x.Name, false, "exchanges")
	x.policy = policy.Name
	if x.alternate, x.hasAlternate = x.Args[alternateKey].(string); !x.hasAlternate {
		x.alternate, x.hasAlternate = policy.Definition[alternateKey].(string)
	}
}

func (q *liveQueue) applyPolicy() {
	kind := q.kind() + "_queues"
	policy, operator := q.vhost.policyFor(q.Name, false, "queues", kind), q.vhost.policyFor(q.Name, true, "queues", kind)
	q.policy, q.operatorPolicy, q.effective = policy.Name, operator.Name, policy.Definition
	if operator.Definition != nil {
		q.effective = maps.Clone(operator.Definition)
		for key, value := range policy.Definition {
			own, isLimit := wire.Int(value)
			if imposed, ok := wire.Int(q.effective[key]); ok && isLimit {
				q.effective[key] = queue.Lower(max(own, queue.None), max(imposed, queue.None))
			} else if q.effective[key] == nil {
				q.effective[key] = value
			}
		}
	}
	q.rules = queue.NewRules(q.quorum, q.Args, q.effective)
}
