package jobs_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/message"
)

func startExample(t *testing.T, name string, env []string) *process.Process {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", path, "./examples/"+name)
	build.Dir = process.Root()
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", name, err, output)
	}
	return process.Start(t, path, env)
}

func TestReceiptsExampleOutlastsAFailureOfTheMailService(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	mails := make(chan string, 10)
	mailService := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		mails <- r.Header.Get("Idempotency-Key") + " " + r.FormValue("to") + " " + r.FormValue("text")
	}))
	defer mailService.Close()
	broker := testbed.NewBroker(t)
	publisher := startPublisher(t, broker.Env())
	worker := startExample(t, "receipts", broker.Env("MAIL_URL="+mailService.URL, "RETRY_DELAYS=100ms"))

	id := accepted(t, publisher.URL+"/publish", `{"email":"ada@example.com","item":"a kettle"}`, nil)
	if got, want := wait.Receive(t, "the mail", mails), id+" ada@example.com Thank you for buying a kettle"; got != want {
		t.Errorf("the mail is %q, want %q", got, want)
	}
	if status, answer := post(t, publisher.URL+"/publish?wait=1m", "hello", nil); status != http.StatusBadGateway {
		t.Errorf("a malformed order got %d %s", status, answer)
	}
	if status := worker.Stop(); status != 0 {
		t.Errorf("the worker exited with %d", status)
	}
}

func TestWebhookBufferExampleJudgesSignaturesByTheTimeOfReceipt(t *testing.T) {
	t.Parallel()
	sign := func(secret, body string, at time.Time) string {
		mac := hmac.New(sha256.New, []byte(secret))
		fmt.Fprintf(mac, "%d.%s", at.Unix(), body)
		return fmt.Sprintf("t=%d,v1=%x", at.Unix(), mac.Sum(nil))
	}
	broker := testbed.NewBroker(t)
	publisher := startPublisher(t, broker.Env("API_KEYS=key-of-the-sender"))
	url := strings.Replace(publisher.URL, "://", "://stripe:key-of-the-sender@", 1) + "/publish"
	now, yesterday := time.Now(), time.Now().AddDate(0, 0, -1)
	for body, signature := range map[string]string{
		"fresh":    sign("whsec_right", "fresh", now),
		"forged":   sign("whsec_wrong", "forged", now),
		"replayed": sign("whsec_right", "replayed", yesterday),
	} {
		accepted(t, url, body, http.Header{"Stripe-Signature": {signature}})
	}
	// This is what the publisher would have stored yesterday.
	err := broker.Channel(t).Publish("", "tasks", false, false, amqp.Publishing{
		Body: []byte("waited"), Timestamp: yesterday, Headers: amqp.Table{"Stripe-Signature": sign("whsec_right", "waited", yesterday)},
	})
	if err != nil {
		t.Fatal(err)
	}

	worker := startExample(t, "webhook-buffer", broker.Env("STRIPE_WEBHOOK_SECRET=whsec_right"))
	worker.WaitOutput(`genuine event: "fresh"`)
	worker.WaitOutput(`genuine event: "waited"`)
	var refused []string
	for _, dead := range takeDead(t, broker.Endpoint, 2) {
		refused = append(refused, fmt.Sprintf("%s: %s", dead.Body, dead.Headers[message.HeaderError]))
	}
	slices.Sort(refused)
	if want := []string{"forged: wrong signature", "replayed: the signature was stale when it was received"}; !slices.Equal(refused, want) {
		t.Errorf("the dead letters are %q, want %q", refused, want)
	}
}
