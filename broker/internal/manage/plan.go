package manage

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
)

// exists reports whether the file or the broker has a vhost, queue or exchange.
func (m *importer) exists(r resource) bool {
	return m.declared[r] || m.onBroker(r)
}

func (m *importer) onBroker(r resource) bool {
	v, ok := m.node.VHost(cmp.Or(r.vhost, r.name))
	switch {
	case !ok: // a new vhost brings the built-in exchanges
		return r.kind == "exchange" && isReserved(r.name)
	case r.kind == "queue":
		_, ok = v.Queue(r.name)
	case r.kind == "exchange":
		_, ok = v.Exchange(r.name)
	}
	return ok
}

func (m *importer) need(r resource) error {
	if !m.exists(r) {
		return fmt.Errorf("%s does not exist", r)
	}
	return nil
}

func (m *importer) needVHost(name string) error {
	if name == "" {
		return badRequest("it names no vhost; import one vhost's file at /api/definitions/VHOST")
	}
	return m.need(resource{kind: "vhost", name: name})
}

// place names an entry in the vhost that it will go to.
func (m *importer) place(kind, vhost, name string) resource {
	return resource{kind, cmp.Or(m.into, vhost), name}
}

// plan adds a step, unless the entry has a fault.
func (m *importer) plan(r resource, fault error, run func(*vhost.VHost) error) {
	m.declared[r] = true // also with a fault, which is then reported only once
	if m.note(r, cmp.Or(fault, m.needVHost(r.vhost))) {
		m.steps = append(m.steps, step{r, run})
	}
}

func (m *importer) planVHosts(all []vhostDefinition) {
	for _, d := range all {
		r := resource{kind: "vhost", name: d.Name}
		if !m.exists(r) {
			m.edits = append(m.edits, func(e *access.Edit) error { return e.SetPermission(m.by, d.Name, access.Everything) })
		}
		m.declared[r] = true
		if m.note(r, d.check()) {
			m.steps = append(m.steps, step{r, func(*vhost.VHost) error {
				_, err := d.put(m.node)
				return err
			}})
		}
	}
}

// planAccess leaves the configured administrator's password alone, since the
// services log in with it, and brings in no guest beside that administrator.
func (m *importer) planAccess(d *definitions) {
	adminName := m.access.Admin()
	unwanted := func(user string) bool { return user == access.Guest && adminName != access.Guest }
	_ = m.access.Rehearse(func(e *access.Edit) error {
		try := func(user string, fault error, edit func(*access.Edit) error) {
			if !unwanted(user) && m.note(resource{kind: "user", name: user}, cmp.Or(fault, edit(e))) {
				m.edits = append(m.edits, edit)
			}
		}
		for _, u := range d.Users {
			if _, exists := e.User(u.Name); unwanted(u.Name) || exists && u.Name == adminName {
				m.log.Info("definitions: user passed over, because RABBIT_USER and RABBIT_PASSWORD decide", zap.String("user", u.Name))
				continue
			}
			try(u.Name, nil, u.put)
		}
		for _, p := range d.Permissions {
			try(p.User, m.needVHost(p.VHost), p.put)
		}
		for _, t := range d.TopicPermissions {
			try(t.User, m.needVHost(t.VHost), t.put)
		}
		return nil
	})
}

func (m *importer) planGlobals(all []globalParameter) map[string][]byte {
	settings := map[string][]byte{}
	for _, g := range all {
		if g.Name != "internal_cluster_id" && m.note(resource{kind: "global parameter", name: g.Name}, g.check()) {
			settings[globalPrefix+g.Name] = g.Value
		}
	}
	return settings
}

func (m *importer) planPolicies(policies []policyDefinition, parameters []parameter) {
	for _, d := range policies {
		m.planPolicy(userPolicies, d, nil)
	}
	for _, p := range parameters {
		if p.Component != operatorPolicyComponent {
			m.note(m.place("parameter", p.VHost, p.Name), fmt.Errorf("%s is not supported", p.Component))
			continue
		}
		var d policyDefinition
		err := readJSON(bytes.NewReader(p.Value), &d)
		d.VHost, d.Name = p.VHost, p.Name
		m.planPolicy(operatorPolicies, d, err)
	}
}

func (m *importer) planPolicy(kind policyKind, d policyDefinition, fault error) {
	p, err := kind.policy(d)
	m.plan(m.place("policy", d.VHost, d.Name), cmp.Or(fault, err), func(v *vhost.VHost) error {
		// Each change is matched against every queue, and a file is loaded at every start.
		if slices.ContainsFunc(v.Policies(), func(old vhost.Policy) bool { return samePolicy(old, p) }) {
			return nil
		}
		_, err := v.PutPolicy(p)
		return err
	})
}

func samePolicy(a, b vhost.Policy) bool {
	return a.Name == b.Name && reflect.DeepEqual(a, b)
}

// planTopology passes over what a broker made by itself, or named for a client that is gone.
func (m *importer) planTopology(d *definitions) {
	durable := new(boolean(true)) // RabbitMQ's default in a file, though not in a PUT
	for i, x := range d.Exchanges {
		d.Exchanges[i].Durable = cmp.Or(x.Durable, durable)
		if x.Name != "" && !isReserved(x.Name) {
			m.planDeclaration("exchange", &d.Exchanges[i])
		}
	}
	for i, q := range d.Queues {
		d.Queues[i].Durable = cmp.Or(q.Durable, durable)
		if !isReserved(q.Name) {
			m.planDeclaration("queue", &d.Queues[i])
		}
	}
}

// planDeclaration lets what exists stay as it is although the file differs, as
// RabbitMQ does: replacing it would lose messages.
func (m *importer) planDeclaration(kind string, d declaration) {
	r := m.place(kind, d.at().VHost, d.at().Name)
	m.plan(r, cmp.Or(checkName(kind, r.name), d.supported()), func(v *vhost.VHost) error {
		_, err := d.declare(v)
		if err != nil && m.onBroker(r) {
			m.log.Warn("definitions: kept what exists", zap.Error(err))
			return nil
		}
		return err
	})
}

func (m *importer) planBindings(all []bindingDefinition) {
	for _, d := range all {
		b := d.binding()
		if b.Source == "" || !b.ToExchange && isReserved(b.Destination) {
			continue
		}
		fault := cmp.Or(
			m.need(m.place("exchange", d.VHost, b.Source)),
			m.need(m.place(destinationType(b), d.VHost, b.Destination)),
			checkShort("routing_key", b.Key))
		m.plan(m.place("binding", d.VHost, b.Source+" -> "+b.Destination), fault, func(v *vhost.VHost) error {
			return v.Bind(nil, b)
		})
	}
}
