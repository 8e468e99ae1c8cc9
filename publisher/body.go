package publisher

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/harelane/harelane/pkg/service"
)

const (
	// A body's buffer starts at firstBuffer and grows by growth, so that a
	// client holds memory for what it has sent, and not for what it announces.
	firstBuffer = 16 << 10
	growth      = 4

	bodyIdleTimeout = 10 * time.Second
	uploadTimeout   = 5 * time.Minute
	discardTimeout  = 5 * time.Second
)

// readBody reads source, which is the request's body or decodes it, to its end.
// Expected is the likely length, or negative if that is unknown. Memory is
// reserved before it is allocated.
func (g *gateway) readBody(req *request, source io.Reader, expected int64) ([]byte, *problem) {
	var body []byte
	extended := false
	if expected >= 0 && expected < int64(len(req.scratch)) {
		body = req.scratch[:0]
	}
	for len(body) <= g.maxBody {
		if len(body) == cap(body) {
			limit := g.maxBody
			if int64(len(body)) <= expected {
				limit = int(expected)
			}
			size := max(growth*len(body), firstBuffer)
			if size >= limit {
				size = limit + 1 // The spare byte shows whether more is coming.
			}
			if !req.reservation.grow(int64(size)) {
				return nil, busy()
			}
			body = append(make([]byte, 0, size), body...)
			req.reservation.force(-int64(len(body))) // the old buffer
		}
		if len(body) > 0 {
			req.allowRead()
			extended = true
		}
		n, err := source.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, g.readProblem(err)
		}
	}
	if len(body) > g.maxBody {
		return nil, g.tooLarge()
	}
	if extended { // Once it passed, net/http would take the client for gone.
		_ = http.NewResponseController(req.w).SetReadDeadline(time.Time{})
	}
	return body, nil
}

// checkLength refuses a body by its announced length, before any of it is read.
func (g *gateway) checkLength(length int64) *problem {
	switch {
	case length > int64(g.maxBody):
		return g.tooLarge()
	case length > firstBuffer && !g.budget.hasRoom(length):
		return busy()
	}
	return nil
}

// discardBody sends a refusal, and then lets its client finish sending. Closing
// the connection on unread bytes would reset it, and the answer would be lost.
func (g *gateway) discardBody(req *request) {
	if req.ContentLength >= 0 && req.ContentLength <= firstBuffer {
		return
	}
	control := http.NewResponseController(req.w)
	_ = control.Flush()
	_ = control.SetReadDeadline(time.Now().Add(discardTimeout))
	_, _ = io.CopyN(io.Discard, req.Body, 2*int64(g.maxBody))
}

// allowRead gives a client that is making progress more time.
func (req *request) allowRead() {
	idle := min(bodyIdleTimeout, uploadTimeout-time.Since(req.received))
	_ = http.NewResponseController(req.w).SetReadDeadline(time.Now().Add(idle))
}

func (g *gateway) readProblem(err error) *problem {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return newProblem(http.StatusRequestTimeout, "The body stalled for %s, or took over %s. Nothing was stored; send it again.",
			bodyIdleTimeout, uploadTimeout).closing()
	case errors.As(err, new(*http.MaxBytesError)):
		return g.tooLarge()
	}
	return newProblem(http.StatusBadRequest, "The body is cut short or wrongly encoded (%v). Nothing was stored; send it again.", err).closing()
}

func (g *gateway) tooLarge() *problem {
	return newProblem(http.StatusRequestEntityTooLarge, "The body is larger than %s. Send less at a time, or raise MAX_BODY.",
		service.Size(g.maxBody)).closing()
}
