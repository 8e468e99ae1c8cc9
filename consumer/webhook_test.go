package consumer

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/service"
)

// webhook returns a Config that delivers to target.
func (r *rig) webhook(target http.HandlerFunc) Config {
	server := httptest.NewServer(target)
	r.t.Cleanup(server.Close)
	cfg := r.config()
	cfg.WebhookURL = service.Secret(server.URL + "/jobs")
	return cfg
}

// post hands m to the webhook handler, with no broker.
func post(t *testing.T, m *Message, target http.HandlerFunc) error {
	t.Helper()
	server := httptest.NewServer(target)
	defer server.Close()
	w, err := newWebhook(&Config{WebhookURL: service.Secret(server.URL)})
	must(t, err)
	return w.handle(t.Context(), m)
}

func TestWebhookIsSignedAndCarriesTheMessage(t *testing.T) {
	r := newRig(t)
	var secrets []service.Secret
	for _, key := range []string{"the old key of the target", "the new key of the target"} {
		secrets = append(secrets, service.Secret("whsec_"+base64.StdEncoding.EncodeToString([]byte(key))))
	}
	var requests journal[http.Header]
	cfg := r.webhook(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		equal(t, "the request", fmt.Sprintf("%s %s %q", request.Method, request.URL, body), `POST /jobs "\x00\xff"`)
		for _, secret := range secrets {
			verifier, _ := standardwebhooks.NewWebhook(secret.Reveal())
			equal(t, "the verdict on the signature", verifier.Verify(body, request.Header), nil)
		}
		requests.add(request.Header)
		w.Header().Set("Content-Type", "text/html")
		fmt.Fprint(w, "done")
	})
	cfg.WebhookSecrets, cfg.WebhookHeaders = secrets, "Authorization: Bearer t0ken, Accept: a/b, c/d\r\nX-Team: ours"
	r.runBuiltin(cfg)
	const trace = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	reply := r.ask(message.Message{
		ID: " odd\nid", Body: []byte{0, 255}, ContentType: "image/png", ContentEncoding: "gzip", CorrelationID: "c1",
		Timestamp: time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC),
		Headers: map[string]any{
			"traceparent": trace, "ce-type": "order", "Stripe-Signature": "t=1", "stripe-signature": "posing", "tenant": "a\r\nB: c",
			"Authorization": "theirs", "X-Team": "theirs", "Webhook-Id": "theirs", "Content-Length": int32(1), "not a name": "x",
		},
	})
	equal(t, "the reply", reply.ContentType+" "+string(reply.Body), "text/html done")
	got := requests.all()[0]
	for name, want := range map[string]string{
		"Content-Type": "image/png", "Content-Encoding": "gzip", "X-Correlation-Id": "c1", "Webhook-Id": "odd%0Aid",
		"Harelane-Attempt": "1", "Harelane-Queue": tasks, "Harelane-Received-At": "2026-01-02T03:04:05Z",
		"Traceparent": trace, "Ce-Type": "order", "Stripe-Signature": "t=1", "X-Meta-Stripe-Signature": "posing",
		"X-Meta-Tenant": "a%0D%0AB: c", "X-Meta-Webhook-Id": "theirs", "X-Meta-Content-Length": "1",
		"Authorization": "Bearer t0ken", "Accept": "a/b, c/d", "X-Team": "ours", "Idempotency-Key": "",
	} {
		equal(t, name, strings.Join(got.Values(name), "|"), want)
	}
}

func TestWebhookStatusPicksTheConsequence(t *testing.T) {
	t.Parallel()
	for want, statuses := range map[string][]int{
		"done": {200, 202, 204}, "dead": {400, 413, 415, 422}, "outage": {429, 502, 503, 504}, "retry": {301, 307, 401, 404, 410, 500},
	} {
		for _, status := range statuses {
			calls := 0
			err := post(t, &Message{}, func(w http.ResponseWriter, _ *http.Request) {
				calls++
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(status)
			})
			got := "retry"
			switch {
			case err == nil:
				got = "done"
			case isPermanent(err):
				got = "dead"
			case isUnavailable(err):
				got = "outage"
			}
			equal(t, "the consequence of "+strconv.Itoa(status), got, want)
			equal(t, "calls", calls, 1)
		}
	}
}

func TestEndlessResponsesAreCutShort(t *testing.T) {
	t.Parallel()
	for _, status := range []int{200, 500} {
		m := &Message{wantsReply: true}
		err := post(t, m, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, strings.Repeat("x", 1<<16))
			}
		})
		equal(t, "success", err == nil, status == 200)
		if len(m.reply) > maxReply+1 || len(fmt.Sprint(err)) > maxReason {
			t.Errorf("kept %d bytes of output, and an error of %d", len(m.reply), len(fmt.Sprint(err)))
		}
	}
}

