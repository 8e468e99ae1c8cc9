package transfer

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/harelane/harelane/cmd/harelane/internal/management"
)

func TestOnlyMissingDefinitionsOfOneVHostAreCopiedAndNeverGuest(t *testing.T) {
	read := func(text string) management.Definitions {
		definitions, err := management.ReadDefinitions(strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		return definitions
	}
	source := read(`{
		"global_parameters": [{"name": "cluster_name", "value": "old"}],
		"vhosts": [{"name": "/"}, {"name": "other"}],
		"users": [{"name": "guest"}, {"name": "admin", "password_hash": "old"}, {"name": "shop", "password_hash": "h"}],
		"permissions": [{"user": "guest", "vhost": "/"}, {"user": "admin", "vhost": "/", "read": "^$"}, {"user": "shop", "vhost": "/"}],
		"queues": [{"name": "tasks", "vhost": "/"}, {"name": "kept", "vhost": "/"}, {"name": "theirs", "vhost": "other"},
			{"name": "harelane.delay.8s", "vhost": "/"}],
		"bindings": [{"source": "harelane.delay.start", "destination": "harelane.delay.8s", "vhost": "/"}]}`)
	target := read(`{"users": [{"name": "admin", "password_hash": "new"}], "queues": [{"name": "kept", "vhost": "shop"}]}`)
	want := read(`{
		"vhosts": [{"name": "shop"}],
		"users": [{"name": "shop", "password_hash": "h"}],
		"permissions": [{"user": "admin", "vhost": "shop", "configure": ".*", "write": ".*", "read": ".*"}, {"user": "shop", "vhost": "shop"}],
		"queues": [{"name": "tasks", "vhost": "shop"}]}`)

	gotText, _ := json.Marshal(rehome{fromVHost: "/", toVHost: "shop", toUser: "admin"}.missing(source, target))
	if wantText, _ := json.Marshal(want); string(gotText) != string(wantText) {
		t.Errorf("got  %s\nwant %s", gotText, wantText)
	}
}
