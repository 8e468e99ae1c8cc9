package manage

import (
	"cmp"
	"maps"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
)

type vhostMetadata struct {
	Description      string  `json:"description"`
	Tags             tagList `json:"tags"`
	DefaultQueueType string  `json:"default_queue_type"`
}

func metadataOf(v *vhost.VHost) vhostMetadata {
	m := v.Metadata()
	return vhostMetadata{m.Description, m.Tags, cmp.Or(m.DefaultQueueType, "classic")}
}

// vhostDefinition is a vhost in a definitions file, or in a PUT. RabbitMQ has
// written the metadata both inline and nested.
type vhostDefinition struct {
	Name string `json:"name"`
	vhostMetadata
	Nested vhostMetadata `json:"metadata"`
	Limits table         `json:"limits"`
}

func (d vhostDefinition) metadata() (vhost.Metadata, error) {
	m := vhost.Metadata{
		Description:      cmp.Or(d.Description, d.Nested.Description),
		Tags:             d.Tags,
		DefaultQueueType: cmp.Or(d.DefaultQueueType, d.Nested.DefaultQueueType),
	}
	if len(m.Tags) == 0 {
		m.Tags = d.Nested.Tags
	}
	switch m.DefaultQueueType {
	case "", "classic", "quorum":
	case "undefined": // how RabbitMQ 3.13 exports an unset one
		m.DefaultQueueType = ""
	default:
		return m, badRequest("vhost '%s': default_queue_type '%s' is not supported; use classic or quorum", d.Name, m.DefaultQueueType)
	}
	if len(d.Limits) > 0 {
		return m, badRequest("vhost '%s' has limits, which are not supported", d.Name)
	}
	return m, checkName("vhost", d.Name)
}

func (s *Server) vhostObject(v *vhost.VHost) object {
	m := metadataOf(v)
	sum := sumQueues(v)
	r := s.sampler.rates(sum.queues...)
	o := object{
		"name": v.Name(), "description": m.Description, "tags": m.Tags, "default_queue_type": m.DefaultQueueType,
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
	metadata, err := body.metadata()
	if err != nil {
		return nil, err
	}
	isNew, err := c.node.PutVHost(body.Name, metadata)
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
