package manage

import (
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/harelane/harelane/broker/internal/access"
)

const (
	sessionLife = 12 * time.Hour
	// maxSessions is per user, so that nobody can push out another's.
	maxSessions = 64
	// maxLoginBody is small, since anybody may send one.
	maxLoginBody = 16 << 10
)

// sessions are the dashboard's logins. They end with the process.
type sessions struct {
	mu      sync.Mutex
	byToken map[tokenHash]session
}

// tokenHash keeps the time of a look-up independent of any real token.
type tokenHash [sha256.Size]byte

type session struct {
	user     string
	password access.Password // a new password ends the session
	expires  time.Time
}

func (s *sessions) open(u access.User) (token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byToken == nil {
		s.byToken = map[tokenHash]session{}
	}
	now := time.Now()
	var own int
	var oldest tokenHash
	for hash, other := range s.byToken {
		if now.After(other.expires) {
			delete(s.byToken, hash)
		} else if other.user == u.Name {
			if own++; own == 1 || other.expires.Before(s.byToken[oldest].expires) {
				oldest = hash
			}
		}
	}
	if own >= maxSessions {
		delete(s.byToken, oldest)
	}
	token = rand.Text()
	s.byToken[sha256.Sum256([]byte(token))] = session{user: u.Name, password: u.Password, expires: now.Add(sessionLife)}
	return token
}

func (s *sessions) find(token string) (session, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, ok := s.byToken[sha256.Sum256([]byte(token))]
	return found, ok && time.Now().Before(found.expires)
}

func (s *sessions) close(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byToken, sha256.Sum256([]byte(token)))
}

// fromDashboard reports a header that a page of another origin cannot send.
// SameSite alone would let any other port of this host use the cookie.
func (c *call) fromDashboard() bool {
	return c.r.Header.Get("X-Requested-With") == "harelane"
}

// cookieName holds the port, so that two brokers on one host keep apart.
func (c *call) cookieName() string {
	return "harelane" + (&url.URL{Host: c.r.Host}).Port()
}

func (c *call) setCookie(token string, maxAge int) {
	http.SetCookie(c.w, &http.Cookie{
		Name: c.cookieName(), Value: token, Path: "/", MaxAge: maxAge,
		HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: c.r.TLS != nil,
	})
}

func (c *call) sessionUser() (access.User, bool) {
	cookie, err := c.r.Cookie(c.cookieName())
	if err != nil || !c.fromDashboard() {
		return access.User{}, false
	}
	s, ok := c.sessions.find(cookie.Value)
	if !ok {
		return access.User{}, false
	}
	u, ok := c.access.User(s.user)
	return u, ok && u.Password == s.password && c.access.Admits(u.Name, c.remoteIP()) == nil
}

func login(c *call) (any, error) {
	var body struct{ Username, Password string }
	if err := c.decodeUpTo(maxLoginBody, &body); err != nil {
		return nil, err
	}
	u, err := c.checkPassword(body.Username, body.Password)
	if err != nil {
		return nil, err
	}
	if err := needTag(u, user); err != nil {
		return nil, notLoggedIn(err.Error())
	}
	c.user = u
	c.setCookie(c.sessions.open(u), int(sessionLife.Seconds()))
	return whoami(c)
}

func logout(c *call) (any, error) {
	if cookie, err := c.r.Cookie(c.cookieName()); err == nil {
		c.sessions.close(cookie.Value)
	}
	c.setCookie("", -1)
	c.w.WriteHeader(http.StatusNoContent)
	return nil, nil
}

func whoami(c *call) (any, error) {
	return object{"name": c.user.Name, "tags": tagList(c.user.Tags), "is_internal_user": true}, nil
}
