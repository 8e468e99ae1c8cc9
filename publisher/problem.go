package publisher

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strconv"

	"github.com/harelane/harelane/pkg/rabbit"
)

// A problem is an error answer, as RFC 9457 describes it.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	// Detail names the cause and the fix.
	Detail      string `json:"detail"`
	ID          string `json:"id,omitempty"`
	MaybeStored *bool  `json:"maybe_stored,omitempty"`
	Accepted    *int   `json:"accepted,omitempty"`

	failed iter.Seq[failedItem] // may be long, so it is written as it is made
	closes bool
}

func newProblem(status int, format string, args ...any) *problem {
	return &problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// closing makes the answer end the connection, so that nobody waits for the rest of the body.
func (p *problem) closing() *problem {
	p.closes = true
	return p
}

func (p *problem) write(w http.ResponseWriter) {
	header := w.Header()
	header.Set("Content-Type", "application/problem+json")
	switch p.Status {
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		header.Set("Retry-After", "1")
	case http.StatusUnauthorized:
		header["Www-Authenticate"] = []string{`Bearer realm="harelane"`, `Basic realm="harelane"`}
	}
	if p.closes {
		header.Set("Connection", "close")
	}

	encoded, _ := json.Marshal(p)
	if p.failed == nil {
		// With its length the answer is complete once flushed, even if the handler goes on.
		header.Set("Content-Length", strconv.Itoa(len(encoded)+len("\n")))
		w.WriteHeader(p.Status)
		_, _ = w.Write(append(encoded, '\n'))
		return
	}
	w.WriteHeader(p.Status)
	_, _ = w.Write(encoded[:len(encoded)-len("}")])
	separator := `,"failed":[`
	for item := range p.failed {
		encoded, _ = json.Marshal(item)
		if _, err := fmt.Fprintf(w, "%s%s", separator, encoded); err != nil {
			return
		}
		separator = ","
	}
	_, _ = io.WriteString(w, "]}\n")
}

func busy() *problem {
	return newProblem(http.StatusTooManyRequests,
		"The publisher has no room for this request now. The message was not stored; send it again shortly.").closing()
}

// statusOf is the one place where a failure to publish becomes an HTTP status.
func statusOf(err error) int {
	switch {
	case errors.Is(err, rabbit.ErrUnroutable), errors.Is(err, rabbit.ErrNoExchange):
		return http.StatusNotFound
	case errors.Is(err, rabbit.ErrQueueFull):
		return http.StatusTooManyRequests
	case errors.Is(err, rabbit.ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, rabbit.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, rabbit.ErrInvalid):
		return http.StatusBadRequest
	}
	return http.StatusServiceUnavailable
}

func maybeStored(err error) bool {
	failure, ok := errors.AsType[*rabbit.PublishError](err)
	return ok && failure.MaybeStored
}

// publishProblem explains why p was not confirmed.
func publishProblem(err error, p *rabbit.Publishing) *problem {
	var detail string
	status := statusOf(err)
	switch {
	case errors.Is(err, rabbit.ErrNoExchange):
		detail = fmt.Sprintf("The exchange %q does not exist. Check the name, or declare it on the broker.", p.Exchange)
	case errors.Is(err, rabbit.ErrUnroutable) && p.Exchange != "":
		detail = fmt.Sprintf("The exchange %q routes the key %q to no queue. Check the key, or bind a queue.", p.Exchange, p.RoutingKey)
	case errors.Is(err, rabbit.ErrUnroutable):
		detail = fmt.Sprintf("The queue %q does not exist. Check the name, add it to QUEUE, or declare it on the broker.", p.RoutingKey)
	case errors.Is(err, rabbit.ErrQueueFull):
		detail = "The queue refused the message, as a full one does. Send it again later, add consumers, or raise the queue's limit."
	case errors.Is(err, rabbit.ErrForbidden):
		detail = fmt.Sprintf("Not published: %v. Grant the publisher's broker user the permission.", err)
	case errors.Is(err, rabbit.ErrTooLarge):
		detail = fmt.Sprintf("Not published: %v. Send less, or raise the broker's limit to match MAX_BODY.", err)
	case errors.Is(err, rabbit.ErrInvalid):
		detail = fmt.Sprintf("Not published: %v. Correct the request.", err)
	default:
		detail = fmt.Sprintf("Not confirmed: %v.", err)
	}
	failure := newProblem(status, "%s", detail)
	switch doubtful := maybeStored(err); {
	case doubtful:
		failure.Detail += " The message may have been stored, so sending it again may deliver it twice; an Idempotency-Key gives both one id."
		failure.ID, failure.MaybeStored = p.ID, &doubtful
	case status == http.StatusServiceUnavailable:
		failure.Detail += " The message was not stored; send it again."
		failure.MaybeStored = &doubtful
	}
	return failure
}
