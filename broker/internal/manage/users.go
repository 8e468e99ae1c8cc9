package manage

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/harelane/harelane/broker/internal/access"
)

// algorithmBySize names the algorithm of a salted hash that comes without one,
// as in RabbitMQ's oldest files.
var algorithmBySize = map[int]string{4 + 16: access.MD5, 4 + 64: access.SHA512}

// userDefinition is a user in a definitions file, or in a PUT.
type userDefinition struct {
	Name      string  `json:"name"`
	Password  string  `json:"password,omitempty"`
	Hash      string  `json:"password_hash"`
	Algorithm string  `json:"hashing_algorithm"`
	Tags      tagList `json:"tags"`
	Limits    table   `json:"limits"`
}

func (d userDefinition) put(e *access.Edit) error {
	if len(d.Limits) > 0 {
		return badRequest("user '%s' has limits, which are not supported", d.Name)
	}
	if d.Password != "" && d.Hash != "" {
		return badRequest("user '%s' has both password and password_hash; give one", d.Name)
	}
	if d.Password != "" {
		return e.PutUser(d.Name, access.HashPassword(d.Password), d.Tags)
	}
	password := access.Password{Hash: strings.TrimSpace(d.Hash), Algorithm: d.Algorithm}
	if password.Algorithm == "" {
		raw, _ := base64.StdEncoding.DecodeString(password.Hash) // PutUser reports a bad one
		password.Algorithm = cmp.Or(algorithmBySize[len(raw)], access.SHA256)
	}
	return e.PutUser(d.Name, password, d.Tags)
}

func userObject(u access.User) object {
	return object{
		"name": u.Name, "password_hash": u.Hash, "hashing_algorithm": u.Algorithm,
		"tags": tagList(u.Tags), "limits": object{},
	}
}

// namedUser returns the user that the route names.
func (c *call) namedUser() (access.User, error) {
	u, ok := c.access.User(c.param("user"))
	if !ok {
		return u, errNotFound
	}
	return u, nil
}

func listUsers(c *call) (any, error) {
	var rows []object
	for _, u := range c.access.Users() {
		rows = append(rows, userObject(u))
	}
	return list(c, rows)
}

func listUsersWithoutPermissions(c *call) (any, error) {
	var rows []object
	for _, u := range c.access.Users() {
		if len(u.Permissions) == 0 {
			rows = append(rows, userObject(u))
		}
	}
	return list(c, rows)
}

func getUser(c *call) (any, error) {
	u, err := c.namedUser()
	if err != nil {
		return nil, err
	}
	return one(c, userObject(u))
}

func putUser(c *call) (any, error) {
	var body userDefinition
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	if body.Tags == nil {
		return nil, badRequest(`tags is missing; send "tags": [] for a user without any`)
	}
	body.Name = c.param("user")
	_, existed := c.access.User(body.Name)
	return createdOrChanged(!existed), c.updateAccess(body.put)
}

func deleteUser(c *call) (any, error) {
	u, err := c.namedUser()
	if err != nil {
		return nil, err
	}
	return changed, c.removeUsers(u.Name)
}

func deleteUsers(c *call) (any, error) {
	var body struct{ Users []string }
	if err := c.decode(&body); err != nil {
		return nil, err
	}
	return changed, c.removeUsers(body.Users...)
}

func (s *Server) removeUsers(names ...string) error {
	return s.updateAccess(func(e *access.Edit) error {
		for _, name := range names {
			if err := e.DeleteUser(name); err != nil {
				return err
			}
		}
		return nil
	})
}
