package publisher

import (
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/harelane/harelane/pkg/message"
)

const metaPrefix = "X-Meta-"

// neverKept are credentials, and headers that would steer the request to a webhook.
var neverKept = map[string]bool{
	"authorization": true, "proxy-authorization": true, "cookie": true,
	"host": true, "connection": true, "keep-alive": true, "upgrade": true, "expect": true, "te": true, "trailer": true,
	"transfer-encoding": true, "content-length": true, "content-type": true, "content-encoding": true,
}

// mayKeep reports whether a caller may set the AMQP header of this name.
func mayKeep(name string) bool { return !neverKept[strings.ToLower(name)] && !message.IsReserved(name) }

// headerRules decide what becomes of a request's headers.
type headerRules struct {
	// Both are in net/http's canonical case, so that most headers cost only a comparison.
	names    map[string]bool
	prefixes []string
}

func newHeaderRules(forward []string) headerRules {
	rules := headerRules{names: map[string]bool{}}
	for _, pattern := range forward {
		if prefix, ok := strings.CutSuffix(pattern, "*"); ok {
			rules.prefixes = append(rules.prefixes, http.CanonicalHeaderKey(prefix))
		} else if !strings.EqualFold(pattern, "none") {
			rules.names[http.CanonicalHeaderKey(pattern)] = true
		}
	}
	return rules
}

// keptAs returns the AMQP name of an HTTP header that is kept. Only a forwarded
// header keeps its capitals, so X-Meta-NAME cannot pass for one.
func (h headerRules) keptAs(name string) (string, bool) {
	if meta, ok := strings.CutPrefix(name, metaPrefix); ok {
		return strings.ToLower(meta), true
	}
	if name == "Traceparent" || name == "Tracestate" || strings.HasPrefix(name, "Ce-") {
		return strings.ToLower(name), true
	}
	return name, h.forwards(name) && mayKeep(name)
}

func (h headerRules) forwards(name string) bool {
	for _, prefix := range h.prefixes {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return h.names[name]
}

// apply turns the request's headers into its message's properties and headers.
func (h headerRules) apply(req *request) *problem {
	p := &req.publishing
	size := 0
	for name, values := range req.Header {
		var failure *problem
		switch name {
		case "Content-Type":
			p.ContentType, failure = property(name, values[0])
		case "Content-Encoding":
			p.ContentEncoding, failure = property(name, strings.Join(values, ", "))
		case "X-Correlation-Id":
			p.CorrelationID, failure = property(name, values[0])
		case "Idempotency-Key":
			req.idempotencyKey, failure = idempotencyKey(values)
		default:
			if kept, ok := h.keptAs(name); ok {
				value := strings.Join(values, ", ")
				size += len(kept) + len(value)
				failure = keep(&p.Message, name, kept, value)
			}
		}
		if failure != nil {
			return failure
		}
	}
	if size > message.MaxHeaderBytes || len(p.Headers) > message.MaxHeaders {
		return newProblem(http.StatusBadRequest, "The headers to keep with the message are too many or too long (%d, of %d bytes in all); "+
			"the limits are %d and %d bytes. Put the data in the body.", len(p.Headers), size, message.MaxHeaders, message.MaxHeaderBytes)
	}
	if !req.reservation.grow(int64(size)) {
		return busy()
	}
	return nil
}

func property(header, value string) (string, *problem) {
	if !isName(value) {
		return "", newProblem(http.StatusBadRequest, "The header %s must be at most %d bytes of UTF-8, and has %d bytes. Shorten or re-encode it.",
			header, message.MaxNameBytes, len(value))
	}
	return value, nil
}

// idempotencyKey takes the key with the quotes that the IETF draft asks for, or without.
func idempotencyKey(values []string) (string, *problem) {
	key := values[0]
	if len(key) >= 2 && key[0] == '"' && key[len(key)-1] == '"' {
		key = key[1 : len(key)-1]
	}
	if key == "" || len(values) > 1 {
		return "", newProblem(http.StatusBadRequest, "The header Idempotency-Key is empty or repeated. Send one key, or leave the header out.")
	}
	return property("Idempotency-Key", key)
}

func keep(m *message.Message, header, name, value string) *problem {
	var fault string
	switch _, taken := m.Headers[name]; {
	case name == "" || len(name) > message.MaxNameBytes:
		fault = "needs a name of 1 to 255 bytes. Rename it"
	case !mayKeep(name):
		fault = "would steer the broker, Harelane or the request to a webhook. Rename it"
	case taken:
		fault = "is sent both with and without " + metaPrefix + ". Keep one"
	case !utf8.ValidString(value):
		fault = "has a value that is not UTF-8. Re-encode it"
	default:
		m.SetHeader(name, value)
		return nil
	}
	return newProblem(http.StatusBadRequest, "The header %.64q %s.", header, fault)
}
