package access

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"
)

// maxName is the longest name that AMQP's user_id property can carry.
const maxName = 255

// InvalidError is a change that was refused for its content, as opposed to one
// that could not be stored.
type InvalidError struct{ error }

func (e InvalidError) Unwrap() error { return e.error }

func invalid(format string, args ...any) error {
	return InvalidError{fmt.Errorf(format, args...)}
}

// Edit collects changes that take effect together.
type Edit struct {
	registry *Registry
	base     *snapshot
	changed  map[string]*User // nil for a deleted user
	settings map[string][]byte
}

// Update runs change and, if it succeeds, stores what it did with one sync and
// puts it in force, on open connections too. Otherwise nothing changes.
func (r *Registry) Update(change func(*Edit) error) error {
	r.editing.Lock()
	defer r.editing.Unlock()
	e := r.newEdit()
	if err := change(e); err != nil {
		return err
	}
	next, err := e.build()
	if err != nil || len(e.settings) == 0 {
		return err
	}
	if err := r.store.PutSettings(e.settings); err != nil {
		return fmt.Errorf("store users: %w", err)
	}
	r.current.Store(next)
	return nil
}

// Rehearse runs change as Update would, and discards the result.
func (r *Registry) Rehearse(change func(*Edit) error) error {
	return change(r.newEdit())
}

func (r *Registry) newEdit() *Edit {
	return &Edit{registry: r, base: r.current.Load(), changed: map[string]*User{}, settings: map[string][]byte{}}
}

// build returns the next snapshot, and adds the users that differ to e.settings.
func (e *Edit) build() (*snapshot, error) {
	next := &snapshot{accounts: maps.Clone(e.base.accounts)}
	for name, u := range e.changed {
		old := e.base.accounts[name]
		if u == nil {
			if old != nil {
				delete(next.accounts, name)
				e.settings[userPrefix+name] = nil
			}
			continue
		}
		encoded := encode(*u)
		if old != nil && bytes.Equal(encoded, encode(old.User)) {
			continue
		}
		a, err := newAccount(*u)
		if err != nil {
			return nil, InvalidError{err}
		}
		next.accounts[name] = a
		e.settings[userPrefix+name] = encoded
	}
	return next, nil
}

func encode(u User) []byte {
	encoded, _ := json.Marshal(u) // strings, slices and maps always encode
	return encoded
}

// User returns a user as the changes so far leave it.
func (e *Edit) User(name string) (User, bool) {
	if u, touched := e.changed[name]; touched {
		if u == nil {
			return User{}, false
		}
		return *u, true
	}
	if a := e.base.accounts[name]; a != nil {
		return a.User, true
	}
	return User{}, false
}

// writable returns a private copy of a user, which build will store.
func (e *Edit) writable(name string) (*User, error) {
	if u := e.changed[name]; u != nil {
		return u, nil
	}
	u, ok := e.User(name)
	if !ok {
		return nil, invalid("user '%s' does not exist", name)
	}
	u = u.clone()
	e.changed[name] = &u
	return &u, nil
}

// PutUser creates a user, or replaces its password and tags.
func (e *Edit) PutUser(name string, password Password, tags []string) error {
	if name == "" || len(name) > maxName || !utf8.ValidString(name) {
		return invalid("a user name must be 1 to %d bytes of UTF-8", maxName)
	}
	if name == Guest && e.registry.admin != Guest {
		return invalid("user 'guest' exists only while it is RABBIT_USER; choose another name")
	}
	if err := password.validate(); err != nil {
		return invalid("user '%s': %w", name, err)
	}
	if name == e.registry.admin && (!password.matches(e.registry.adminPassword) || !slices.Contains(tags, Administrator)) {
		return e.adminIsConfigured()
	}
	u, _ := e.User(name)
	u = u.clone()
	u.Name, u.Password, u.Tags = name, password, append([]string{}, tags...)
	e.changed[name] = &u
	return nil
}

// DeleteUser removes a user and its permissions.
func (e *Edit) DeleteUser(name string) error {
	if name == e.registry.admin {
		return e.adminIsConfigured()
	}
	e.changed[name] = nil
	return nil
}

// adminIsConfigured refuses a change that the next start would undo, bringing
// back a login that somebody believed gone.
func (e *Edit) adminIsConfigured() error {
	return invalid("user '%s' is the administrator that the broker sets up at each start; "+
		"to replace it or its password, set RABBIT_USER and RABBIT_PASSWORD and restart", e.registry.admin)
}

// SetPermission lets a user into a vhost.
func (e *Edit) SetPermission(user, vhost string, p Permission) error {
	if _, err := compileEach(p.Configure, p.Write, p.Read); err != nil {
		return invalid("permission of user '%s' in vhost '%s': %w", user, vhost, err)
	}
	u, err := e.writable(user)
	if err != nil {
		return err
	}
	u.Permissions[vhost] = p
	return nil
}

// ClearPermission shuts a user out of a vhost.
func (e *Edit) ClearPermission(user, vhost string) error {
	u, err := e.writable(user)
	if err != nil {
		return err
	}
	delete(u.Permissions, vhost)
	return nil
}

// SetTopicPermission limits a user's routing keys on one exchange.
func (e *Edit) SetTopicPermission(user, vhost, exchange string, t TopicPermission) error {
	if _, err := t.compile(user, vhost); err != nil {
		return invalid("topic permission of user '%s' in vhost '%s': %w", user, vhost, err)
	}
	u, err := e.writable(user)
	if err != nil {
		return err
	}
	if u.TopicPermissions[vhost] == nil {
		u.TopicPermissions[vhost] = map[string]TopicPermission{}
	}
	u.TopicPermissions[vhost][exchange] = t
	return nil
}

// ClearTopicPermissions lifts a user's limits on the given exchanges.
func (e *Edit) ClearTopicPermissions(user, vhost string, exchanges ...string) error {
	u, err := e.writable(user)
	if err != nil {
		return err
	}
	for _, exchange := range exchanges {
		delete(u.TopicPermissions[vhost], exchange)
	}
	if len(u.TopicPermissions[vhost]) == 0 {
		delete(u.TopicPermissions, vhost)
	}
	return nil
}

// ForgetVHost removes everybody's permissions in a vhost, so that a later one
// of the same name does not inherit them.
func (e *Edit) ForgetVHost(vhost string) {
	names := slices.AppendSeq(slices.Collect(maps.Keys(e.base.accounts)), maps.Keys(e.changed))
	for _, name := range names {
		if u, err := e.writable(name); err == nil {
			delete(u.Permissions, vhost)
			delete(u.TopicPermissions, vhost)
		}
	}
}

// appointAdmin applies the configured administrator. The previous one is
// removed, so that its password stops working, and hands on its permissions.
func (e *Edit) appointAdmin(previous string) error {
	name, password := e.registry.admin, e.registry.adminPassword
	admin, exists := e.User(name)
	if !exists || !admin.matches(password) {
		admin.Password = HashPassword(password)
	}
	if !admin.Is(Administrator) {
		admin.Tags = append(slices.Clone(admin.Tags), Administrator)
	}
	errs := []error{e.PutUser(name, admin.Password, admin.Tags)}

	if previous != name {
		e.settings[adminKey] = []byte(name)
		old, _ := e.User(previous)
		for vhost, p := range old.Permissions {
			errs = append(errs, e.SetPermission(name, vhost, p))
		}
		errs = append(errs, e.DeleteUser(previous))
	}
	return errors.Join(append(errs, e.SetPermission(name, "/", Everything))...)
}
