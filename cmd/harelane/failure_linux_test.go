package main

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sys/unix"

	"github.com/harelane/harelane/internal/testbed/process"
)

func TestBrokerThatCannotWriteExitsWithOne(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"broker", "up"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			service := process.Harelane(t, s.env, command)
			awaitHealthy(t, s.env, command)
			c := connect(t, s.Endpoint)
			c.declare("orders", nil)

			check(t, unix.Prlimit(service.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{}, nil))
			// A write in the background may fail first, and then so does the publish.
			confirm, err := c.PublishWithDeferredConfirm("", "orders", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent})
			if err == nil && confirm.Wait() {
				t.Error("a message that could not be written was confirmed")
			}
			status := service.Wait()
			if said := service.Stderr(); status != 1 || !strings.Contains(said[len(said)-1], "file too large") {
				t.Errorf("exit status %d", status)
			}
		})
	}
}
