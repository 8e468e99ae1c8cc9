package management

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
)

// Permissions are regular expressions over the names of queues and exchanges.
type Permissions = rabbithole.Permissions

// User is an account without its password hash.
type User struct {
	Name        string                 `json:"name"`
	Tags        []string               `json:"tags"`
	Permissions map[string]Permissions `json:"permissions"` // by virtual host
}

// Users lists the broker's accounts by name.
func (c *Client) Users() ([]User, error) {
	accounts, err := c.api.ListUsers()
	if err != nil {
		return nil, plain(err)
	}
	grants, err := c.api.ListPermissions()
	if err != nil {
		return nil, plain(err)
	}

	granted := make(map[string]map[string]Permissions, len(accounts))
	users := make([]User, len(accounts))
	for i, account := range accounts {
		granted[account.Name] = map[string]Permissions{}
		users[i] = User{Name: account.Name, Tags: append([]string{}, account.Tags...), Permissions: granted[account.Name]}
	}
	for _, grant := range grants {
		if byVHost, ok := granted[grant.User]; ok {
			byVHost[grant.Vhost] = Permissions{Configure: grant.Configure, Write: grant.Write, Read: grant.Read}
		}
	}
	slices.SortFunc(users, func(a, b User) int { return cmp.Compare(a.Name, b.Name) })
	return users, nil
}

// AddUser creates an account. It never changes one that exists.
func (c *Client) AddUser(name, password string, tags []string) error {
	_, err := c.account(name)
	if err == nil {
		return fmt.Errorf("user %q exists; change it with `harelane users password`, `tags` or `grant`", name)
	}
	if !errors.Is(err, ErrNotFound) {
		return err
	}
	return done(c.api.PutUser(name, rabbithole.UserSettings{Password: password, Tags: tags}))
}

// SetPassword changes a password and keeps the user's tags.
func (c *Client) SetPassword(name, password string) error {
	account, err := c.account(name)
	if err != nil {
		return err
	}
	return done(c.api.PutUser(name, rabbithole.UserSettings{Password: password, Tags: account.Tags}))
}

// SetTags replaces a user's tags and keeps the password.
func (c *Client) SetTags(name string, tags []string) error {
	account, err := c.account(name)
	if err != nil {
		return err
	}
	settings := rabbithole.UserSettings{Tags: tags}
	switch hash := account.PasswordHash; { //nolint:staticcheck // Only sending the hash back keeps the password.
	case hash != nil && *hash != "":
		settings.PasswordHash, settings.HashingAlgorithm = *hash, account.HashingAlgorithm
		return done(c.api.PutUser(name, settings))
	case hash == nil && (account.HasPassword == nil || *account.HasPassword): // as from RabbitMQ 4.4
		return fmt.Errorf("this broker hides password hashes, so new tags could erase the password of %q: use rabbitmqctl set_user_tags", name)
	}
	return done(c.api.PutUserWithoutPassword(name, settings))
}

// DeleteUser removes an account, which ends its connections.
func (c *Client) DeleteUser(name string) error {
	if _, err := c.account(name); err != nil {
		return err
	}
	return done(c.api.DeleteUser(name))
}

// Grant sets what a user may do in the client's virtual host.
func (c *Client) Grant(name string, permissions Permissions) error {
	if _, err := c.account(name); err != nil {
		return err
	}
	return done(c.api.UpdatePermissionsIn(c.cfg.VHost, name, permissions))
}

// Revoke shuts a user out of the client's virtual host.
func (c *Client) Revoke(name string) error {
	if _, err := c.account(name); err != nil {
		return err
	}
	err := done(c.api.ClearPermissionsIn(c.cfg.VHost, name))
	if errors.Is(err, ErrNotFound) {
		return fmt.Errorf("user %q has no permissions in virtual host %q; see `harelane users list`", name, c.cfg.VHost)
	}
	return err
}

func (c *Client) account(name string) (*rabbithole.UserInfo, error) {
	account, err := c.api.GetUser(name)
	if errors.Is(err, ErrNotFound) {
		return nil, fmt.Errorf("user %q: %w; see `harelane users list`", name, ErrNotFound)
	}
	return account, plain(err)
}
