//go:build peers

package dashboard

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
)

// markup would show an image, and run a script, if a page took it for HTML.
const markup = `<img src=x onerror="document.title='hacked'"><script>document.title='hacked'</script>`

// A stack is "harelane up", whose consumer posts each job to a webhook.
type stack struct {
	rabbitmq.Endpoint
	process   *process.Process
	publisher string
	// broken makes the webhook fail, with markup in its answer.
	broken atomic.Bool
	// done holds the body of the last job that succeeded.
	done atomic.Value
}

func startStack(t *testing.T) *stack {
	t.Helper()
	s := &stack{
		AMQPAddr: loopback.Addr(), HTTPAddr: loopback.Addr(), User: "guest", Password: "guest", VHost: "/",
		publisher: loopback.Addr(),
	}
	webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.broken.Load() {
			http.Error(w, "out of stock "+markup, http.StatusInternalServerError)
			return
		}
		body, _ := io.ReadAll(r.Body)
		s.done.Store(string(body))
	}))
	t.Cleanup(webhook.Close)

	s.process = process.Harelane(t, []string{
		"BROKER_DATA_DIR=" + t.TempDir(),
		"BROKER_AMQP_ADDR=" + s.AMQPAddr,
		"BROKER_HTTP_ADDR=" + s.HTTPAddr,
		"BROKER_METRICS_ADDR=" + loopback.Addr(),
		"PUBLISHER_ADDR=" + s.publisher,
		"WEBHOOK_URL=" + webhook.URL,
		"RETRY_DELAYS=1s",
	}, "up")
	s.process.WaitReady("http://" + s.publisher + "/readyz")
	return s
}

// post sends a body to a route of the publisher.
func (s *stack) post(t *testing.T, route, body string) {
	t.Helper()
	response, err := http.Post("http://"+s.publisher+route, "text/plain", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		t.Fatalf("POST %s: %s", route, response.Status)
	}
}
