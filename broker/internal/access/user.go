package access

import (
	"maps"
	"slices"
)

// The tags that carry rights. Any other tag is kept, and means nothing here.
const (
	Administrator = "administrator"
	Monitoring    = "monitoring"
	Policymaker   = "policymaker"
	Management    = "management"
	Impersonator  = "impersonator" // may publish under another user_id
)

// Guest is the well-known user, which logs in only from loopback.
const Guest = "guest"

// User is an account as it stood at one moment. Its slices and maps are
// shared, and must not be changed.
type User struct {
	Name string `json:"name"`
	Password
	Tags []string `json:"tags"`
	// Permissions is keyed by vhost.
	Permissions map[string]Permission `json:"permissions,omitempty"`
	// TopicPermissions is keyed by vhost, then by exchange.
	TopicPermissions map[string]map[string]TopicPermission `json:"topic_permissions,omitempty"`
}

// Permission says which resources of a vhost a user may use. Each field is a
// pattern for their names; the empty pattern allows none.
type Permission struct {
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// Everything is the permission without limits.
var Everything = Permission{Configure: ".*", Write: ".*", Read: ".*"}

// TopicPermission limits the routing keys that a user may publish (Write) and
// bind (Read) with on one topic exchange. The patterns may hold {username} and
// {vhost}.
type TopicPermission struct {
	Write string `json:"write"`
	Read  string `json:"read"`
}

// Is reports whether the user has a tag, or one that includes it:
// administrator includes monitoring and policymaker, and each of the three
// includes management.
func (u User) Is(tag string) bool {
	if slices.Contains(u.Tags, tag) {
		return true
	}
	switch tag {
	case Monitoring, Policymaker:
		return u.Is(Administrator)
	case Management:
		return u.Is(Monitoring) || u.Is(Policymaker)
	}
	return false
}

// clone returns a copy whose maps may be changed.
func (u User) clone() User {
	permissions := map[string]Permission{}
	maps.Copy(permissions, u.Permissions)
	topics := map[string]map[string]TopicPermission{}
	for vhost, byExchange := range u.TopicPermissions {
		topics[vhost] = maps.Clone(byExchange)
	}
	u.Permissions, u.TopicPermissions = permissions, topics
	return u
}
