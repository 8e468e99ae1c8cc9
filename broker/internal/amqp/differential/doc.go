// Package differential holds the test that runs seeded random sequences of AMQP
// operations on the bundled broker and on RabbitMQ, and compares all that the
// clients see. It needs the build tag peers.
//
//	go test -tags peers ./broker/internal/amqp/differential -sequences 10000
//	go test -tags peers ./broker/internal/amqp/differential -first 42 -sequences 1 -rest 50ms -v
package differential
