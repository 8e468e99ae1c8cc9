package main

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"

	"github.com/harelane/harelane/internal/testbed/loopback"
)

//go:embed bento.yaml
var bentoConfig []byte

// throughBento is post with Bento in the place of the publisher.
func throughBento(p post) workload {
	return func(ctx context.Context, s *stage) (sample, error) {
		consumer, err := s.startService(ctx, "consumer", "CONSUMER_ADDR")
		if err != nil {
			return sample{}, err
		}
		gateway, config := loopback.Addr(), filepath.Join(s.dir, "bento.yaml")
		if err := os.WriteFile(config, bentoConfig, 0o600); err != nil {
			return sample{}, err
		}
		env := []string{"PUBLISHER_ADDR=" + gateway, "AMQP_URL=" + s.broker.URL(), "QUEUE=" + queue}
		if err := s.start(s.command(env, s.rig.bento, "-c", config), "publisher"); err != nil {
			return sample{}, err
		}
		if err := s.awaitOK(ctx, s.url(gateway, "/ready")); err != nil {
			return sample{}, err
		}
		return p.time(ctx, s, gateway, consumer)
	}
}
