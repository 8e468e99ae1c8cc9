package access

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/harelane/harelane/broker/internal/pattern"
	"github.com/harelane/harelane/broker/internal/wire"
)

// Operation is one of the three kinds of access to a resource.
type Operation uint8

// The operations.
const (
	Configure Operation = iota
	Write
	Read
)

func (o Operation) String() string {
	return [...]string{"configure", "write", "read"}[o]
}

// Grant is what one user may do in one vhost. It follows later changes to the
// registry, so a connection keeps one for life. It is safe for concurrent use.
// Every error that it returns is a refusal, worded as RabbitMQ words it.
type Grant struct {
	registry    *Registry
	user, vhost string
	cached      atomic.Pointer[cachedRules]
}

type cachedRules struct {
	of    *snapshot
	rules *rules
}

// Grant admits a user to a vhost, or refuses one who has no permission there.
func (r *Registry) Grant(user, vhost string) (*Grant, error) {
	g := &Grant{registry: r, user: user, vhost: vhost}
	if g.rules() == nil {
		return nil, fmt.Errorf("access to vhost '%s' refused for user '%s'", vhost, user)
	}
	return g, nil
}

// Queue checks an operation on a queue.
func (g *Grant) Queue(op Operation, name string) error {
	return g.check(op, "queue", name)
}

// Exchange checks an operation on an exchange. The default exchange is checked
// as "amq.default".
func (g *Grant) Exchange(op Operation, name string) error {
	if name == "" {
		name = "amq.default"
	}
	return g.check(op, "exchange", name)
}

// DeclareQueue checks a declaration. A dead-letter exchange reads the queue and is written to.
func (g *Grant) DeclareQueue(name string, args wire.Table) error {
	if target, ok := args["x-dead-letter-exchange"].(string); ok {
		return cmp.Or(g.Queue(Configure, name), g.Queue(Read, name), g.Exchange(Write, target))
	}
	return g.Queue(Configure, name)
}

// DeclareExchange checks a declaration. An alternate exchange reads this one and is written to.
func (g *Grant) DeclareExchange(name string, args wire.Table) error {
	if target, ok := args["alternate-exchange"].(string); ok {
		return cmp.Or(g.Exchange(Configure, name), g.Exchange(Read, name), g.Exchange(Write, target))
	}
	return g.Exchange(Configure, name)
}

// Topic checks routing keys that are published (Write) or bound (Read) on a
// topic exchange, in addition to Exchange. An exchange for which the user has
// no topic permission takes any key.
func (g *Grant) Topic(op Operation, exchange string, keys ...string) error {
	r := g.rules()
	for _, key := range keys {
		if r == nil || !r.allowsTopic(op, exchange, key) {
			return fmt.Errorf("%s access to topic '%s' in exchange '%s' in vhost '%s' refused for user '%s'",
				op, key, exchange, g.vhost, g.user)
		}
	}
	return nil
}

// LimitsTopics reports whether Topic could refuse a key on an exchange.
func (g *Grant) LimitsTopics(exchange string) bool {
	r := g.rules()
	if r == nil {
		return true
	}
	_, limited := r.topics[exchange]
	return limited
}

func (g *Grant) check(op Operation, kind, name string) error {
	if r := g.rules(); r != nil && r.resources[op].allows(name) {
		return nil
	}
	return fmt.Errorf("%s access to %s '%s' in vhost '%s' refused for user '%s'", op, kind, name, g.vhost, g.user)
}

// rules costs two atomic loads while the registry is unchanged.
func (g *Grant) rules() *rules {
	now := g.registry.current.Load()
	if c := g.cached.Load(); c != nil && c.of == now {
		return c.rules
	}
	c := &cachedRules{of: now}
	if a := now.accounts[g.user]; a != nil {
		c.rules = a.rules[g.vhost]
	}
	g.cached.Store(c)
	return c.rules
}

// rules are one user's compiled permissions in one vhost, indexed by Operation.
type rules struct {
	resources [3]*rule
	topics    map[string][3]*rule
}

func (r *rules) allowsTopic(op Operation, exchange, key string) bool {
	topic, limited := r.topics[exchange]
	return !limited || topic[op].allows(key)
}

func compileRules(u User, vhost string) (*rules, error) {
	p := u.Permissions[vhost]
	resources, err := compileEach(p.Configure, p.Write, p.Read)
	if err != nil {
		return nil, err
	}
	r := &rules{resources: resources, topics: map[string][3]*rule{}}
	for exchange, t := range u.TopicPermissions[vhost] {
		if r.topics[exchange], err = t.compile(u.Name, vhost); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (t TopicPermission) compile(user, vhost string) ([3]*rule, error) {
	expand := strings.NewReplacer("{username}", regexp.QuoteMeta(user), "{vhost}", regexp.QuoteMeta(vhost))
	return compileEach("", expand.Replace(t.Write), expand.Replace(t.Read))
}

func compileEach(configure, write, read string) (compiled [3]*rule, err error) {
	for op, expr := range [...]string{Configure: configure, Write: write, Read: read} {
		if compiled[op], err = compileRule(expr); err != nil {
			return compiled, fmt.Errorf("%s %w", Operation(op), err)
		}
	}
	return compiled, nil
}

var lineEnds = strings.NewReplacer("\r", "", "\n", "")

// maxVerdicts bounds a rule's memory when names never repeat.
const maxVerdicts = 1024

// rule is one pattern, with its recent verdicts: a publisher asks about the
// same few names millions of times.
type rule struct {
	pattern *pattern.Pattern // nil allows every name

	mu       sync.RWMutex
	verdicts map[string]bool
}

func compileRule(expr string) (*rule, error) {
	switch expr {
	case ".*", "^.*":
		return &rule{}, nil
	case "":
		expr = "^$"
	}
	p, err := pattern.Compile(expr)
	if err != nil {
		return nil, err
	}
	return &rule{pattern: p, verdicts: map[string]bool{}}, nil
}

func (r *rule) allows(name string) bool {
	if r.pattern == nil {
		return true
	}
	r.mu.RLock()
	allowed, known := r.verdicts[name]
	r.mu.RUnlock()
	if known {
		return allowed
	}

	name = strings.Clone(name) // the caller's may be a view of a read buffer
	// The broker drops line ends from a name, which must not make it another one.
	allowed = r.pattern.MatchString(name) && r.pattern.MatchString(lineEnds.Replace(name))
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.verdicts) >= maxVerdicts {
		clear(r.verdicts)
	}
	r.verdicts[name] = allowed
	return allowed
}
