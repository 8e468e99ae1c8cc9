package manage

import (
	"cmp"
	"maps"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
)

type vhostMetadata struct {
	Description      *string `json:"description"`
	Tags             tagList `json:"tags"`
	DefaultQueueType string  `json:"default_queue_type"`
}

func metadataOf(v *vhost.VHost) vhostMetadata {
	m := v.Metadata()
	return vhostMetadata{&m.Description, m.Tags, cmp.Or(m.DefaultQueueType, "classic")}
}

// vhostDefinition is a vhost in a definitions file, or in a PUT. RabbitMQ has
// written the metadata both inline and nested.
type vhostDefinition struct {
	Name string `json:"name"`
	vhostMetadata
	Nested vhostMetadata `json:"metadata"`
	Limits table         `json:"limits"`
}

// queueType is the default queue type, or "" if none is given.
func (d vhostDefinition) queueType() string {
	kind := cmp.Or(d.DefaultQueueType, d.Nested.DefaultQueueType)
	if kind == "undefined" { // how RabbitMQ 3.13 exports an unset one
		return ""
	}
	return kind
}

func (d vhostDefinition) check() error {
	if kind := d.queueType(); kind != "" && kind != "classic" && kind != "quorum" {
		return badRequest("vhost '%s': default_queue_type '%s' is not supported; use classic or quorum", d.Name, kind)
	}
	if len(d.Limits) > 0 {
		return badRequest("vhost '%s' has limits, which are not supported", d.Name)
	}
	return checkName("vhost", d.Name)
}

// put keeps what d leaves out. Forgetting the default queue type would make
// clients' declarations differ from their own queues.
func (d vhostDefinition) put(node *vhost.Node) (isNew bool, err error) {
	var m vhost.Metadata
	if v, exists := node.VHost(d.Name); exists {
		m = v.Metadata()
	}
	m.Description = *cmp.Or(d.Description, d.Nested.Description, &m.Description)
	m.DefaultQueueType = cmp.Or(d.queueType(), m.DefaultQueueType)
	if d.Tags != nil || d.Nested.Tags != nil {
		m.Tags = d.Tags
		if len(m.Tags) == 0 {
			m.Tags = d.Nested.Tags
		}
	}
	return node.PutVHost(d.Name, m)
}

func (s *Server) vhostObject(v *vhost.VHost) object {
	m := metadataOf(v)
	sum := sumQueues(v)
	r := s.sampler.rates(sum.queues...)
	o := object{
		"name": v.Name(), "description": *m.Description, "tags": m.Tags, "default_queue_type": m.DefaultQueueType,
		"metadata": m, "tracing": false, "cluster_state": object{s.nodeName: "running"},
		"message_stats": messageStats(sum.reading, r, redelivered),
	}
	maps.Copy(o, depthStats(sum.reading, r))
	return o
}

func listVHosts(c *call) (any, error) {
	var rows []object
	for _, v := range c.vhosts() {
		rows = append(rows, c.vhostObject(v))
	}
	return list(c, rows)
}

func getVHost(c *call) (any, error) {
	return one(c, c.vhostObject(c.vhost))
}

// putVHost gives whoever creates a vhost every permission in it.
func putVHost(c *call) (any, error) {
	var body vhostDefinition
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	body.Name = c.param("name")
	if err := body.check(); err != nil {
		return nil, err
	}
	isNew, err := body.put(c.node)
	if err != nil || !isNew {
		return changed, err
	}
	return created, c.access.Update(func(e *access.Edit) error {
		return e.SetPermission(c.user.Name, body.Name, access.Everything)
	})
}

// deleteVHost removes the permissions first, so that a crash between the two
// steps leaves none for a later vhost of that name to inherit.
func deleteVHost(c *call) (any, error) {
	err := c.access.Update(func(e *access.Edit) error {
		e.ForgetVHost(c.vhost.Name())
		return nil
	})
	if err != nil {
		return nil, err
	}
	c.node.DeleteVHost(c.vhost.Name())
	return changed, nil
}
