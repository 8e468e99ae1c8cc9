package publisher

import (
	"net/http"
	"sync"
	"time"

	"github.com/harelane/harelane/pkg/rabbit"
)

// answerTimeout is how long a client may take to read its answer.
const answerTimeout = 30 * time.Second

var requests = sync.Pool{New: func() any { return new(request) }}

// A request is one call of a route that publishes.
type request struct {
	*http.Request
	w        http.ResponseWriter
	received time.Time
	options  options
	// publishing is filled in step by step: address, properties, body, id.
	publishing     rabbit.Publishing
	idempotencyKey string
	reservation    reservation
	status         int
	// scratch holds a small body, and once that is published, the answer.
	scratch [512]byte
}

// route wraps what all publishing routes share around handle, which answers unless it returns a problem.
func (g *gateway) route(name string, handle func(*request) *problem) http.HandlerFunc {
	observe := g.metrics.route(name)
	return func(w http.ResponseWriter, r *http.Request) {
		req := requests.Get().(*request)
		req.Request, req.w, req.received, req.reservation.budget = r, w, time.Now(), g.budget
		defer req.recycle()
		failure := g.admit(req)
		if failure == nil {
			failure = handle(req)
		}
		if failure != nil {
			req.dropBody()
			req.status = failure.Status
			failure.write(w)
		}
		observe(req.status, time.Since(req.received))
		if failure != nil {
			g.discardBody(req)
		}
	}
}

func (req *request) recycle() {
	req.reservation.release()
	*req = request{}
	requests.Put(req)
}

// admit checks everything about a request that can be checked without its body.
func (g *gateway) admit(req *request) *problem {
	if failure := g.guard.check(req.Request); failure != nil {
		return failure
	}
	if g.budget.crowded() || !req.reservation.grow(requestOverhead) {
		return busy()
	}
	req.options.to = g.defaultQueue
	if failure := req.options.parse(req.URL.RawQuery); failure != nil {
		return failure
	}
	req.publishing.Timestamp = req.received
	return g.headers.apply(req)
}

// dropBody gives the body's memory back, before something that may take long.
func (req *request) dropBody() {
	req.publishing.Body = nil
	req.reservation.release()
}

// allowAnswer gives the request d from now, and then its client the time to read the answer.
func (req *request) allowAnswer(d time.Duration) {
	_ = http.NewResponseController(req.w).SetWriteDeadline(time.Now().Add(d + answerTimeout))
}
