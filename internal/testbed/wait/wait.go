// Package wait lets a test wait for an event, and fails it if the event never comes.
package wait

import (
	"testing"
	"time"
)

// Patience is the default deadline. It is long because only a failing test pays for it.
const Patience = time.Minute

// Until returns once done reports true. What names the event in the failure message.
func Until(t testing.TB, what string, done func() bool) {
	t.Helper()
	Within(t, Patience, what, done)
}

// Within is Until with a deadline of the caller's choice.
func Within(t testing.TB, limit time.Duration, what string, done func() bool) {
	t.Helper()
	if !Poll(limit, done) {
		t.Fatalf("waited %v for %s", limit, what)
	}
}

// Poll reports whether done became true within limit.
func Poll(limit time.Duration, done func() bool) bool {
	deadline := time.Now().Add(limit)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// Receive returns the next value from events, or the zero value if it is closed.
func Receive[T any](t testing.TB, what string, events <-chan T) T {
	t.Helper()
	return ReceiveWithin(t, Patience, what, events)
}

// ReceiveWithin is Receive with a deadline of the caller's choice.
func ReceiveWithin[T any](t testing.TB, limit time.Duration, what string, events <-chan T) T {
	t.Helper()
	var event T
	select {
	case event = <-events:
	case <-time.After(limit):
		t.Fatalf("waited %v for %s", limit, what)
	}
	return event
}
