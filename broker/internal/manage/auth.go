package manage

import (
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"
	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
)

// privateSuffixes end host names that nobody can register in the public DNS.
var privateSuffixes = []string{".localhost", ".local", ".localdomain", ".internal", ".svc", ".home.arpa"}

func notLoggedIn(reason string) error {
	return &failure{http.StatusUnauthorized, "not_authorized", reason}
}

// authorize identifies the caller, and checks the route's tag and vhost.
func (c *call) authorize(tag string) error {
	if err := c.origins.Check(c.r); err != nil {
		return refused(errors.New("a page from another origin may not change anything here; " +
			"behind a proxy, pass the Host header on unchanged"))
	}
	if tag == anyone {
		return nil
	}
	if err := c.authenticate(); err != nil {
		return err
	}
	if err := needTag(c.user, tag); err != nil {
		return err
	}

	if err := c.checkParams(); err != nil {
		return err
	}
	name := c.param("vhost")
	if name == "" {
		return nil
	}
	if !c.sees(name) {
		return refused(fmt.Errorf("access to vhost '%s' refused for user '%s'", name, c.user.Name))
	}
	var ok bool
	if c.vhost, ok = c.node.VHost(name); !ok {
		return errNotFound
	}
	return nil
}

// checkParams refuses the names that would act on more than was checked. Handlers
// take an empty one to mean all, and the vhost drops line breaks from a queue's
// or an exchange's.
func (c *call) checkParams() error {
	for _, key := range chi.RouteContext(c.r.Context()).URLParams.Keys {
		switch value := c.param(key); {
		case value == "" && key != "exchange":
			return errNotFound
		case value != "" && (key == "queue" || key == "exchange" || key == "destination"):
			if err := checkName(key, value); err != nil {
				return err
			}
		}
	}
	return nil
}

func needTag(u access.User, tag string) error {
	if u.Is(tag) {
		return nil
	}
	return refused(fmt.Errorf("user '%s' needs the %s tag for this", u.Name, tag))
}

func (c *call) authenticate() (err error) {
	if u, ok := c.sessionUser(); ok {
		c.user = u
		return nil
	}
	name, password, ok := c.r.BasicAuth()
	if !ok {
		return notLoggedIn("log in with HTTP Basic authentication")
	}
	c.user, err = c.checkPassword(name, password)
	return err
}

func (c *call) checkPassword(name, password string) (access.User, error) {
	u, err := c.access.Login(name, password, access.Origin{Protocol: "http", Addr: c.remoteIP()})
	// A hostile page can point its own domain at this broker (DNS rebinding). The
	// browser then sees one origin, and the page knows guest's password.
	if err == nil && name == access.Guest && password == access.Guest && isPublicName(c.r.Host) {
		err = errors.New("guest's default password is not accepted under a public host name; " +
			"use localhost or an IP address, or set RABBIT_USER and RABBIT_PASSWORD")
	}
	if err == nil {
		return u, nil
	}
	if errors.Is(err, access.ErrTooManyGuesses) { // not logged, so that guessing cannot fill the log
		c.w.Header().Set("Retry-After", fmt.Sprint(access.GuessInterval.Seconds()))
		return access.User{}, &failure{http.StatusTooManyRequests, "too_many_requests", err.Error()}
	}
	if _, known := c.access.User(name); !known {
		name = "" // it may be a password typed into the wrong field
	}
	c.log.Warn("management login refused", zap.String("user", name), zap.String("from", c.r.RemoteAddr), zap.Error(err))
	return access.User{}, notLoggedIn(err.Error())
}

func (c *call) remoteIP() netip.Addr {
	addr, _ := netip.ParseAddrPort(c.r.RemoteAddr) // the zero address is not loopback
	return addr.Addr()
}

func isPublicName(hostPort string) bool {
	host := strings.ToLower((&url.URL{Host: hostPort}).Hostname())
	host = strings.TrimSuffix(host, ".")
	if _, err := netip.ParseAddr(host); err == nil || !strings.Contains(host, ".") {
		return false
	}
	for _, suffix := range privateSuffixes {
		if strings.HasSuffix(host, suffix) {
			return false
		}
	}
	return true
}

// sees reports whether the caller may look at a vhost's names and figures.
func (c *call) sees(vhost string) bool {
	_, member := c.user.Permissions[vhost]
	return member || c.user.Is(monitor)
}

// vhosts returns the route's vhost, or else all that the caller sees.
func (c *call) vhosts() []*vhost.VHost {
	if c.vhost != nil {
		return []*vhost.VHost{c.vhost}
	}
	var visible []*vhost.VHost
	for _, v := range c.node.VHosts() {
		if c.sees(v.Name()) {
			visible = append(visible, v)
		}
	}
	return visible
}

// permit runs a check against the caller's permissions in the route's vhost:
// the same that an AMQP connection of that user has.
func (c *call) permit(check func(*access.Grant) error) error {
	grant, err := c.access.Grant(c.user.Name, c.vhost.Name())
	if err != nil {
		return refused(err)
	}
	return refused(check(grant))
}

// permitQueue also keeps all but administrators out of an exclusive queue, as AMQP does.
func (c *call) permitQueue(op access.Operation, name string) error {
	if err := c.permit(func(g *access.Grant) error { return g.Queue(op, name) }); err != nil {
		return err
	}
	if q, _ := c.vhost.Queue(name); q.Exclusive && !c.user.Is(admin) {
		return badRequest("queue '%s' is exclusive to the connection that declared it", name)
	}
	return nil
}

func (c *call) permitExchange(op access.Operation, name string) error {
	return c.permit(func(g *access.Grant) error { return g.Exchange(op, name) })
}

// permitRouting checks an operation on an exchange, and on a topic exchange
// the routing keys too.
func (c *call) permitRouting(op access.Operation, exchange string, keys ...string) error {
	if err := c.permitExchange(op, exchange); err != nil {
		return err
	}
	if x, ok := c.vhost.Exchange(exchange); !ok || x.Kind != "topic" {
		return nil
	}
	return c.permit(func(g *access.Grant) error { return g.Topic(op, exchange, keys...) })
}

// updateAccess changes users or permissions, and ends the connections that
// could not be made now: those of a user who is gone or shut out, and those
// that consume from a queue which their user may no longer read.
func (s *Server) updateAccess(change func(*access.Edit) error) error {
	if err := s.access.Update(change); err != nil {
		return err
	}
	grants := map[string]*access.Grant{} // by connection; nil if it must end
	for _, client := range s.node.Clients() {
		grants[client.Name], _ = s.access.Grant(client.User, client.VHost)
	}
	for _, consumer := range s.node.Consumers() {
		if g := grants[consumer.Client]; g != nil && g.Queue(access.Read, consumer.Queue) != nil {
			grants[consumer.Client] = nil
		}
	}
	s.node.Disconnect(func(p vhost.Peer) bool {
		g, listed := grants[p.Name]
		return listed && g == nil
	}, "the user was deleted, or its permission was withdrawn")
	return nil
}
