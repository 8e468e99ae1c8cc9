// Package ledger sends numbered jobs to a publisher and accounts for what becomes of each.
package ledger

import (
	"encoding/json"
	"fmt"
	"hash/maphash"
	"sync"
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed/wait"
)

// Totals is the state of a ledger. The last four counts are faults.
type Totals struct {
	Sent       int
	Accepted   int // answered with 202
	Handled    int // of the accepted
	Dead       int // of the accepted, dead-lettered and never handled
	Spurned    int // of the dead, those that their handler would have taken
	Duplicates int // ends of a job beyond its first

	Missing int // accepted, and neither handled nor dead
	Altered int // never sent, or changed on the way
	WrongID int // seen under two ids
	Early   int // handled before their delay was over
}

// Ledger records jobs. Its zero value is ready, and safe for concurrent use.
type Ledger struct {
	mu      sync.Mutex
	entries []entry
	totals  Totals // only the counts that entries cannot give
}

type entry struct {
	kind                    Kind
	due                     time.Time
	id                      uint64 // a hash, to keep millions of entries small
	accepted, handled, dead bool
}

// stallLimit outlasts the three minutes after which RabbitMQ retries an unconfirmed dead letter.
const stallLimit = 4 * time.Minute

var idSeed = maphash.MakeSeed()

// Issue numbers a job that is about to be sent.
func (l *Ledger) Issue(kind Kind) Job {
	l.mu.Lock()
	defer l.mu.Unlock()
	job := Job{Number: len(l.entries), Kind: kind}
	l.entries = append(l.entries, entry{kind: kind, due: time.Now().Add(job.Delay())})
	return job
}

// Accept records the publisher's 202.
func (l *Ledger) Accept(job Job, id string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.identify(job, id).accepted = true
}

// Handled records a handler's success.
func (l *Ledger) Handled(id, body string) {
	l.end(id, body, func(e *entry) { e.handled = true })
}

// Dead records a dead letter.
func (l *Ledger) Dead(id, body string) {
	l.end(id, body, func(e *entry) { e.dead = true })
}

// Printed records a JSON line of the log handler. It ignores any other line, such as one cut short by a kill.
func (l *Ledger) Printed(line string) {
	var printed struct {
		ID   string
		Body *string
	}
	if json.Unmarshal([]byte(line), &printed) == nil && printed.Body != nil {
		l.Handled(printed.ID, *printed.Body)
	}
}

func (l *Ledger) end(id, body string, mark func(*entry)) {
	job, intact := Parse(body)
	l.mu.Lock()
	defer l.mu.Unlock()
	if !intact || job.Number >= len(l.entries) || l.entries[job.Number].kind != job.Kind {
		l.totals.Altered++
		return
	}
	e := l.identify(job, id)
	if e.handled || e.dead {
		l.totals.Duplicates++
	}
	if time.Now().Before(e.due) {
		l.totals.Early++
	}
	mark(e)
}

func (l *Ledger) identify(job Job, id string) *entry {
	e, hash := &l.entries[job.Number], maphash.String(idSeed, id)
	if e.id != 0 && e.id != hash {
		l.totals.WrongID++
	}
	e.id = hash
	return e
}

// Totals counts the entries.
func (l *Ledger) Totals() Totals {
	l.mu.Lock()
	defer l.mu.Unlock()
	totals := l.totals
	totals.Sent = len(l.entries)
	for _, e := range l.entries {
		if !e.accepted {
			continue
		}
		totals.Accepted++
		switch {
		case e.handled:
			totals.Handled++
		case !e.dead:
			totals.Missing++
		case Job{Kind: e.kind}.MustDie():
			totals.Dead++
		default:
			totals.Dead++
			totals.Spurned++
		}
	}
	return totals
}

// Settle waits for every accepted job to end, for as long as some do, and then calls Check.
func (l *Ledger) Settle(t testing.TB) Totals {
	t.Helper()
	for missing := l.Totals().Missing; missing > 0; missing = l.Totals().Missing {
		if !wait.Poll(stallLimit, func() bool { return l.Totals().Missing < missing }) {
			break
		}
	}
	return l.Check(t)
}

// Check logs the totals, and fails the test on any fault.
func (l *Ledger) Check(t testing.TB) Totals {
	t.Helper()
	totals := l.Totals()
	t.Logf("ledger: %+v", totals)
	if err := totals.fault(); err != nil {
		t.Error(err)
	}
	return totals
}

func (t Totals) fault() error {
	if t.Accepted > 0 && t.Missing+t.Altered+t.WrongID+t.Early == 0 {
		return nil
	}
	return fmt.Errorf("of %d accepted jobs: %d lost, %d unknown or altered, %d under a wrong id, %d early",
		t.Accepted, t.Missing, t.Altered, t.WrongID, t.Early)
}
