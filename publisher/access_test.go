package publisher_test

import (
	"context"
	"encoding/base64"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
	"github.com/harelane/harelane/publisher"
)

func TestAPIKeysGuardEveryRouteThatPublishes(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{APIKeys: []service.Secret{"old", "new:key"}})
	basic := func(login string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(login)) }
	for _, path := range []string{"/publish", "/publish/", "/publish/x", "/batch"} {
		for _, wrong := range []string{"", "Bearer", "Bearer ol", "old", basic("old:")} {
			g.post(path, "", "Authorization", wrong).expect(401, "Bearer")
		}
	}
	for _, right := range []string{"Bearer old", "bearer  new:key", basic("anyone:new:key")} {
		g.post("/publish", "x", "Authorization", right).expect(202)
	}
	if got := len(drain(t, channel, "tasks")); got != 3 {
		t.Errorf("%d messages are stored, want 3", got)
	}
}

func TestOtherSitesCannotPublishThroughABrowser(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	g.post("/publish", "x", "Sec-Fetch-Site", "cross-site").expect(403, "origin")
	g.post("/batch", "x", "Origin", "https://other.example").expect(403)
	g.post("/publish/x", "", "Origin", "null").expect(403)
	g.post("/publish", "x", "Origin", "http://rebound.example", "Host", "rebound.example").expect(403, "API_KEYS")
	g.post("/publish", "own", "Origin", g.url, "Sec-Fetch-Site", "same-origin").expect(202)
	if got := bodies(drain(t, channel, "tasks")); len(got) != 1 {
		t.Errorf("%q are stored", got)
	}
}

func TestServesTLS(t *testing.T) {
	t.Parallel()
	certificate := loopback.NewCertificate(t)
	g := launch(t, testbed.NewBroker(t).Endpoint, publisher.Config{TLS: service.TLS{CertFile: certificate.CertFile, KeyFile: certificate.KeyFile}})
	g.url, g.client.Transport = "https://"+g.addr, &http.Transport{TLSClientConfig: certificate.ClientConfig()}
	wait.Until(t, "it listens", func() bool { return loopback.Listens(g.addr) })
	g.awaitPool()
	g.post("/publish", "x").expect(202)
}

func TestRefusesToStartAndSaysWhy(t *testing.T) {
	t.Parallel()
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = taken.Close() })
	wrong := testbed.NewBroker(t).Endpoint
	wrong.Password = "hunter2"
	for phrase, cfg := range map[string]publisher.Config{
		"TRUSTED_NETWORK=true": {Addr: ":0"},
		"already in use":       {Addr: taken.Addr().String()},
		"helper queue":         {Queues: []string{"tasks.dead"}},
		"FORWARD_HEADERS":      {ForwardHeaders: []string{"Authorization"}},
		`POOL_SIZE is "-1"`:    {PoolSize: -1},
		"TLS_KEY_FILE":         {TLS: service.TLS{CertFile: "cert.pem"}},
		"refused the login":    {Addr: "127.0.0.1:0"},
		"RABBIT_URL is \"[hid": {Addr: "127.0.0.1:0", Rabbit: rabbit.Config{URL: "amqp://u:hunter2#@127.0.0.1"}},
	} {
		t.Run(phrase, func(t *testing.T) {
			t.Parallel()
			if cfg.Rabbit.URL == "" {
				cfg.Rabbit.URL = service.Secret(wrong.URL())
			}
			ctx, cancel := context.WithTimeout(t.Context(), wait.Patience)
			defer cancel()
			err := publisher.Run(ctx, cfg)
			if err == nil || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("Run returned: %v", err)
			}
		})
	}
}
