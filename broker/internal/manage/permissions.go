package manage

import (
	"maps"
	"slices"

	"github.com/harelane/harelane/broker/internal/access"
)

// permissionDefinition is a permission in a definitions file, or in a PUT. A
// missing pattern is an error, so that a typo does not silently deny or allow.
type permissionDefinition struct {
	User      string  `json:"user"`
	VHost     string  `json:"vhost"`
	Configure *string `json:"configure"`
	Write     *string `json:"write"`
	Read      *string `json:"read"`
}

func (d permissionDefinition) put(e *access.Edit) error {
	if d.Configure == nil || d.Write == nil || d.Read == nil {
		return badRequest("the permission of user '%s' in vhost '%s' needs configure, write and read", d.User, d.VHost)
	}
	return e.SetPermission(d.User, d.VHost, access.Permission{Configure: *d.Configure, Write: *d.Write, Read: *d.Read})
}

type topicDefinition struct {
	User     string  `json:"user"`
	VHost    string  `json:"vhost"`
	Exchange string  `json:"exchange"`
	Write    *string `json:"write"`
	Read     *string `json:"read"`
}

func (d topicDefinition) put(e *access.Edit) error {
	if d.Write == nil || d.Read == nil {
		return badRequest("the topic permission of user '%s' in vhost '%s' needs write and read", d.User, d.VHost)
	}
	return e.SetTopicPermission(d.User, d.VHost, d.Exchange, access.TopicPermission{Write: *d.Write, Read: *d.Read})
}

// namedUsers returns the route's user, or else all.
func (c *call) namedUsers() ([]access.User, error) {
	if c.param("user") == "" {
		return c.access.Users(), nil
	}
	u, err := c.namedUser()
	return []access.User{u}, err
}

// covers reports whether a vhost exists, and is the route's if that names one.
func (c *call) covers(name string) bool {
	v, exists := c.node.VHost(name)
	return exists && (c.vhost == nil || c.vhost == v)
}

func (c *call) permissions() ([]permissionDefinition, error) {
	users, err := c.namedUsers()
	found := []permissionDefinition{}
	for _, u := range users {
		for _, vhost := range slices.Sorted(maps.Keys(u.Permissions)) {
			if p := u.Permissions[vhost]; c.covers(vhost) {
				found = append(found, permissionDefinition{u.Name, vhost, &p.Configure, &p.Write, &p.Read})
			}
		}
	}
	return found, err
}

func (c *call) topicPermissions() ([]topicDefinition, error) {
	users, err := c.namedUsers()
	found := []topicDefinition{}
	for _, u := range users {
		for _, vhost := range slices.Sorted(maps.Keys(u.TopicPermissions)) {
			for _, exchange := range slices.Sorted(maps.Keys(u.TopicPermissions[vhost])) {
				if t := u.TopicPermissions[vhost][exchange]; c.covers(vhost) {
					found = append(found, topicDefinition{u.Name, vhost, exchange, &t.Write, &t.Read})
				}
			}
		}
	}
	return found, err
}

func listPermissions(c *call) (any, error) {
	return c.permissions()
}

func getPermission(c *call) (any, error) {
	found, _ := c.permissions()
	if len(found) == 0 {
		return nil, errNotFound
	}
	return found[0], nil
}

func putPermission(c *call) (any, error) {
	var body permissionDefinition
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	body.User, body.VHost = c.param("user"), c.vhost.Name()
	before, _ := c.permissions()
	return createdOrChanged(len(before) == 0), c.updateAccess(body.put)
}

func deletePermission(c *call) (any, error) {
	if _, err := getPermission(c); err != nil {
		return nil, err
	}
	return changed, c.updateAccess(func(e *access.Edit) error {
		return e.ClearPermission(c.param("user"), c.vhost.Name())
	})
}

func listTopicPermissions(c *call) (any, error) {
	return c.topicPermissions()
}

func getTopicPermissions(c *call) (any, error) {
	found, _ := c.topicPermissions()
	if len(found) == 0 {
		return nil, errNotFound
	}
	return found, nil
}

func putTopicPermission(c *call) (any, error) {
	var body topicDefinition
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if body.Exchange == "" {
		return nil, badRequest("exchange is missing")
	}
	body.User, body.VHost = c.param("user"), c.vhost.Name()
	before, _ := c.topicPermissions()
	return createdOrChanged(len(before) == 0), c.updateAccess(body.put)
}

func deleteTopicPermissions(c *call) (any, error) {
	found, _ := c.topicPermissions()
	var exchanges []string
	for _, t := range found {
		if only := c.param("exchange"); only == "" || only == t.Exchange {
			exchanges = append(exchanges, t.Exchange)
		}
	}
	if exchanges == nil {
		return nil, errNotFound
	}
	return changed, c.updateAccess(func(e *access.Edit) error {
		return e.ClearTopicPermissions(c.param("user"), c.vhost.Name(), exchanges...)
	})
}
