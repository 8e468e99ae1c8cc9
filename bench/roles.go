package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/harelane/harelane/consumer"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/pkg/service"
)

// The benchmark starts itself again to play these parts, each in a process of its own.
const (
	roleVariable = "HARELANE_BENCH_ROLE"
	sinkRole     = "sink"   // the chi handler that does nothing
	workerRole   = "worker" // a consumer whose Go handler does nothing

	flakyPath = "/flaky" // fails each job's first attempt

	maxSinkConnections = 500 // several times the most workers of any row
)

var connectionsSeries = regexp.MustCompile(`^connections `)

func playRole(ctx context.Context, role string) error {
	if role == sinkRole {
		return serveSink(ctx, os.Getenv("SINK_ADDR"))
	}
	var cfg consumer.Config
	if err := service.Load(&cfg); err != nil {
		return err
	}
	return consumer.Run(ctx, cfg, func(context.Context, *consumer.Message) error { return nil })
}

func (s *stage) startSink(ctx context.Context, role string) (addr string, err error) {
	addr = loopback.Addr()
	if err := s.start(s.command([]string{roleVariable + "=" + sinkRole, "SINK_ADDR=" + addr}, s.rig.self), role); err != nil {
		return "", err
	}
	return addr, s.awaitOK(ctx, s.url(addr, "/metrics"))
}

func serveSink(ctx context.Context, addr string) error {
	var connections atomic.Int64
	router := chi.NewRouter()
	router.Post("/", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })
	router.Post(flakyPath, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Harelane-Attempt") == "1" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	router.Get("/metrics", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "connections", connections.Load()) })

	listener, err := service.Listen("SINK_ADDR", addr, nil)
	if err != nil {
		return err
	}
	server := &http.Server{ //nolint:gosec // The ceiling has no time-outs to pay for.
		Handler: router,
		ConnContext: func(ctx context.Context, _ net.Conn) context.Context {
			connections.Add(1)
			return ctx
		},
	}
	return service.Serve(ctx, server, listener, time.Second)
}
