//go:build full

package publisher_test

import (
	"bytes"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/publisher"
)

func TestFloodsStayWithin256MB(t *testing.T) {
	addr := loopback.Addr()
	// In a container of 256 MiB the program sets this limit itself.
	p := process.Harelane(t, testbed.NewBroker(t).Env("PUBLISHER_ADDR="+addr, "GOMEMLIMIT=205MiB", "PUBLISH_TIMEOUT=30s"), "publisher")
	p.WaitReady("http://" + addr + "/readyz")

	largest := bytes.Repeat([]byte("x"), 16<<20)
	array := []byte("[" + strings.Repeat(`"`+strings.Repeat("x", 4000)+`",`, 4000) + "0]")
	for _, flood := range []struct {
		name, path, contentType, encoding string
		body                              []byte
		clients, rounds                   int
	}{
		{"largest bodies", "/publish", "", "", largest, 200, 3},
		{"largest arrays", "/batch", "application/json", "", array, 200, 1},
		{"gzip bombs", "/batch", "", "gzip", []byte(gzipped(strings.Repeat("x", 256<<20))), 200, 1},
		{"small batches", "/batch", "", "", bytes.Repeat([]byte("x\n"), 500), 200, 1},
		{"small bodies", "/publish", "", "", largest[:256], 5000, 3},
	} {
		client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: flood.clients}}
		var mu sync.Mutex
		statuses := map[int]int{} // 0 is an upload that was cut off by its early answer
		inParallel(flood.clients, flood.clients*flood.rounds, func(int) {
			request := must(http.NewRequest(http.MethodPost, "http://"+addr+flood.path, bytes.NewReader(flood.body)))
			request.Header.Set("Content-Type", flood.contentType)
			request.Header.Set("Content-Encoding", flood.encoding)
			status := 0
			if response, err := client.Do(request); err == nil {
				status = response.StatusCode
				_, _ = new(bytes.Buffer).ReadFrom(response.Body)
				_ = response.Body.Close()
			}
			mu.Lock()
			defer mu.Unlock()
			statuses[status]++
		})
		client.CloseIdleConnections()
		t.Logf("%s: statuses %v, peak RSS %d MiB", flood.name, statuses, p.PeakRSS()>>20)
		if statuses[202]+statuses[413] == 0 {
			t.Errorf("%s: none got through", flood.name)
		}
	}
	if peak := p.PeakRSS(); peak > 256<<20 {
		t.Errorf("the publisher held %d MiB", peak>>20)
	}
	(&gateway{t: t, url: "http://" + addr, client: http.DefaultClient}).post("/publish", string(largest)).expect(202)
}

func TestStalledBodyGets408(t *testing.T) {
	g, _ := startPair(t, publisher.Config{})
	began := time.Now()
	early, late := upload(t, g.addr, 1<<20, 0), upload(t, g.addr, 1<<20, 100<<10)
	if a, b := statusOn(early), statusOn(late); a != 408 || b != 408 || time.Since(began) > 20*time.Second {
		t.Errorf("statuses %d and %d after %s", a, b, time.Since(began))
	}
}
