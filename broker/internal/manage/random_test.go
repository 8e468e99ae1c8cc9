package manage_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/broker/internal/manage"
)

var (
	placeholder = regexp.MustCompile(`\{[^}]+\}`)

	oddNames  = []string{"q", "q", "q", "amq.topic", "amq.default", "", "%00", "%FF", "%0A", "..", strings.Repeat("n", 300)}
	oddValues = []any{nil, true, -1, 0, 1, 1e99, 0.5, "", "q", "/", ".*", "(", "ack_requeue_true", strings.Repeat("v", 300)}
	oddFields = strings.Fields(`name vhost value tags users queues exchanges bindings policies parameters permissions vhosts
		type durable arguments x-queue-type x-message-ttl x-match alternate-exchange pattern definition max-length priority
		configure write read exchange routing_key payload properties headers CC expiration count truncate ackmode
		source destination ids password password_hash limits metadata component`)
	oddQueries = []string{"", "page=1&sort=arguments", "page=-1", "columns=name,name.x,arguments.a.b,.", "sort=.", "history=9", "count=0"}
)

func oddJSON(depth int) *rapid.Generator[any] {
	if depth == 0 {
		return rapid.SampledFrom(oddValues)
	}
	inner := oddJSON(depth - 1)
	return rapid.OneOf(rapid.SampledFrom(oddValues), rapid.SliceOfN(inner, 0, 2).AsAny(), oddObject(inner).AsAny())
}

func oddObject(values *rapid.Generator[any]) *rapid.Generator[map[string]any] {
	return rapid.MapOfN(rapid.SampledFrom(oddFields), values, 0, 4)
}

func TestNoRequestMakesTheServerFail(t *testing.T) {
	t.Parallel()
	cfg := broker.Config{DataDir: t.TempDir()}
	a := start(t, cfg)
	routes := slices.DeleteFunc(manage.Routes(), func(route string) bool {
		return route == "DELETE /vhosts/{vhost}" || strings.Contains(route, "-listener/")
	})
	// Each case has the fields that some route needs, and spoils a few.
	sound := `{"name":"q","value":1,"tags":[],"configure":"","write":"","read":"","exchange":"q","pattern":"",
		"definition":{"max-length":1},"routing_key":"q","payload":"","ackmode":"ack_requeue_true","destination":"r"}`

	rapid.Check(t, func(r *rapid.T) {
		a.do("PUT /queues/%2F/q")
		for range 10 {
			route := strings.NewReplacer("{vhost}", "%2F", "{type:[qe]}", "q").Replace(rapid.SampledFrom(routes).Draw(r, "route"))
			route = placeholder.ReplaceAllStringFunc(route, func(string) string { return rapid.SampledFrom(oddNames).Draw(r, "name") })
			var fields map[string]any
			check(t, json.Unmarshal([]byte(sound), &fields))
			maps.Copy(fields, oddObject(oddJSON(3)).Draw(r, "fields"))
			body, err := json.Marshal(fields)
			check(t, err)
			got := a.do(route + "?" + rapid.SampledFrom(oddQueries).Draw(r, "query") + " " + string(body))
			if got.status >= 500 || got.status == http.StatusOK && !json.Valid([]byte(got.body)) {
				r.Fatalf("%s %s: %d %s", route, body, got.status, got.body)
			}
		}
	})

	a.scrape("/metrics/per-object")
	check(t, a.broker.Close())
	start(t, cfg).must("GET /definitions") // whatever was stored can be loaded
}
