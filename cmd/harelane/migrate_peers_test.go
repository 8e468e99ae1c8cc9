//go:build peers

package main

import (
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/pkg/message"
)

func TestMigrationToRabbitMQBringsMessagesAndLogins(t *testing.T) {
	t.Parallel()
	source, target := bundledProcess(t), rabbitmq.VHost(t)
	shop := target
	shop.User, shop.Password = "shop-"+message.NewID(), "p@ss:w/rd#1"
	harelane(t, source.Env(), shop.Password, "users", "add", shop.User).exits(0)

	migrateWithAKill(t, source, target, 1000, 5*time.Second)
	harelane(t, shop.Env(), "", "publish", "x").exits(0)
	harelane(t, target.Env(), "", "users", "delete", shop.User, "--yes").exits(0)
}

func TestMigrationFromRabbitMQBringsMessages(t *testing.T) {
	t.Parallel()
	migrateWithAKill(t, rabbitmq.VHost(t), bundledProcess(t), 1000, 5*time.Second)
}
