package testbed_test

import (
	"testing"

	"github.com/harelane/harelane/internal/testbed"
)

func TestBrokersDoNotShareQueues(t *testing.T) {
	first, second := testbed.NewBroker(t), testbed.NewBroker(t)
	if _, err := first.Channel(t).QueueDeclare("mine", true, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	if _, err := second.Channel(t).QueueDeclarePassive("mine", true, false, false, false, nil); err == nil {
		t.Fatal("the second broker has the first one's queue")
	}
}
