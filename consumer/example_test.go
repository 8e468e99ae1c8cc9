package consumer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/harelane/harelane/consumer"
	"github.com/harelane/harelane/pkg/service"
)

func ExampleRun() {
	cfg, err := consumer.LoadConfig()
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := service.SignalContext(context.Background())
	defer stop()
	err = consumer.Run(ctx, cfg, func(_ context.Context, m *consumer.Message) error {
		if len(m.Body) == 0 {
			return consumer.Permanent(errors.New("nothing to shout"))
		}
		m.Reply("text/plain", []byte(strings.ToUpper(string(m.Body))))
		return nil
	})
	if err != nil {
		fmt.Println(err)
	}
}
