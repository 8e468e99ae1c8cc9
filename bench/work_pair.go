package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/harelane/harelane/internal/testbed/loopback"
)

const (
	queue    = "tasks"
	bodySize = 256
)

var (
	acceptedSeries = regexp.MustCompile(`^harelane_publisher_messages_total`)
	handledSeries  = regexp.MustCompile(`^harelane_consumer_messages_total\{.*"handled"`)
)

func bareHTTP(connections int) workload {
	return func(ctx context.Context, s *stage) (sample, error) {
		addr, err := s.startSink(ctx, "publisher")
		if err != nil {
			return sample{}, err
		}
		var answers wrkResult
		result, err := s.timed(func() (_ int64, err error) {
			answers, err = s.wrk(ctx, s.url(addr, "/"), post{connections: connections})
			return answers.requests, err
		})
		result.elapsed, result.p99 = answers.elapsed, answers.p99
		return result, err
	}
}

// post is the whole path: wrk, publisher, broker, and the log handler's ack.
type post struct {
	connections int
	size        int // of a message; bodySize if zero
	batch       int // messages in a request to /batch
	delay       time.Duration
	keyed       bool // each request has a new Idempotency-Key
	wait        bool
	apiKeys     int
}

func apiKey(i int) string { return fmt.Sprintf("bench-key-%022d", i) }

func (p post) path() string {
	switch {
	case p.batch > 0:
		return "/batch"
	case p.delay > 0:
		return "/publish?delay=" + p.delay.String()
	case p.wait:
		return "/publish?wait=30s"
	}
	return "/publish"
}

func (p post) run(ctx context.Context, s *stage) (sample, error) {
	keys := make([]string, p.apiKeys)
	for i := range keys {
		keys[i] = apiKey(i + 1)
	}
	publisher, err := s.startService(ctx, "publisher", "PUBLISHER_ADDR", "API_KEYS="+strings.Join(keys, ","))
	if err != nil {
		return sample{}, err
	}
	consumer, err := s.startService(ctx, "consumer", "CONSUMER_ADDR")
	if err != nil {
		return sample{}, err
	}
	result, err := p.time(ctx, s, publisher, consumer)
	if err != nil {
		return sample{}, err
	}
	return result, await(ctx, func() error { return s.checkAllHandled(ctx, publisher, consumer) })
}

// startService returns the address of one of the pair, once it is ready.
func (s *stage) startService(ctx context.Context, role, addrSetting string, env ...string) (addr string, err error) {
	addr = loopback.Addr()
	if err := s.start(s.harelane(role, s.clientEnv(append(env, addrSetting+"="+addr)...), role), role); err != nil {
		return "", err
	}
	return addr, s.awaitOK(ctx, s.url(addr, "/readyz"))
}

// time posts to a gateway, and stops the clock when the consumer has handled all that was accepted.
func (p post) time(ctx context.Context, s *stage, gateway, consumer string) (sample, error) {
	var answers wrkResult
	result, err := s.timed(func() (handled int64, err error) {
		if answers, err = s.wrk(ctx, s.url(gateway, p.path()), p); err != nil {
			return 0, err
		}
		// Requests that wrk left unanswered at its end may be stored too.
		return s.awaitHandled(ctx, consumer, answers.requests*int64(max(1, p.batch)))
	})
	result.elapsed -= p.delay + answers.overhead
	result.p99 = answers.p99
	return result, err
}

func (s *stage) checkAllHandled(ctx context.Context, publisher, consumer string) error {
	accepted, err := s.counter(ctx, publisher, acceptedSeries)
	if err != nil {
		return err
	}
	if _, err := s.awaitHandled(ctx, consumer, accepted); err != nil {
		return err
	}
	return expectDepth(ctx, s.target(s.broker), queue, 0)
}

// awaitHandled asks seldom while the end is far off, since each scrape costs the consumer CPU time.
func (s *stage) awaitHandled(ctx context.Context, consumer string, want int64) (handled int64, err error) {
	var askedAt time.Time
	err = await(ctx, func() (err error) {
		before, interval := handled, time.Since(askedAt)
		askedAt = time.Now()
		if handled, err = s.counter(ctx, consumer, handledSeries); err != nil || handled >= want {
			return err
		}
		if before > 0 && handled > before {
			remaining := interval.Seconds() * float64(want-handled) / float64(handled-before)
			time.Sleep(min(2*interval, time.Duration(remaining/4*float64(time.Second))))
		}
		return fmt.Errorf("the consumer handled %d of %d messages", handled, want)
	})
	return handled, err
}

// drain is a consumer that starts on a backlog.
type drain struct {
	count     int
	perSecond int // in place of count: so many for each second of the duration
	workers   int // the default if zero

	webhook string // a path on the do-nothing server
	command string
	library bool          // a Go handler that does nothing
	idle    time.Duration // spent waiting by design, and not counted
}

func (d drain) run(ctx context.Context, s *stage) (sample, error) {
	count := cmp.Or(d.count, int(float64(d.perSecond)*s.duration.Seconds()))
	if err := s.stock(ctx, queue, count); err != nil {
		return sample{}, err
	}
	addr := loopback.Addr()
	env := s.clientEnv("CONSUMER_ADDR=" + addr)
	if d.workers > 0 {
		env = append(env, "WORKERS="+strconv.Itoa(d.workers))
	}
	var sink string
	if d.webhook != "" {
		var err error
		if sink, err = s.startSink(ctx, "load"); err != nil {
			return sample{}, err
		}
		env = append(env, "WEBHOOK_URL="+s.url(sink, d.webhook))
	}
	consumer := s.harelane("consumer", env, "consumer")
	switch {
	case d.command != "":
		consumer.Args = append(consumer.Args, "--", d.command)
	case d.library:
		consumer = s.command(append(env, roleVariable+"="+workerRole), s.rig.self)
	}

	result, err := s.timed(func() (int64, error) {
		if err := s.start(consumer, "consumer"); err != nil {
			return 0, err
		}
		return s.awaitHandled(ctx, addr, int64(count))
	})
	if err != nil {
		return sample{}, err
	}
	result.elapsed -= d.idle
	if sink != "" {
		if opened, err := s.counter(ctx, sink, connectionsSeries); err != nil || opened > maxSinkConnections {
			return sample{}, errors.Join(fmt.Errorf("the webhook opened %d connections, and should reuse them", opened), err)
		}
	}
	return result, expectDepth(ctx, s.target(s.broker), queue, 0)
}

// stock has harelane declare its queues as it always does, and fills one of them.
func (s *stage) stock(ctx context.Context, name string, count int) error {
	if _, err := output(ctx, s.command(s.clientEnv(), s.rig.harelane, "publish", "--lines", os.DevNull)); err != nil {
		return err
	}
	return s.target(s.broker).Fill(ctx, name, count, bodySize)
}
