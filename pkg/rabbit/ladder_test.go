package rabbit

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/harelane/harelane/pkg/message"
)

func TestStepsAreNeverShortAndLessThanASecondLong(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		delay := time.Duration(rapid.Int64Range(1, int64(message.MaxDelay+time.Minute)).Draw(t, "delay"))
		steps := stepsFor(delay)
		var total time.Duration
		for _, step := range steps {
			total += step
		}
		if total < delay || total >= delay+time.Second || len(slices.Compact(slices.Clone(steps))) != len(steps) {
			t.Fatalf("%s takes the steps %v", delay, steps)
		}
	})
}

func TestPrioritiesWaitInQueuesOfTheirOwn(t *testing.T) {
	for priority, want := range map[uint8]string{0: "harelane.delay.8s", 4: "harelane.delay.8s", 9: "harelane.delay.8s.p9", 200: "harelane.delay.8s.p31"} {
		hops := hopsFor(&Publishing{Priority: priority, RoutingKey: "tasks"}, 10*time.Second)
		if len(hops) != 3 || hops[0].queue != want || hops[2].queue != "harelane.delay.to.tasks" {
			t.Errorf("priority %d: %+v", priority, hops)
		}
	}
}
