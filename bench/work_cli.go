package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/harelane/harelane/internal/testbed/rabbitmq"
)

func lines(count, size int) []byte {
	return []byte(strings.Repeat(strings.Repeat("x", size)+"\n", count))
}

func publishLines(count int) workload {
	return func(ctx context.Context, s *stage) (sample, error) {
		file := filepath.Join(s.dir, "lines")
		if err := os.WriteFile(file, lines(count, bodySize), 0o600); err != nil {
			return sample{}, err
		}
		return s.timeCommand(ctx, s.broker, count, "publish", "--lines", file)
	}
}

func replayDead(count int) workload {
	return func(ctx context.Context, s *stage) (sample, error) {
		if err := s.stock(ctx, queue+".dead", count); err != nil {
			return sample{}, err
		}
		return s.timeCommand(ctx, s.broker, count, "dead", "replay", queue)
	}
}

// migrate moves between two virtual hosts, so that one broker bounds the result.
func migrate(count int) workload {
	return func(ctx context.Context, s *stage) (sample, error) {
		if err := s.stock(ctx, queue, count); err != nil {
			return sample{}, err
		}
		to, err := s.openVHost(s.broker, filepath.Base(s.dir)+"-target")
		if err != nil {
			return sample{}, err
		}
		return s.timeCommand(ctx, to, count, "migrate", "--to", to.URL(), "--to-management", to.ManagementURL())
	}
}

// timeCommand times a harelane command that brings count messages to the queue at destination.
func (s *stage) timeCommand(ctx context.Context, destination rabbitmq.Endpoint, count int, args ...string) (sample, error) {
	result, err := s.timed(func() (int64, error) {
		_, err := output(ctx, s.harelane("command", s.clientEnv(), args...))
		return int64(count), err
	})
	if err != nil {
		return sample{}, err
	}
	return result, expectDepth(ctx, s.target(destination), queue, count)
}