func TestUnreachableTargetIsAnOutageAndItsURLStaysSecret(t *testing.T) {
	t.Parallel()
	w, err := newWebhook(&Config{WebhookURL: service.Secret("http://user:s3cret@" + loopback.Addr() + "/s3cret?key=s3cret")})
	must(t, err)
	err = w.handle(context.Background(), &Message{})
	if !isUnavailable(err) || strings.Contains(err.Error(), "s3cret") {
		t.Errorf("got %v", err)
	}
	equal(t, "the login", w.fixed.Get("Authorization"), "Basic "+base64.StdEncoding.EncodeToString([]byte("user:s3cret")))
}

func TestRetryAfterIsReadAndCapped(t *testing.T) {
	now := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"120": 2 * time.Minute, "1.5": 1500 * time.Millisecond, "Fri, 02 Jan 2026 03:05:05 GMT": time.Minute,
		"": 0, "-5": 0, "soon": 0, "NaN": 0, "Thu, 01 Jan 1970 00:00:00 GMT": 0,
		strconv.Itoa(math.MaxInt): maxRetryAfter, strings.Repeat("9", 400): maxRetryAfter, "Fri, 31 Dec 9999 23:59:59 GMT": maxRetryAfter,
	} {
		equal(t, "the wait for "+value, parseRetryAfter(value, now), want)
	}
}

func TestNoRetryComesBeforeRetryAfter(t *testing.T) {
	r := newRig(t)
	var allowed journal[time.Time]
	cfg := r.webhook(func(w http.ResponseWriter, _ *http.Request) {
		times := allowed.all()
		if len(times) > 0 && time.Until(times[len(times)-1]) > 5*time.Millisecond {
			t.Errorf("attempt %d is %s early", len(times)+1, time.Until(times[len(times)-1]))
		}
		next := time.Now().Add(time.Second)
		switch len(times) {
		case 0:
			w.Header().Set("Retry-After", "1")
		case 1:
			next = next.Add(soon).Truncate(time.Second)
			w.Header().Set("Retry-After", next.UTC().Format(http.TimeFormat))
		default:
			return
		}
		allowed.add(next)
		w.WriteHeader(http.StatusTooManyRequests)
	})
	cfg.RetryDelays = Delays{0, 0}
	r.publish(numbered(1)...)
	c := r.runBuiltin(cfg)
	c.awaitOutcome("handled", 1)
	c.awaitOutcome("retried", 2)
}

func TestWebhookTimesOut(t *testing.T) {
	r := newRig(t)
	cfg := r.webhook(func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	cfg.HandlerTimeout, cfg.RetryDelays = soon, Delays{}
	r.publish(message.Message{ID: "slow"})
	r.runBuiltin(cfg)
	dead := r.deadLetter()
	contains(t, "the error", dead.Death().Error, "HANDLER_TIMEOUT")
}

func TestWebhookReusesItsConnections(t *testing.T) {
	r := newRig(t)
	var peers journal[string]
	r.publish(numbered(500)...)
	r.runBuiltin(r.webhook(func(w http.ResponseWriter, request *http.Request) {
		peers.add(request.RemoteAddr)
		fmt.Fprint(w, "a response that nobody wants")
	}))
	if connections := len(slices.Compact(slices.Sorted(slices.Values(peers.await(t, 500))))); connections > 50 {
		t.Errorf("8 workers made %d connections for 500 jobs", connections)
	}
}

func BenchmarkWebhook(b *testing.B) {
	drainBacklog(b, func(r *rig, done func(int)) {
		cfg := r.webhook(func(http.ResponseWriter, *http.Request) { done(1) })
		cfg.Workers = 64
		r.runBuiltin(cfg)
	})
}

func TestUnreachableWebhookSaysWhatToDo(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "set in every pod")
	for _, c := range []struct {
		host   string
		err    error
		advice string
	}{
		{"localhost", syscall.ECONNREFUSED, "host.docker.internal for your machine"},
		{"[::1]", syscall.ECONNREFUSED, "host.docker.internal for your machine"},
		{"host.docker.internal", syscall.ECONNREFUSED, "listen on 0.0.0.0"},
		{"shop", syscall.ECONNREFUSED, "start the target, or correct WEBHOOK_URL"},
		{"shpo", &net.DNSError{IsNotFound: true}, "correct WEBHOOK_URL"},
	} {
		w, err := newWebhook(&Config{WebhookURL: service.Secret("http://" + c.host + ":3000/jobs")})
		must(t, err)
		contains(t, "the error for "+c.host, w.explain(c.err).Error(), c.advice)
	}
}
