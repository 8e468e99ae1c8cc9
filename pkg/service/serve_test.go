package service_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/service"
)

func TestListenNamesTheSettingToChange(t *testing.T) {
	listener, err := service.Listen("ADDR", "0", nil)
	if err != nil || !service.IsLoopback(listener.Addr()) {
		t.Fatalf("a bare port gave %v, %v", listener, err)
	}
	defer listener.Close()
	for addr, want := range map[string]string{listener.Addr().String(): "choose another port with ADDR", "localhost": "expected HOST:PORT"} {
		if _, err := service.Listen("ADDR", addr, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", addr, err)
		}
	}
}

func TestServeCutsOffRequestsThatOutlastTheDrain(t *testing.T) {
	listener, err := service.Listen("ADDR", "0", nil)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	server := service.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		stop()
		<-r.Context().Done()
	}), nil)
	served := make(chan error, 1)
	go func() { served <- service.Serve(ctx, server, listener, 10*time.Millisecond) }()
	if response, err := http.Get("http://" + listener.Addr().String()); err == nil {
		_ = response.Body.Close()
		t.Error("the request was answered")
	}
	if err := wait.Receive(t, "Serve returns", served); err != nil {
		t.Error(err)
	}
}

func TestLogSettings(t *testing.T) {
	if log, err := (service.Log{Level: "WARN", Format: "Console"}).Logger(); err != nil || log.Level().String() != "warn" {
		t.Errorf("got %v", err)
	}
	for name, bad := range map[string]service.Log{"LOG_LEVEL": {Level: "loud"}, "LOG_FORMAT": {Format: "xml"}} {
		if _, err := bad.Logger(); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
