//go:build full

package jobs_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harelane/harelane/e2e/internal/pair"
	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/wait"
)

func TestLargeBodiesBehindSmallOnesFitASmallContainer(t *testing.T) {
	const small, large, size = 5000, 40, 16 << 20
	var whole atomic.Int64
	target := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if n, _ := io.Copy(io.Discard, r.Body); n == size {
			time.Sleep(200 * time.Millisecond) // slower than the broker
			whole.Add(1)
		}
	}))
	t.Cleanup(target.Close)
	broker := testbed.NewBroker(t)
	publisher := startPublisher(t, broker.Env())
	accepted(t, publisher.URL+"/batch", lines(0, small), nil)
	body := strings.Repeat("x", size)
	for range large {
		accepted(t, publisher.URL+"/publish", body, nil)
	}

	// In a container of 256 MB, harelane sets this limit by itself.
	consumer := pair.Consumer(t, broker.Env("WEBHOOK_URL="+target.URL, "WEBHOOK_SECRET=whsec_a2V5", "GOMEMLIMIT=230MiB"), nil)
	wait.Within(t, 3*wait.Patience, "every large body to be delivered", func() bool { return whole.Load() >= large })
	peak := consumer.PeakRSS()
	t.Logf("%d MiB of bodies took %d MiB of memory at the peak", large*size>>20, peak>>20)
	if peak > 256<<20 || whole.Load() != large {
		t.Errorf("%d deliveries of %d large bodies, with a peak of %d MiB", whole.Load(), large, peak>>20)
	}
}
