package publisher

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
)

const plainText = "text/plain; charset=utf-8"

var jsonContentType = []string{"application/json"}

func (g *gateway) publishBody(req *request) *problem {
	if failure := g.checkLength(req.ContentLength); failure != nil {
		return failure
	}
	if req.options.wait == 0 {
		skipWatch(req.Request)
	}
	body, failure := g.readBody(req, req.Body, req.ContentLength)
	if failure != nil {
		return failure
	}
	req.publishing.Body = body
	return g.publishOne(req)
}

func (g *gateway) publishPath(req *request) *problem {
	if n, _ := req.Body.Read(make([]byte, 1)); n > 0 {
		return newProblem(http.StatusBadRequest, "The request has a message in its path, and a body too. "+
			"Send a body to /publish, and choose its queue with ?queue=NAME.")
	}
	req.publishing.Body = []byte(strings.TrimPrefix(req.URL.Path, "/publish/"))
	if len(req.publishing.Body) > g.maxBody {
		return g.tooLarge()
	}
	if req.publishing.ContentType == "" {
		req.publishing.ContentType = plainText
	}
	return g.publishOne(req)
}

func (g *gateway) publishOne(req *request) *problem {
	p := &req.publishing
	p.ID = req.newID(p.Body)
	if req.idempotencyKey != "" {
		p.SetHeader(message.HeaderDeduplication, p.ID)
	}
	now := time.Now()
	req.options.apply(p, now)

	place, admitted := g.backlog.join(int64(len(p.Body))+requestOverhead, now)
	if !admitted {
		return newProblem(http.StatusTooManyRequests,
			"More is waiting for the broker than it can confirm in time. The message was not stored; send it again shortly.")
	}
	var call *rabbit.Call
	var err error
	if ctx := g.deadlines.at(now); req.options.wait > 0 {
		call, err = g.pool.Request(ctx, p)
	} else {
		err = g.pool.Publish(ctx, p)
	}
	if err != nil {
		g.backlog.fail(place)
		return publishProblem(err, p)
	}
	g.backlog.confirm(place, time.Now())
	g.metrics.published.Inc()
	if call != nil {
		return g.awaitReply(req, call)
	}
	req.accept("")
	return nil
}

func (req *request) newID(body []byte) string {
	if req.idempotencyKey != "" {
		return message.KeyedID(req.idempotencyKey, body)
	}
	return message.NewID()
}

// accept answers 202. More is any further members of the JSON object, each after a comma.
func (req *request) accept(more string) {
	req.status = http.StatusAccepted
	req.w.Header()["Content-Type"] = jsonContentType
	req.w.WriteHeader(req.status)
	answer := req.scratch[:0]
	for _, part := range [...]string{`{"id":"`, req.publishing.ID, `",`, req.options.to.members, more, "}\n"} {
		answer = append(answer, part...)
	}
	_, _ = req.w.Write(answer)
}

// awaitReply answers with the handler's output, if that comes in time.
func (g *gateway) awaitReply(req *request, call *rabbit.Call) *problem {
	req.dropBody()
	req.allowAnswer(req.options.wait)
	ctx, cancel := context.WithTimeout(req.Context(), req.options.wait)
	defer cancel()
	defer context.AfterFunc(g.serving, cancel)() // The message is safe, so a drain need not wait.
	reply, answered := call.Wait(ctx)
	if !answered {
		req.accept("")
		return nil
	}
	if death := reply.Death(); death.Reason != "" {
		failure := newProblem(http.StatusBadGateway, "The message became a dead letter (%s, attempts made: %d): %s. It is kept in %q.",
			death.Reason, death.Attempts, strings.TrimRight(death.Error, ".\r\n "), message.DeadQueue(death.Queue))
		failure.ID = req.publishing.ID
		return failure
	}

	if !req.reservation.grow(int64(len(reply.Body))) { // A slow client could hold it for long.
		req.accept("")
		return nil
	}
	req.allowAnswer(0)
	header := req.w.Header()
	header.Set("Harelane-Id", req.publishing.ID)
	header.Set("Content-Type", plainText)
	if reply.ContentType != "" {
		header.Set("Content-Type", reply.ContentType)
	}
	if reply.ContentEncoding != "" {
		header.Set("Content-Encoding", reply.ContentEncoding)
	}
	// The output is a user's, and must not run as a page of this origin.
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "sandbox")
	req.status = http.StatusOK
	_, _ = req.w.Write(reply.Body)
	return nil
}

// deadlines hands out contexts that end after the publish timeout, or up to 1%
// later. Requests that arrive together share one, and so share its timer.
type deadlines struct {
	timeout time.Duration
	latest  atomic.Pointer[sharedDeadline]
}

type sharedDeadline struct {
	ctx        context.Context
	cancel     context.CancelFunc // never needed: ctx ends by its timer
	shareUntil time.Time
}

func (d *deadlines) at(now time.Time) context.Context {
	if shared := d.latest.Load(); shared != nil && now.Before(shared.shareUntil) {
		return shared.ctx
	}
	shared := &sharedDeadline{shareUntil: now.Add(d.timeout / 100)}
	shared.ctx, shared.cancel = context.WithDeadline(context.Background(), shared.shareUntil.Add(d.timeout))
	d.latest.Store(shared)
	return shared.ctx
}
