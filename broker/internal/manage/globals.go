package manage

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

const (
	globalPrefix   = "manage/global/" // in the node's settings
	clusterNameKey = "cluster_name"
)

// globalParameter is a named JSON value. Only cluster_name means something to
// the broker; tools keep their own notes in others.
type globalParameter struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

func (g globalParameter) check() error {
	if g.Value == nil {
		return badRequest("global parameter '%s' needs a value", g.Name)
	}
	return checkName("global parameter", g.Name)
}

func (s *Server) globals() []globalParameter {
	stored := s.node.Settings(globalPrefix)
	all := []globalParameter{}
	for _, key := range slices.Sorted(maps.Keys(stored)) {
		all = append(all, globalParameter{strings.TrimPrefix(key, globalPrefix), stored[key]})
	}
	return all
}

func (s *Server) global(name string) json.RawMessage {
	return s.node.Settings(globalPrefix + name)[globalPrefix+name]
}

// setGlobal deletes the parameter if value is nil.
func (s *Server) setGlobal(name string, value json.RawMessage) error {
	return s.node.PutSettings(map[string][]byte{globalPrefix + name: value})
}

func (s *Server) clusterName() string {
	var name string
	_ = json.Unmarshal(s.global(clusterNameKey), &name) // unset or not a string: the default
	return cmp.Or(name, s.nodeName)
}

func getClusterName(c *call) (any, error) {
	return object{"name": c.clusterName()}, nil
}

func putClusterName(c *call) (any, error) {
	var body struct{ Name string }
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if err := checkName("cluster", body.Name); err != nil {
		return nil, err
	}
	value, _ := json.Marshal(body.Name) // a string always encodes
	return changed, c.setGlobal(clusterNameKey, value)
}

func listGlobals(c *call) (any, error) {
	return c.globals(), nil
}

func getGlobal(c *call) (any, error) {
	value := c.global(c.param("name"))
	if value == nil {
		return nil, errNotFound
	}
	return globalParameter{c.param("name"), value}, nil
}

func putGlobal(c *call) (any, error) {
	var body globalParameter
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	body.Name = c.param("name")
	if err := body.check(); err != nil {
		return nil, err
	}
	isNew := c.global(body.Name) == nil
	return createdOrChanged(isNew), c.setGlobal(body.Name, body.Value)
}

func deleteGlobal(c *call) (any, error) {
	if c.global(c.param("name")) == nil {
		return nil, errNotFound
	}
	return changed, c.setGlobal(c.param("name"), nil)
}
