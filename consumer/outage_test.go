package consumer

import (
	"errors"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

var errDown = Unavailable(errors.New("down"))

func TestOnlyDifferentMessagesInARowMakeAnOutage(t *testing.T) {
	var o outage
	now := time.Now()
	for i := range 100 {
		o.record(now, strconv.Itoa(i%(outageStreak-1)), errDown)
	}
	o.record(now, "other", errors.New("the target is there, and says no"))
	for i := range outageStreak {
		equal(t, "the wait", o.admit(now), 0)
		o.record(now, strconv.Itoa(i), errDown)
	}
	equal(t, "the wait", o.admit(now), firstPause)
}

func TestProbesSlowDownAndObeyRetryAfter(t *testing.T) {
	var o outage
	now := time.Now()
	for i := range outageStreak {
		o.record(now, strconv.Itoa(i), errDown)
	}
	probe := func(result error) time.Duration {
		wait := o.admit(now)
		now = now.Add(wait)
		equal(t, "the wait of the probe", o.admit(now), 0)
		o.record(now, "probe", result)
		return wait / time.Second
	}
	var waits []time.Duration
	for _, result := range []error{errDown, errDown, errDown, errDown, RetryAfter(errDown, 30*time.Second), RetryAfter(errDown, time.Hour), nil, nil} {
		waits = append(waits, probe(result))
	}
	equalLists(t, "seconds between probes", waits, []time.Duration{1, 2, 4, 8, 10, 30, 60, 0})
}

func TestAnOutageDoesNotSpendTheBacklogsAttempts(t *testing.T) {
	r := newRig(t)
	const backlog = 300
	r.publish(numbered(backlog)...)
	var down atomic.Bool
	down.Store(true)
	var refused journal[string]
	cfg := r.webhook(func(w http.ResponseWriter, request *http.Request) {
		if down.Load() {
			refused.add(request.Header.Get("Webhook-Id"))
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	cfg.Workers, cfg.RetryDelays = 4, Delays{soon, soon, soon, soon, soon}
	began := time.Now()
	c := r.runBuiltin(cfg)
	c.awaitMetric("paused", 1)
	refused.await(t, len(refused.all())+1)
	down.Store(false)
	probes := int(time.Since(began)/firstPause) + 2
	if calls := len(refused.all()); calls > outageStreak+cfg.Workers+probes {
		t.Errorf("the target got %d calls while it was down", calls)
	}
	c.awaitOutcome("handled", backlog)
	equal(t, "paused", c.metric("paused"), 0)
	equal(t, "dead letters", r.depth("tasks.dead"), 0)
}
