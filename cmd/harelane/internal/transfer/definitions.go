package transfer

import (
	"fmt"
	"maps"
	"strings"

	"github.com/harelane/harelane/cmd/harelane/internal/management"
	"github.com/harelane/harelane/pkg/message"
)

// identities holds, for each section that is migrated, the fields that tell its entries apart.
var identities = map[string][]string{
	"vhosts":            {"name"},
	"users":             {"name"},
	"permissions":       {"vhost", "user"},
	"topic_permissions": {"vhost", "user", "exchange"},
	"parameters":        {"vhost", "component", "name"},
	"policies":          {"vhost", "name"},
	"exchanges":         {"vhost", "name"},
	"queues":            {"vhost", "name"},
	"bindings":          {"vhost", "source", "destination", "destination_type", "routing_key", "arguments"},
}

// rehome says where definitions go.
type rehome struct {
	fromVHost, toVHost string
	toUser             string
}

// missing returns what the target lacks of one of the source's virtual hosts,
// and of its users. It replaces nothing, so it can lock nobody out of the target.
func (r rehome) missing(source, target management.Definitions) management.Definitions {
	present := map[string]bool{}
	for section := range identities {
		for _, entry := range target.Section(section) {
			present[identity(section, entry)] = true
		}
	}
	lacking := management.Definitions{}
	add := func(section string, entry management.Object) {
		if key := identity(section, entry); !present[key] {
			present[key] = true
			lacking[section] = append(lacking.Section(section), entry)
		}
	}

	add("permissions", management.Object{"vhost": r.toVHost, "user": r.toUser, "configure": ".*", "write": ".*", "read": ".*"})
	for section := range identities {
		for _, entry := range source.Section(section) {
			if entry, ok := r.translate(section, entry); ok {
				add(section, entry)
			}
		}
	}
	return lacking
}

func (r rehome) translate(section string, entry management.Object) (management.Object, bool) {
	// Everybody knows guest's password, and the target may be open to more than one machine.
	if section == "users" {
		return entry, entry["name"] != "guest"
	}
	field := "vhost"
	if section == "vhosts" {
		field = "name"
	}
	if entry[field] != r.fromVHost || entry["user"] == "guest" {
		return nil, false
	}
	// The ladder is declared as it is needed, and a funnel belongs to one run.
	for _, key := range []string{"name", "source"} {
		if name, _ := entry[key].(string); message.IsDelayQueue(name) || strings.HasPrefix(name, funnelPrefix) {
			return nil, false
		}
	}
	entry = maps.Clone(entry)
	entry[field] = r.toVHost
	return entry, true
}

func identity(section string, entry management.Object) string {
	key := []any{section}
	for _, field := range identities[section] {
		key = append(key, entry[field])
	}
	return fmt.Sprintf("%q", key)
}
