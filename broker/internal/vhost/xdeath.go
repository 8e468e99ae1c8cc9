package vhost

import (
	"slices"
	"time"

	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/wire"
)

// newDeadLetter copies m for the dead-letter exchange, with this death on top of its x-death header.
func (q *liveQueue) newDeadLetter(m Message, why reason) (envelope, []any) {
	props := propertiesOf(m)
	exchange := string(m.Exchange())
	set := wire.Table{"x-last-death-queue": q.Name, "x-last-death-reason": why.String(), "x-last-death-exchange": exchange}
	var deaths []any
	if m.Dead() { // A header that a client sent is not history.
		earlier, _ := props.Headers.Get("x-death")
		deaths, _ = earlier.([]any)
	} else {
		set["x-first-death-queue"], set["x-first-death-reason"], set["x-first-death-exchange"] = q.Name, why.String(), exchange
	}

	i := slices.IndexFunc(deaths, func(d any) bool { return deathField(d, "queue") == q.Name && deathField(d, "reason") == why.String() })
	var entry wire.Table
	if i >= 0 {
		entry, _ = deaths[i].(wire.Table)
		entry["count"] = field[int64](entry, "count") + 1
		deaths = slices.Delete(deaths, i, i+1)
	} else {
		entry = q.newDeath(m, &props, why)
	}
	deaths = slices.Insert(deaths, 0, any(entry))
	props.Flags = props.Flags&^wire.FlagExpiration | wire.FlagHeaders
	content := store.Content{
		Time: q.node.now, TTL: store.NoTTL, Dead: true, Exchange: []byte(q.rules.DeadExchange),
		RoutingKey: []byte(q.rules.DeadKey), Properties: withDeaths(&props, set, deaths), Body: m.Body(),
	}
	if !q.rules.HasDeadKey {
		keys := slices.Collect(m.Keys())
		content.RoutingKey, content.MoreKeys = keys[0], keys[1:]
	}
	return envelope{message: content.Message(), headers: props.Headers, priority: priorityOf(&props)}, deaths
}

// withDeaths sets the headers of a dead letter, and encodes its properties. If those outgrow their
// limit, x-death loses its copies of the CC keys, and then its oldest entries.
func withDeaths(props *wire.Properties, set wire.Table, deaths []any) []byte {
	encode := func(deaths []any) []byte {
		set["x-death"] = deaths
		props.Headers = props.Headers.With(set)
		return props.Append(nil)
	}
	encoded := encode(deaths)
	if len(encoded) <= maxDeadProperties {
		return encoded
	}
	for _, death := range deaths {
		entry, _ := death.(wire.Table)
		if keys := field[[]any](entry, "routing-keys"); len(keys) > 1 {
			entry["routing-keys"] = keys[:1]
		}
	}
	for encoded = encode(deaths); len(encoded) > maxDeadProperties && len(deaths) > 1; encoded = encode(deaths) {
		deaths = deaths[:len(deaths)-1]
	}
	return encoded
}

func (q *liveQueue) newDeath(m Message, props *wire.Properties, why reason) wire.Table {
	keys := []any{string(m.RoutingKey())}
	if cc, _ := props.Headers.Get("CC"); cc != nil {
		listed, _ := cc.([]any)
		for _, key := range listed {
			if _, ok := key.(string); ok {
				keys = append(keys, key)
			}
		}
	}
	entry := wire.Table{
		"count": int64(1), "reason": why.String(), "queue": q.Name, "exchange": string(m.Exchange()),
		"time": time.UnixMilli(q.node.now), "routing-keys": keys,
	}
	if props.Has(wire.FlagExpiration) {
		entry["original-expiration"] = string(props.Expiration)
	}
	return entry
}

func deathField(death any, key string) string {
	entry, _ := death.(wire.Table)
	return field[string](entry, key)
}

// isCycle reports whether a dead letter would come back to a queue that it died in, with no client
// having rejected it since. Such a message would circle for ever.
func isCycle(deaths []any, target string) bool {
	for _, d := range deaths {
		if deathField(d, "reason") == rejected.String() {
			return false
		}
		if deathField(d, "queue") == target {
			return true
		}
	}
	return false
}
