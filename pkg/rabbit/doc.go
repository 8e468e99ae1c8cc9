// Package rabbit speaks AMQP 0-9-1 to the bundled broker or to RabbitMQ. It is
// the only product code that imports amqp091-go, and hides that library's
// pitfalls behind two things that reconnect by themselves: a Pool, which
// publishes with confirms, and a subscription, which consumes.
package rabbit
