package publisher

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

const (
	maxWait = 10 * time.Minute
	maxTTL  = 3650 * 24 * time.Hour
)

// A destination is a queue, or an exchange and a routing key.
type destination struct {
	exchange, routingKey string
	members              string // as the members of an answer's JSON object
}

func toQueue(name string) destination {
	return destination{routingKey: name, members: `"queue":` + jsonString(name)}
}

func toExchange(name, routingKey string) destination {
	return destination{name, routingKey, `"exchange":` + jsonString(name) + `,"routing_key":` + jsonString(routingKey)}
}

func jsonString(s string) string {
	encoded, _ := json.Marshal(s)
	return string(encoded)
}

// options are what a request's query asks for.
type options struct {
	to               destination
	delay, ttl, wait time.Duration
	priority         uint8
}

func (o *options) parse(rawQuery string) *problem {
	if rawQuery == "" {
		return nil
	}
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return newProblem(http.StatusBadRequest, "The query is malformed (%v). Percent-encode its values.", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if len(query[name]) > 1 {
			return newProblem(http.StatusBadRequest, "The query has %.64q more than once. Keep one.", name)
		}
		if failure := o.set(name, query); failure != nil {
			return failure
		}
	}
	switch {
	case query.Has("queue") && query.Has("exchange"):
		return newProblem(http.StatusBadRequest, "The query names both a queue and an exchange. Keep one.")
	case query.Has("routing_key") && !query.Has("exchange"):
		return newProblem(http.StatusBadRequest, "The query has a routing_key but no exchange. Add one, or use queue=NAME.")
	}
	return nil
}

func (o *options) set(name string, query url.Values) *problem {
	value := query.Get(name)
	var expected string
	switch name {
	case "queue":
		if err := message.CheckQueue(value); err != nil {
			expected = err.Error()
		}
		o.to = toQueue(value)
	case "exchange":
		if value == "" || !isName(value) || strings.HasPrefix(value, message.DelayPrefix) {
			expected = "an exchange name of 1 to 255 bytes of UTF-8, other than harelane.delay.*"
		}
		o.to = toExchange(value, query.Get("routing_key"))
	case "routing_key":
		if !isName(value) {
			expected = "at most 255 bytes of UTF-8"
		}
	case "delay":
		o.delay, expected = parseDuration(value, 0, message.MaxDelay, "at most 30d")
	case "ttl":
		o.ttl, expected = parseDuration(value, time.Millisecond, maxTTL, "from 1ms to 3650d")
	case "wait":
		o.wait, expected = parseDuration(value, 0, maxWait, "at most 10m")
	case "priority":
		priority, err := strconv.ParseUint(strings.TrimSpace(value), 10, 8)
		if err != nil || priority < 1 || priority > 9 {
			expected = "a whole number from 1 to 9"
		}
		o.priority = uint8(priority)
	default:
		return newProblem(http.StatusBadRequest,
			"The query has the unknown name %.64q. The names are queue, exchange, routing_key, delay, ttl, priority and wait.", name)
	}
	if expected != "" {
		return newProblem(http.StatusBadRequest, "The query's %s is %.64q (%d bytes); expected %s.", name, value, len(value), expected)
	}
	return nil
}

func isName(text string) bool {
	return len(text) <= message.MaxNameBytes && utf8.ValidString(text)
}

// parseDuration returns the duration, or else what is expected.
func parseDuration(text string, low, high time.Duration, limits string) (time.Duration, string) {
	d, err := service.ParseDuration(text)
	switch {
	case err != nil:
		return 0, fmt.Sprintf("%v, %s", err, limits)
	case d < low || d > high:
		return 0, "a duration, " + limits
	}
	return d, ""
}

// apply addresses p, and starts its delay and ttl at now.
func (o *options) apply(p *rabbit.Publishing, now time.Time) {
	p.Exchange, p.RoutingKey, p.Priority = o.to.exchange, o.to.routingKey, o.priority
	if o.delay > 0 {
		p.Due = now.Add(o.delay)
	}
	if o.ttl > 0 {
		p.SetTime(message.HeaderExpiresAt, now.Add(o.delay+o.ttl))
	}
}
