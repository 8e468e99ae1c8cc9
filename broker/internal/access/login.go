package access

import (
	"errors"
	"fmt"
	"hash/maphash"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// An origin may make maxGuesses wrong guesses at once, and then one per GuessInterval.
	maxGuesses = 100
	// GuessInterval is the longest that ErrTooManyGuesses lasts once the guessing stops.
	GuessInterval = time.Second

	// rememberedGuesses is how many different wrong logins one origin may repeat for free.
	rememberedGuesses = 32
	// maxOrigins bounds the memory, at a few megabytes.
	maxOrigins = 10_000
)

// Reasons for which Login refuses.
var (
	ErrCredentials = errors.New("wrong user name or password")
	ErrRemoteGuest = errors.New("user 'guest' can only connect via localhost; " +
		"set RABBIT_USER and RABBIT_PASSWORD, or TRUSTED_NETWORK=true on a private network")
	ErrTooManyGuesses = fmt.Errorf("too many wrong passwords came from this address; try again in %v", GuessInterval)
)

// Origin is where a login comes from.
type Origin struct {
	// Protocol keeps guesses that arrive through an HTTP proxy from shutting out
	// the AMQP clients on the proxy's machine.
	Protocol string
	Addr     netip.Addr
}

// Login checks a password. An origin that has guessed too much is refused even
// the right one, or it could go on guessing.
func (r *Registry) Login(name, password string, from Origin) (User, error) {
	u, known := r.User(name)
	right := false
	if known && u.Hash != "" {
		right = u.matches(password)
	} else {
		decoy.matches(password)
	}
	if err := r.guesses.judge(from, name, password, right); err != nil {
		return User{}, err
	}
	if err := r.Admits(name, from.Addr); err != nil {
		return User{}, err
	}
	return u, nil
}

// Admits refuses a user who may not connect from an address.
func (r *Registry) Admits(name string, from netip.Addr) error {
	if name == Guest && !r.trusted && !from.IsLoopback() {
		return ErrRemoteGuest
	}
	return nil
}

// guesses limits how fast each origin can try passwords. A repeated wrong login
// teaches a guesser nothing and is not counted, so clients with a stale password
// do not shut out the others behind their gateway.
type guesses struct {
	seed maphash.Seed

	mu       sync.Mutex
	byOrigin map[Origin]*guesser
}

type guesser struct {
	allowance *rate.Limiter
	recent    []uint64 // fingerprints of wrong logins, oldest first
}

func newGuesses() *guesses {
	return &guesses{seed: maphash.MakeSeed(), byOrigin: map[Origin]*guesser{}}
}

// judge returns the answer to a login whose password has been checked.
func (g *guesses) judge(from Origin, name, password string, right bool) error {
	fingerprint := maphash.Comparable(g.seed, [2]string{name, password})
	g.mu.Lock()
	defer g.mu.Unlock()
	who := g.byOrigin[from]
	switch {
	case who != nil && who.allowance.Tokens() < 1:
		return ErrTooManyGuesses
	case right:
		return nil
	case who == nil:
		who = g.add(from)
	}
	who.charge(fingerprint)
	return ErrCredentials
}

// add forgets an arbitrary origin if it must, which can only let somebody in.
func (g *guesses) add(from Origin) *guesser {
	for other := range g.byOrigin {
		if len(g.byOrigin) < maxOrigins {
			break
		}
		delete(g.byOrigin, other)
	}
	who := &guesser{allowance: rate.NewLimiter(rate.Every(GuessInterval), maxGuesses)}
	g.byOrigin[from] = who
	return who
}

func (g *guesser) charge(fingerprint uint64) {
	if slices.Contains(g.recent, fingerprint) {
		return
	}
	g.allowance.Allow()
	if len(g.recent) == rememberedGuesses {
		g.recent = slices.Delete(g.recent, 0, 1)
	}
	g.recent = append(g.recent, fingerprint)
}
