package consumer

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/harelane/harelane/pkg/service"
)

const metaPrefix = "X-Meta-"

var (
	headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	// A comma starts the next header only before a name and a colon, so values may hold commas.
	nextHeader = regexp.MustCompile(`,\s*([A-Za-z][-\w]*\s*:(?:[^/]|$))`)
)

// ownHeaders belong to HTTP or to the consumer. A message's header of such a
// name is sent as X-Meta-NAME.
var ownHeaders = map[string]bool{
	"Authorization": true, "Proxy-Authorization": true, "Cookie": true, "Host": true, "User-Agent": true,
	"Connection": true, "Proxy-Connection": true, "Keep-Alive": true, "Upgrade": true, "Expect": true,
	"Te": true, "Trailer": true, "Transfer-Encoding": true, "Accept-Encoding": true,
	"Content-Length": true, "Content-Type": true, "Content-Encoding": true, "Idempotency-Key": true,
	"Webhook-Id": true, "Webhook-Timestamp": true, "Webhook-Signature": true,
}

func parseWebhookHeaders(setting service.Secret) (http.Header, error) {
	headers := http.Header{}
	for line := range strings.Lines(nextHeader.ReplaceAllString(setting.Reveal(), "\n$1")) {
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if !found || !headerName.MatchString(name) || strings.ContainsFunc(value, unicode.IsControl) {
			return nil, service.BadSetting("WEBHOOK_HEADERS", setting,
				`"Name: value" pairs on lines or between commas, such as "Authorization: Bearer TOKEN"`)
		}
		headers.Add(name, value)
	}
	return headers, nil
}

// headersFor returns the headers of the request for m. Later ones win.
func (w *webhook) headersFor(m *Message) http.Header {
	headers := make(http.Header, 8+len(m.Headers))
	// One array holds the values, which saves an allocation for each.
	values := make([]string, 0, 10+len(m.Headers))
	set := func(name, value string) {
		values = append(values, fieldValue(value))
		headers[name] = values[len(values)-1 : len(values) : len(values)]
	}
	setIfAny := func(name, value string) {
		if value != "" {
			set(name, value)
		}
	}
	for name, value := range m.Headers {
		if headerName.MatchString(name) {
			set(httpName(name), headerText(value))
		}
	}
	set("User-Agent", "Harelane")
	setIfAny("Content-Type", m.ContentType)
	setIfAny("Content-Encoding", m.ContentEncoding)
	setIfAny("X-Correlation-Id", m.CorrelationID)
	// With this key, which is not sent, net/http tries again on a new connection
	// when the target has just closed an idle one.
	headers["Idempotency-Key"] = nil
	maps.Copy(headers, w.fixed)
	set("Harelane-Attempt", strconv.Itoa(m.Attempt))
	set("Harelane-Queue", m.Queue)
	setIfAny("Harelane-Received-At", receivedAtText(m))

	id, timestamp := fieldValue(m.ID), strconv.FormatInt(time.Now().Unix(), 10)
	set("Webhook-Id", id)
	set("Webhook-Timestamp", timestamp)
	setIfAny("Webhook-Signature", w.sign(id, timestamp, m.Body))
	return headers
}

// sign follows Standard Webhooks, whose own library would copy the body three times.
func (w *webhook) sign(id, timestamp string, body []byte) string {
	signatures := make([]string, len(w.keys))
	for i, key := range w.keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		signatures[i] = "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
	}
	return strings.Join(signatures, " ")
}

// httpName undoes what the publisher did to a header's name. That keeps
// forwarded names with a capital, and writes X-Meta-NAME in lower case.
func httpName(name string) string {
	canonical := http.CanonicalHeaderKey(name)
	forwarded := 'A' <= name[0] && name[0] <= 'Z'
	standard := name == "traceparent" || name == "tracestate" || strings.HasPrefix(name, "ce-")
	if (forwarded || standard) && !ownHeaders[canonical] {
		return canonical
	}
	return metaPrefix + canonical
}

// fieldValue percent-encodes the control characters that a header cannot hold.
func fieldValue(value string) string {
	forbidden := func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }
	if strings.ContainsFunc(value, forbidden) {
		var escaped []byte
		for _, c := range []byte(value) {
			if forbidden(rune(c)) {
				escaped = fmt.Appendf(escaped, "%%%02X", c)
			} else {
				escaped = append(escaped, c)
			}
		}
		value = string(escaped)
	}
	return strings.Trim(value, " \t") // HTTP would, after the id was signed.
}
