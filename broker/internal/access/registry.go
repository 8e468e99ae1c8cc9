// Package access decides who may log in, and what they may do.
//
// A Registry holds the users with their tags and permissions. Readers work on
// an immutable snapshot and take no lock; a change is made durable and then
// swapped in whole.
package access

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

// Keys in the Store.
const (
	userPrefix = "access/user/"
	adminKey   = "access/admin" // the name that Config.AdminUser had at the last start
)

// Store keeps the registry across restarts.
type Store interface {
	// Settings returns the values whose keys start with prefix, by full key.
	Settings(prefix string) map[string][]byte
	// PutSettings applies all changes or none, and syncs. A nil value deletes.
	PutSettings(changes map[string][]byte) error
}

// Config says where a Registry is kept and who administers it.
type Config struct {
	Store Store
	// AdminUser is made an administrator with AdminPassword at each Open, and
	// replaces the previous AdminUser. Both default to "guest".
	AdminUser, AdminPassword string
	// TrustedNetwork lets guest log in from any address.
	TrustedNetwork bool
}

// Registry is the set of users. It is safe for concurrent use.
type Registry struct {
	store                Store
	admin, adminPassword string
	trusted              bool
	guesses              *guesses

	editing sync.Mutex // orders writers
	current atomic.Pointer[snapshot]
}

type snapshot struct {
	accounts map[string]*account
}

type account struct {
	User
	rules map[string]*rules // by vhost
}

func newAccount(u User) (*account, error) {
	a := &account{User: u, rules: map[string]*rules{}}
	for vhost := range u.Permissions {
		var err error
		if a.rules[vhost], err = compileRules(u, vhost); err != nil {
			return nil, fmt.Errorf("user '%s' in vhost '%s': %w", u.Name, vhost, err)
		}
	}
	return a, nil
}

// Open loads the registry and applies the configured administrator.
func Open(cfg Config) (*Registry, error) {
	r := &Registry{
		store: cfg.Store, admin: cmp.Or(cfg.AdminUser, Guest), adminPassword: cmp.Or(cfg.AdminPassword, Guest),
		trusted: cfg.TrustedNetwork, guesses: newGuesses(),
	}
	loaded := &snapshot{accounts: map[string]*account{}}
	for key, value := range cfg.Store.Settings(userPrefix) {
		var u User
		err := json.Unmarshal(value, &u)
		if err == nil {
			loaded.accounts[u.Name], err = newAccount(u)
		}
		if err != nil {
			return nil, fmt.Errorf("load %s: %w", key, err)
		}
	}
	r.current.Store(loaded)

	previous := string(cfg.Store.Settings(adminKey)[adminKey])
	err := r.Update(func(e *Edit) error { return e.appointAdmin(previous) })
	if err != nil {
		return nil, fmt.Errorf("apply RABBIT_USER: %w", err)
	}
	return r, nil
}

// User returns one user.
func (r *Registry) User(name string) (User, bool) {
	a := r.current.Load().accounts[name]
	if a == nil {
		return User{}, false
	}
	return a.User, true
}

// Users returns every user, by name.
func (r *Registry) Users() []User {
	accounts := r.current.Load().accounts
	users := make([]User, 0, len(accounts))
	for _, name := range slices.Sorted(maps.Keys(accounts)) {
		users = append(users, accounts[name].User)
	}
	return users
}

// Admin returns the name of the configured administrator.
func (r *Registry) Admin() string {
	return r.admin
}
