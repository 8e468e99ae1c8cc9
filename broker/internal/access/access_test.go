package access

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
)

var (
	loopback = Origin{"amqp", netip.MustParseAddr("127.0.0.1")}
	remote   = Origin{"amqp", netip.MustParseAddr("192.0.2.7")}
)

type memoryStore struct {
	values map[string][]byte
	syncs  int
	fail   error
}

func newStore() *memoryStore { return &memoryStore{values: map[string][]byte{}} }

func (s *memoryStore) Settings(prefix string) map[string][]byte {
	found := map[string][]byte{}
	for key, value := range s.values {
		if strings.HasPrefix(key, prefix) {
			found[key] = value
		}
	}
	return found
}

func (s *memoryStore) PutSettings(changes map[string][]byte) error {
	if s.fail != nil {
		return s.fail
	}
	s.syncs++
	for key, value := range changes {
		if value == nil {
			delete(s.values, key)
		} else {
			s.values[key] = value
		}
	}
	return nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func update(t testing.TB, r *Registry, change func(*Edit) error) {
	t.Helper()
	if err := r.Update(change); err != nil {
		t.Fatal(err)
	}
}

func addUser(name string, p Permission) func(*Edit) error {
	return func(e *Edit) error {
		return errors.Join(e.PutUser(name, HashPassword("pw"), nil), e.SetPermission(name, "/", p))
	}
}

func TestAcceptsRabbitMQsHashes(t *testing.T) {
	// Each is the salt 908DC60A with the password test12.
	for algorithm, hash := range map[string]string{
		SHA256: "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR",
		SHA512: "kI3GChuNuIYf8lRbCCxZjgjKwsY19ns6+uFO0zcXRBGA/XGJPYD8OWMy7EB8TaOmAzjP2azv84GbINYwX2cDWb4DHnc=",
		MD5:    "kI3GChNpte2FApYFXScl+0dIluk=",
	} {
		r := must(Open(Config{Store: newStore()}))
		update(t, r, func(e *Edit) error { return e.PutUser("u", Password{hash, algorithm}, nil) })
		if _, err := r.Login("u", "test12", remote); err != nil {
			t.Errorf("%s: %v", algorithm, err)
		}
		if _, err := r.Login("u", "test13", remote); !errors.Is(err, ErrCredentials) {
			t.Errorf("%s: wrong password gave %v", algorithm, err)
		}
	}
}

func TestNobodyLogsInWithoutAPassword(t *testing.T) {
	r := must(Open(Config{Store: newStore()}))
	update(t, r, func(e *Edit) error {
		return errors.Join(e.PutUser("none", Password{Algorithm: SHA256}, nil), e.PutUser("blank", HashPassword(""), nil))
	})
	for _, name := range []string{"none", "blank", "unknown"} {
		if _, err := r.Login(name, "", loopback); !errors.Is(err, ErrCredentials) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestGuestNeedsLoopbackOrATrustedNetwork(t *testing.T) {
	for _, c := range []struct {
		from    netip.Addr
		trusted bool
		want    error
	}{
		{loopback.Addr, false, nil},
		{netip.MustParseAddr("::1"), false, nil},
		{netip.MustParseAddr("::ffff:127.0.0.1"), false, nil},
		{remote.Addr, false, ErrRemoteGuest},
		{netip.Addr{}, false, ErrRemoteGuest},
		{remote.Addr, true, nil},
	} {
		r := must(Open(Config{Store: newStore(), TrustedNetwork: c.trusted}))
		if _, err := r.Login(Guest, Guest, Origin{Addr: c.from}); !errors.Is(err, c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestANewAdministratorReplacesTheOldOne(t *testing.T) {
	store := newStore()
	r := must(Open(Config{Store: store}))
	update(t, r, addUser("app", Everything))
	update(t, r, func(e *Edit) error { return e.SetPermission(Guest, "shop", Everything) })

	must(Open(Config{Store: store, AdminUser: "ada", AdminPassword: "one"}))
	must(Open(Config{Store: store, AdminUser: "bob", AdminPassword: "two"}))
	r = must(Open(Config{Store: store, AdminUser: "bob", AdminPassword: "three"}))

	for login, want := range map[[2]string]bool{
		{Guest, Guest}: false, {"ada", "one"}: false, {"bob", "two"}: false, {"bob", "three"}: true, {"app", "pw"}: true,
	} {
		if _, err := r.Login(login[0], login[1], loopback); (err == nil) != want {
			t.Errorf("login %v: %v", login, err)
		}
	}
	if _, err := r.Grant("bob", "shop"); err != nil {
		t.Errorf("the old administrator's vhost was not handed on: %v", err)
	}
	if err := r.Update(addUser(Guest, Everything)); !errors.As(err, &InvalidError{}) {
		t.Errorf("creating guest gave %v", err)
	}
}

func TestTheAdministratorChangesOnlyByConfiguration(t *testing.T) {
	r := must(Open(Config{Store: newStore()}))
	tags := []string{Administrator, Impersonator}
	for what, change := range map[string]func(*Edit) error{
		"deletion":     func(e *Edit) error { return e.DeleteUser(Guest) },
		"new password": func(e *Edit) error { return e.PutUser(Guest, HashPassword("new"), tags) },
		"no password":  func(e *Edit) error { return e.PutUser(Guest, Password{Algorithm: SHA256}, tags) },
		"demotion":     func(e *Edit) error { return e.PutUser(Guest, HashPassword(Guest), []string{Monitoring}) },
	} {
		if err := r.Update(change); !errors.As(err, &InvalidError{}) || !strings.Contains(err.Error(), "RABBIT_PASSWORD") {
			t.Errorf("%s gave %v", what, err)
		}
	}
	update(t, r, func(e *Edit) error { return e.PutUser(Guest, HashPassword(Guest), tags) })
	if !must(r.Login(Guest, Guest, loopback)).Is(Impersonator) {
		t.Error("a further tag was not added")
	}
}

func TestAnUnchangedStartWritesNothing(t *testing.T) {
	store := newStore()
	must(Open(Config{Store: store}))
	must(Open(Config{Store: store}))
	if store.syncs != 1 {
		t.Errorf("%d syncs, want 1", store.syncs)
	}
}

func TestAGrantFollowsChanges(t *testing.T) {
	r := must(Open(Config{Store: newStore()}))
	update(t, r, addUser("app", Permission{Write: `^amq\.default$`, Read: "^jobs"}))
	g := must(r.Grant("app", "/"))
	if err := errors.Join(g.Exchange(Write, ""), g.Queue(Read, "jobs.1")); err != nil {
		t.Fatal(err)
	}
	const want = "configure access to queue 'jobs' in vhost '/' refused for user 'app'"
	if err := g.Queue(Configure, "jobs"); err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}

	update(t, r, addUser("app", Permission{Configure: "jobs"}))
	if g.Queue(Configure, "jobs") != nil || g.Queue(Read, "jobs.1") == nil {
		t.Error("the new permission is not in force")
	}
	update(t, r, func(e *Edit) error { e.ForgetVHost("/"); return nil })
	if g.Queue(Configure, "jobs") == nil || g.Topic(Write, "x", "k") == nil {
		t.Error("the grant outlived its permission")
	}
}

func TestTopicPermissionsExpandTheUserNameAsText(t *testing.T) {
	r := must(Open(Config{Store: newStore()}))
	update(t, r, addUser("a.b", Everything))
	update(t, r, func(e *Edit) error {
		return e.SetTopicPermission("a.b", "/", "events", TopicPermission{Write: "^{username}-"})
	})
	g := must(r.Grant("a.b", "/"))
	if err := errors.Join(g.Topic(Write, "events", "a.b-1"), g.Topic(Read, "other", "#")); err != nil {
		t.Error(err)
	}
	if g.Topic(Write, "events", "axb-1") == nil || g.Topic(Read, "events", "#") == nil {
		t.Error("a key outside the permission was allowed")
	}
}

func TestALineEndDoesNotDisguiseAName(t *testing.T) {
	r := must(Open(Config{Store: newStore()}))
	update(t, r, addUser("app", Permission{Read: "^(?!secret)"}))
	g := must(r.Grant("app", "/"))
	if g.Queue(Read, "public") != nil || g.Queue(Read, "sec\nret") == nil {
		t.Error("want public allowed and secret refused")
	}
}

func TestAFailedUpdateChangesNothing(t *testing.T) {
	store := newStore()
	r := must(Open(Config{Store: store}))
	if err := r.Update(addUser("bad", Permission{Read: "("})); !errors.As(err, &InvalidError{}) {
		t.Errorf("a broken pattern gave %v", err)
	}
	store.fail = errors.New("disk full")
	if err := r.Update(addUser("lost", Everything)); !errors.Is(err, store.fail) {
		t.Errorf("a failed store gave %v", err)
	}
	if users := r.Users(); len(users) != 1 {
		t.Errorf("users = %v, want only guest", users)
	}
}

func BenchmarkPublishCheck(b *testing.B) {
	for name, expr := range map[string]string{"everything": ".*", "pattern": `^(orders|billing)\..*$`} {
		b.Run(name, func(b *testing.B) {
			r := must(Open(Config{Store: newStore()}))
			update(b, r, addUser("app", Permission{Write: expr}))
			g := must(r.Grant("app", "/"))
			b.ReportAllocs()
			for b.Loop() {
				if err := g.Exchange(Write, "orders.new"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
