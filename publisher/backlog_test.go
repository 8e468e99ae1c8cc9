package publisher

import (
	"testing"
	"time"
)

// simulate offers messages to a broker that confirms one every service, in order.
func simulate(b *backlog, count int, every, service time.Duration) (waits []time.Duration) {
	const size = 32 << 10
	type waiting struct {
		ahead       int64
		since, done time.Duration
	}
	var queue []waiting
	var free time.Duration
	for now := time.Duration(0); count > 0 || len(queue) > 0; now, count = now+every, count-1 {
		for ; len(queue) > 0 && queue[0].done <= now; queue = queue[1:] {
			b.leave(size)
			b.confirmed(queue[0].ahead, queue[0].done-queue[0].since)
		}
		if count <= 0 {
			continue
		}
		if ahead, admitted := b.join(size); admitted {
			free = max(free, now) + service
			queue, waits = append(queue, waiting{ahead, now, free}), append(waits, free-now)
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

func TestSlowConfirmWithLittleAheadTurnsNobodyAway(t *testing.T) {
	b := &backlog{patience: 2 * time.Second}
	b.confirmed(freeBacklog-1, 4*time.Second)
	b.join(100 << 20)
	if _, admitted := b.join(1); !admitted {
		t.Error("a broker's restart passed for overload")
	}
}
