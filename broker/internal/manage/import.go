package manage

import (
	"cmp"
	"fmt"
	"io"
	"mime"
	"net/http"
	"reflect"
	"strings"

	"github.com/harelane/harelane/broker/internal/access"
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
	done, err := c.takeTurn()
	if err != nil {
		return nil, err
	}
	defer done()
	c.r.Body = http.MaxBytesReader(c.w, c.r.Body, maxDefinitions)
	var file io.Reader = c.r.Body
	if kind, _, _ := mime.ParseMediaType(c.r.Header.Get("Content-Type")); kind == "multipart/form-data" {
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
	problems []string // the first maxProblems
	more     int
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
	m.planTopology(&d)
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
	if len(m.problems) == maxProblems {
		m.more++
		return false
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
	if m.more > 0 {
		shown = append(shown, fmt.Sprintf("and %d more", m.more))
	}
	return badRequest("remove or correct these definitions (%s): %s", outcome, strings.Join(shown, "; "))
}
