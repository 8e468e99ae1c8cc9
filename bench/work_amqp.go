package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/harelane/harelane/broker/amqpload"
)

// raw drives the broker alone, with the raw-frame client.
func raw(f flow) workload {
	return func(ctx context.Context, s *stage) (sample, error) {
		load, err := s.target(s.broker).Prepare(ctx, f)
		if err != nil {
			return sample{}, err
		}
		timer, cancel := context.WithTimeout(ctx, s.duration)
		defer cancel()
		return s.timed(func() (int64, error) { return load.Run(timer.Done()) })
	}
}

// backlog drains a flow's backlog, while another flow runs beside it. The
// messages of both count.
func backlog(cold, live flow) workload {
	return func(ctx context.Context, s *stage) (sample, error) {
		cold.Name = "cold"
		liveLoad, err := s.target(s.broker).Prepare(ctx, live)
		if err != nil {
			return sample{}, err
		}
		coldLoad, err := s.target(s.broker).Prepare(ctx, cold)
		if err != nil {
			return sample{}, err
		}
		return s.timed(func() (int64, error) {
			var drained int64
			var coldErr error
			done := make(chan struct{})
			go func() {
				defer close(done)
				drained, coldErr = coldLoad.Run(nil)
			}()
			passed, liveErr := liveLoad.Run(done)
			<-done
			return drained + passed, errors.Join(coldErr, liveErr)
		})
	}
}

func churn(repeat func(amqpload.Target, context.Context, int, <-chan struct{}) (int64, error), clients int) workload {
	return func(ctx context.Context, s *stage) (sample, error) {
		timer, cancel := context.WithTimeout(ctx, s.duration)
		defer cancel()
		return s.timed(func() (int64, error) { return repeat(s.target(s.broker), ctx, clients, timer.Done()) })
	}
}

func expectDepth(ctx context.Context, target amqpload.Target, queue string, want int) error {
	depth, err := target.Depth(ctx, queue)
	if err == nil && depth != want {
		err = fmt.Errorf("queue %s holds %d messages, not %d", queue, depth, want)
	}
	return err
}
