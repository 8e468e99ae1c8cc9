package manage

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/queue"
	"github.com/harelane/harelane/broker/internal/vhost"
)

const (
	maxDefinitions = 64 << 20
	// maxProblems is how many faults of one file are spelled out.
	maxProblems = 50
)

// ImportDefinitions loads a definitions file on behalf of the configured
// administrator. It adds and updates, and removes nothing. A file that holds
// something unsupported changes nothing, and the error names each such thing.
func (s *Server) ImportDefinitions(file io.Reader) error {
	return s.load(file, s.access.Admin(), "")
}

// importDefinitions takes the file as the body, or as a form's "file" field.
func importDefinitions(c *call) (any, error) {
	c.r.Body = http.MaxBytesReader(c.w, c.r.Body, maxDefinitions)
	var file io.Reader = c.r.Body
	if kind, _, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type")); kind == "multipart/form-data" {
		var err error
		if file, err = formFile(c.r); err != nil {
			return nil, badRequest(`the form has no field "file": %v`, err)
		}
	}
	return changed, c.load(file, c.user.Name, c.param("vhost"))
}

// formFile streams the field, where ParseMultipartForm would leave password
// hashes in a temporary file.
func formFile(r *http.Request) (io.Reader, error) {
	form, err := r.MultipartReader()
	if err != nil {
		return nil, err
	}
	for {
		part, err := form.NextPart()
		if err != nil || part.FormName() == "file" {
			return part, err
		}
	}
}

// importer checks a whole file, collecting steps, before it runs any of them.
type importer struct {
	*Server
	by   string // the acting user
	into string // the one vhost that is imported into, or ""

	declared map[resource]bool
	steps    []step
	edits    []func(*access.Edit) error
	problems []string
}

type resource struct{ kind, vhost, name string }

func (r resource) String() string {
	if r.vhost == "" {
		return fmt.Sprintf("%s '%s'", r.kind, r.name)
	}
	return fmt.Sprintf("%s '%s' in vhost '%s'", r.kind, r.name, r.vhost)
}

type step struct {
	resource
	run func(*vhost.VHost) error
}

func (s *Server) load(file io.Reader, by, into string) error {
	var d definitions
	if err := readJSON(file, &d); err != nil {
		return err
	}
	if reflect.ValueOf(d).IsZero() {
		return badRequest("this is no definitions file: it has no users, vhosts, queues, exchanges or policies")
	}
	m := &importer{Server: s, by: by, into: into, declared: map[resource]bool{}}
	if len(d.Limits) > 0 {
		m.problems = append(m.problems, "vhost limits are not supported")
	}
	if into != "" { // as in RabbitMQ, the rest of a whole broker's file is passed over
		d.VHosts, d.Users, d.Permissions, d.TopicPermissions, d.GlobalParameters = nil, nil, nil, nil, nil
	}
	m.planVHosts(d.VHosts)
	m.planAccess(&d)
	m.planPolicies(d.Policies, d.Parameters)
	m.planExchanges(d.Exchanges)
	m.planQueues(d.Queues)
	m.planBindings(d.Bindings)
	globals := m.planGlobals(d.GlobalParameters)
	if err := m.report("nothing was imported"); err != nil {
		return err
	}
	return m.apply(globals)
}

func (m *importer) apply(globals map[string][]byte) error {
	for _, s := range m.steps {
		v, exists := m.node.VHost(s.vhost)
		if !exists && s.kind != "vhost" {
			m.note(s.resource, errNotFound)
			continue
		}
		m.note(s.resource, s.run(v))
	}
	err := m.updateAccess(func(e *access.Edit) error {
		for _, edit := range m.edits {
			if err := edit(e); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && len(globals) > 0 {
		err = m.node.PutSettings(globals)
	}
	return cmp.Or(err, m.node.Sync(), m.report("the rest was imported"))
}

// note records a fault of one entry, and reports whether there was none.
func (m *importer) note(r resource, err error) bool {
	if err == nil {
		return true
	}
	problem := err.Error()
	if !strings.Contains(problem, fmt.Sprintf("%s '%s'", r.kind, r.name)) {
		problem = r.String() + ": " + problem
	}
	m.problems = append(m.problems, problem)
	return false
}

func (m *importer) report(outcome string) error {
	if len(m.problems) == 0 {
		return nil
	}
	shown := m.problems
	if more := len(shown) - maxProblems; more > 0 {
		shown = append(shown[:maxProblems:maxProblems], fmt.Sprintf("and %d more", more))
	}
	return badRequest("remove or correct these definitions (%s): %s", outcome, strings.Join(shown, "; "))
}

// exists reports whether the file or the broker has a vhost, queue or exchange.
func (m *importer) exists(r resource) bool {
	if m.declared[r] {
		return true
	}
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
		metadata, err := d.metadata()
		if !m.exists(r) {
			m.edits = append(m.edits, func(e *access.Edit) error { return e.SetPermission(m.by, d.Name, access.Everything) })
		}
		m.declared[r] = true
		if m.note(r, err) {
			m.steps = append(m.steps, step{r, func(*vhost.VHost) error {
				_, err := m.node.PutVHost(d.Name, metadata)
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
		_, err := v.PutPolicy(p)
		return err
	})
}

// keep lets a queue or exchange stay as it is although the file differs, as
// RabbitMQ does: replacing it would lose messages.
func (m *importer) keep(existed bool, difference error) error {
	if !existed || difference == nil {
		return difference
	}
	m.log.Warn("definitions: kept what exists", zap.Error(difference))
	return nil
}

func (m *importer) planExchanges(all []exchangeDefinition) {
	for _, d := range all {
		if d.Name == "" || isReserved(d.Name) {
			continue
		}
		spec, err := d.spec()
		if !slices.Contains(exchangeKinds, spec.Kind) {
			err = fmt.Errorf("type %s is not supported", spec.Kind)
		}
		m.plan(m.place("exchange", d.VHost, d.Name), err, func(v *vhost.VHost) error {
			_, existed := v.Exchange(d.Name)
			_, err := v.DeclareExchange(spec)
			return m.keep(existed, err)
		})
	}
}

func (m *importer) planQueues(all []queueDefinition) {
	for _, d := range all {
		if isReserved(d.Name) {
			continue // named by a broker, for a client that is gone
		}
		spec, err := d.spec()
		m.plan(m.place("queue", d.VHost, d.Name), cmp.Or(err, checkQueueArguments(spec)), func(v *vhost.VHost) error {
			_, existed := v.Queue(d.Name)
			_, err := v.DeclareQueue(nil, spec)
			return m.keep(existed, err)
		})
	}
}

func checkQueueArguments(spec vhost.QueueSpec) error {
	kind, named := spec.Args[queueTypeArg]
	if !named {
		return nil // the vhost's default decides which arguments apply
	}
	if kind != "classic" && kind != "quorum" {
		return fmt.Errorf("type %v is not supported", kind)
	}
	if key, err := queue.CheckArguments(kind == "quorum", spec.Args); err != nil {
		return fmt.Errorf("argument %s: %w", key, err)
	}
	return nil
}

func (m *importer) planBindings(all []bindingDefinition) {
	for _, d := range all {
		b := d.binding()
		if b.Source == "" || !b.ToExchange && isReserved(b.Destination) {
			continue
		}
		fault := cmp.Or(m.need(m.place("exchange", d.VHost, b.Source)), m.need(m.place(destinationType(b), d.VHost, b.Destination)))
		m.plan(m.place("binding", d.VHost, b.Source+" -> "+b.Destination), fault, func(v *vhost.VHost) error {
			return v.Bind(nil, b)
		})
	}
}
