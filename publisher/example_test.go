package publisher_test

import (
	"context"
	"log"

	"github.com/harelane/harelane/pkg/service"
	"github.com/harelane/harelane/publisher"
)

func ExampleRun() {
	ctx, stop := service.SignalContext(context.Background())
	defer stop()
	err := publisher.Run(ctx, publisher.Config{Addr: "127.0.0.1:8080", Queues: []string{"receipts"}})
	if err != nil {
		log.Fatal(err)
	}
}
