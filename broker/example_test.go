package broker_test

import (
	"fmt"
	"log"
	"os"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/broker"
)

// A test gets a real broker of its own, on free ports.
func ExampleStart() {
	dir, err := os.MkdirTemp("", "broker")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	const free = "127.0.0.1:0"
	b, err := broker.Start(broker.Config{DataDir: dir, AMQPAddr: free, HTTPAddr: free, MetricsAddr: free})
	if err != nil {
		log.Fatal(err)
	}
	defer b.Close()

	conn, err := amqp.Dial("amqp://guest:guest@" + b.AMQPAddr())
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
	fmt.Println(conn.Properties["product"])
	// Output: Harelane
}
