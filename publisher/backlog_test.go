package publisher

import (
	"testing"
	"time"
)

func at(d time.Duration) time.Time { return time.Time{}.Add(d) }

// simulate offers messages to a broker that confirms one every service, in order.
func simulate(b *backlog, count int, every, service time.Duration) (waits []time.Duration) {
	const size = 32 << 10
	type waiting struct {
		place
		done time.Duration
	}
	var queue []waiting
	var free time.Duration
	for now := time.Duration(0); count > 0 || len(queue) > 0; now, count = now+every, count-1 {
		for ; len(queue) > 0 && queue[0].done <= now; queue = queue[1:] {
			b.confirm(queue[0].place, at(queue[0].done))
		}
		if count <= 0 {
			continue
		}
		if p, admitted := b.join(size, at(now)); admitted {
			free = max(free, now) + service
			queue, waits = append(queue, waiting{p, free}), append(waits, free-now)
		}
	}
	return waits
}

func TestOverloadIsTurnedAwayWhileTheBrokerStaysBusy(t *testing.T) {
	b := &backlog{patience: 2 * time.Second}
	waits := simulate(b, 60_000, time.Millisecond, 10*time.Millisecond)
	if len(waits) < 6000 {
		t.Errorf("in a minute %d were admitted, where the broker takes 6,000", len(waits))
	}
	for i, wait := range waits[len(waits)/4:] {
		if wait > b.patience*11/10 {
			t.Fatalf("message %d after the onset waited %v", i, wait)
		}
	}
	if waits := simulate(b, 5000, 10*time.Microsecond, 50*time.Microsecond); len(waits) != 5000 {
		t.Errorf("once the broker was quick again, %d of a burst of 5,000 were admitted", len(waits))
	}
}

func TestHealthyTrafficIsNeverTurnedAway(t *testing.T) {
	const small, large = 4 << 10, 16 << 20
	var b *backlog
	join := func(count int, size int64, now time.Duration) (places []place) {
		for range count {
			p, _ := b.join(size, at(now))
			places = append(places, p)
		}
		return places
	}
	confirm := func(places []place, now time.Duration) {
		for _, p := range places {
			b.confirm(p, at(now))
		}
	}
	for history, play := range map[string]func(){
		"slow confirms with little ahead": func() {
			places := join(3, small, 0)
			confirm(places[:1], 3*time.Second)
			confirm(places[1:2], 4*time.Second)
		},
		"a distant broker's confirms": func() { confirm(join(300, small, 0)[:299], 100*time.Millisecond) },
		"a pause of the broker":       func() { confirm(join(1000, small, 0)[:999], 4*time.Second) },
		"an overload that has ended":  func() { simulate(b, 300, time.Millisecond, 10*time.Millisecond) },
		"a slow queue beside a quick one": func() {
			places := join(300, small, 0)
			confirm(places[:297], time.Millisecond)
			confirm(join(100_000, small, time.Second), time.Second)
			confirm(places[297:298], 3*time.Second)
			confirm(places[298:299], 4*time.Second)
		},
	} {
		b = &backlog{patience: 2 * time.Second}
		play()
		join(4, large, time.Minute)
		if _, admitted := b.join(small, at(time.Minute)); !admitted {
			t.Errorf("after %s, a burst is refused", history)
		}
	}
}
