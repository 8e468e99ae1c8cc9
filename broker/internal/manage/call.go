package manage

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-chi/chi/v5"
	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
)

const (
	// maxBody limits a request that is neither a message nor a definitions file.
	maxBody = 2 << 20
	// turnPatience is how long a larger one waits for those before it.
	turnPatience = 30 * time.Second
)

// call is one authenticated request.
type call struct {
	*Server
	w     http.ResponseWriter
	r     *http.Request
	query url.Values
	user  access.User
	vhost *vhost.VHost // nil unless the route has {vhost}
}

// A handler returns a value to send as JSON with 200, a change, a reply, or nil
// if it has answered by itself.
type handler func(*call) (any, error)

// change is the answer to a write: it is logged, and sent once it is on disk.
type change int

const (
	created change = http.StatusCreated
	changed change = http.StatusNoContent
)

func createdOrChanged(isNew bool) change {
	if isNew {
		return created
	}
	return changed
}

// reply is a JSON answer with a status other than 200.
type reply struct {
	status int
	body   any
}

func (s *Server) serve(rt route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		c := &call{Server: s, w: w, r: r, query: r.URL.Query()}
		if err := c.run(rt); err != nil {
			c.fail(err)
		}
	}
}

func (c *call) run(rt route) error {
	if err := c.authorize(rt.tag); err != nil {
		return err
	}
	result, err := rt.handle(c)
	if err != nil {
		return err
	}
	switch result := result.(type) {
	case nil:
	case change:
		if err := c.node.Sync(); err != nil {
			return err
		}
		c.audit()
		c.w.WriteHeader(int(result))
	case reply:
		_ = writeJSON(c.w, result.status, result.body)
	default:
		_ = writeJSON(c.w, http.StatusOK, result)
	}
	return nil
}

// audit records who changed what. Bodies, which may hold passwords, stay out.
func (c *call) audit() {
	c.log.Info("management request", zap.String("user", c.user.Name),
		zap.String("method", c.r.Method), zap.String("path", c.r.URL.EscapedPath()))
}

// param returns an unescaped path parameter, or "" if the route has none.
func (c *call) param(name string) string {
	value, _ := url.PathUnescape(chi.URLParam(c.r, name)) // net/http has refused bad escapes
	return value
}

// number returns an integer query parameter from low to high.
func (c *call) number(name string, unset, low, high int) (int, error) {
	text := c.query.Get(name)
	if text == "" {
		return unset, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < low || n > high {
		return 0, badRequest("%s is %q; expected a whole number from %d to %d", name, text, low, high)
	}
	return n, nil
}

// flag reports whether a query parameter is true. Anything but a clear yes or
// no is refused, since some flags guard a deletion.
func (c *call) flag(name string) (bool, error) {
	text := c.query.Get(name)
	if text == "" {
		return false, nil
	}
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, badRequest("%s is %q; expected true or false", name, text)
	}
	return on, nil
}

func (c *call) decode(into any) error {
	return c.decodeUpTo(maxBody, into)
}

func (c *call) decodeUpTo(limit int64, into any) error {
	return readJSON(http.MaxBytesReader(c.w, c.r.Body, limit), into)
}

// takeTurn lets in one large body at a time, since decoding it takes several
// times its size. A body of unknown length counts as large.
func (c *call) takeTurn() (done func(), err error) {
	if size := c.r.ContentLength; size >= 0 && size <= maxBody {
		return func() {}, nil
	}
	return c.await(c.largeBody)
}

// await puts a token into turns, waiting for room.
func (c *call) await(turns chan struct{}) (done func(), err error) {
	select {
	case turns <- struct{}{}:
		return func() { <-turns }, nil
	case <-c.r.Context().Done():
		return nil, c.r.Context().Err()
	case <-time.After(turnPatience):
		return nil, &failure{http.StatusServiceUnavailable, "busy", "other large requests are under way, and this one changed nothing; send it again"}
	}
}

// failure is an error in the form that RabbitMQ's clients read.
type failure struct {
	status int
	Code   string `json:"error"`
	Reason string `json:"reason"`
}

func (f *failure) Error() string { return f.Reason }

var errNotFound = &failure{http.StatusNotFound, "Object Not Found", "Not Found"}

func badRequest(format string, args ...any) error {
	return &failure{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

// refused turns a permission check's result into an answer.
func refused(err error) error {
	if err == nil {
		return nil
	}
	return &failure{http.StatusForbidden, "not_authorised", err.Error()}
}

// fail is the one place where errors become HTTP.
func (c *call) fail(err error) {
	f := asFailure(err)
	status := f.status
	switch {
	case status == http.StatusInternalServerError && c.r.Context().Err() == nil:
		c.log.Error("management request failed", zap.String("path", c.r.URL.EscapedPath()), zap.Error(err))
	case status == http.StatusServiceUnavailable:
		c.w.Header().Set("Retry-After", "5")
	case c.fromDashboard():
		// It tells 401 from 403, and wants no password pop-up.
	case status == http.StatusUnauthorized:
		c.w.Header().Set("WWW-Authenticate", `Basic realm="Harelane"`)
	case status == http.StatusForbidden && c.user.Name != "":
		status = http.StatusUnauthorized // as RabbitMQ answers
	}
	_ = writeJSON(c.w, status, f)
}

func asFailure(err error) *failure {
	if big, ok := errors.AsType[*http.MaxBytesError](err); ok {
		reason := "this route takes a body of at most " + humanize.IBytes(uint64(big.Limit))
		return &failure{http.StatusRequestEntityTooLarge, "payload_too_large", reason}
	}
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if _, ok := errors.AsType[access.InvalidError](err); ok {
		return &failure{http.StatusBadRequest, "bad_request", err.Error()}
	}
	e, ok := errors.AsType[*vhost.Error](err)
	switch {
	case !ok || e.Kind == vhost.Internal:
		return &failure{http.StatusInternalServerError, "internal_server_error", err.Error()}
	case e.Kind == vhost.NotFound:
		return &failure{http.StatusNotFound, "not_found", e.Text}
	case e.Kind == vhost.AccessRefused:
		return &failure{http.StatusForbidden, "not_authorised", e.Text}
	default:
		return &failure{http.StatusBadRequest, "bad_request", e.Text}
	}
}
