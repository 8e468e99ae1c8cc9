package access

import (
	"errors"
	"net/netip"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func expectLogin(t *testing.T, r *Registry, name, password string, from Origin, want error) {
	t.Helper()
	if _, err := r.Login(name, password, from); !errors.Is(err, want) {
		t.Fatalf("%s with %q from %v: got %v, want %v", name, password, from, err, want)
	}
}

func TestGuessingSlowsDownOnlyItsOrigin(t *testing.T) {
	// An unknown name is treated alike, so the limit does not tell which names exist.
	for _, name := range []string{"root", "nobody"} {
		synctest.Test(t, func(t *testing.T) {
			r := must(Open(Config{Store: newStore(), AdminUser: "root", AdminPassword: "right"}))
			for n := range maxGuesses {
				expectLogin(t, r, "root", "right", remote, nil) // and this earns no more guesses
				expectLogin(t, r, name, strconv.Itoa(n), remote, ErrCredentials)
			}
			expectLogin(t, r, name, "another", remote, ErrTooManyGuesses)
			expectLogin(t, r, "root", "right", remote, ErrTooManyGuesses)
			expectLogin(t, r, "root", "right", Origin{remote.Protocol, remote.Addr.Next()}, nil)
			expectLogin(t, r, "root", "right", Origin{"http", remote.Addr}, nil)

			time.Sleep(GuessInterval)
			expectLogin(t, r, "root", "right", remote, nil)
			expectLogin(t, r, name, "another", remote, ErrCredentials)
			expectLogin(t, r, name, "one more", remote, ErrTooManyGuesses)
		})
	}
}

func TestStalePasswordsShutNobodyOut(t *testing.T) {
	r := must(Open(Config{Store: newStore(), AdminUser: "root", AdminPassword: "right"}))
	for n := range 100 * maxGuesses {
		expectLogin(t, r, "app"+strconv.Itoa(n%rememberedGuesses), "pw", remote, ErrCredentials)
	}
	expectLogin(t, r, "root", "right", remote, nil)
	update(t, r, addUser("app0", Everything))
	expectLogin(t, r, "app0", "pw", remote, nil)
}

func TestManyGuessersTakeBoundedMemory(t *testing.T) {
	r := must(Open(Config{Store: newStore()}))
	from := Origin{"amqp", netip.MustParseAddr("2001:db8::")}
	for range maxOrigins + 100 {
		from.Addr = from.Addr.Next()
		expectLogin(t, r, Guest, "wrong", from, ErrCredentials)
	}
	if n := len(r.guesses.byOrigin); n > maxOrigins {
		t.Errorf("%d origins are remembered", n)
	}
	expectLogin(t, r, Guest, Guest, loopback, nil)
}
