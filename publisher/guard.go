package publisher

import (
	"crypto/sha256"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/harelane/harelane/pkg/service"
)

// A guard decides who may publish.
type guard struct {
	// Looking up a hash tells nothing of a key by its timing.
	keys        map[[sha256.Size]byte]bool
	crossOrigin http.CrossOriginProtection
}

func newGuard(keys []service.Secret) *guard {
	g := &guard{keys: map[[sha256.Size]byte]bool{}}
	for _, key := range keys {
		g.keys[sha256.Sum256([]byte(key.Reveal()))] = true
	}
	return g
}

func (g *guard) hasKeys() bool { return len(g.keys) > 0 }

func (g *guard) check(r *http.Request) *problem {
	if origin := r.Header["Origin"]; origin != nil || r.Header["Sec-Fetch-Site"] != nil {
		if g.crossOrigin.Check(r) != nil {
			return newProblem(http.StatusForbidden, "A web page of another origin may not publish. Send the request from a server.")
		}
		if !g.hasKeys() && origin != nil && mayBeRebound(origin[0]) {
			return newProblem(http.StatusForbidden, "Without API_KEYS, a web page may publish only from localhost, an IP address or HTTPS. Set API_KEYS.")
		}
	}
	if g.hasKeys() && !g.keys[sha256.Sum256([]byte(presentedKey(r)))] {
		return newProblem(http.StatusUnauthorized, "The API key is missing or wrong. "+
			"Send one of API_KEYS as \"Authorization: Bearer KEY\", or as the password of Basic authentication.")
	}
	return nil
}

// mayBeRebound reports whether a page could have become same-origin by pointing its own DNS name here.
func mayBeRebound(origin string) bool {
	page, err := url.Parse(origin)
	if err != nil {
		return true
	}
	host := page.Hostname()
	return page.Scheme != "https" && host != "localhost" && !strings.HasSuffix(host, ".localhost") && net.ParseIP(host) == nil
}

func presentedKey(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	_, password, _ := r.BasicAuth()
	return password
}
