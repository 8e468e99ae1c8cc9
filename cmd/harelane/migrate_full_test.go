//go:build full

package main

import (
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed/rabbitmq"
)

func TestHundredThousandMessagesMigrateToRabbitMQDespiteAKill(t *testing.T) {
	migrateWithAKill(t, bundledProcess(t), rabbitmq.Start(t, rabbitmq.Options{}).Endpoint, 100_000, time.Minute)
}
