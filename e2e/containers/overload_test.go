//go:build full

package containers_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/wait"
)

const (
	maxBody   = 16 << 20 // the default
	smallBody = 256
)

type overload struct {
	*project
	client *http.Client
}

func TestOverloadIsRefusedAndNoServiceExceeds256MB(t *testing.T) {
	o := overload{
		project: newProject(t, []string{"docker-compose.yml", "e2e/containers/testdata/capped.yml"},
			"BROKER_METRICS_ADDR="+loopback.Addr(), "CONSUMER_ADDR="+loopback.Addr()),
		client: &http.Client{
			Timeout:   wait.Patience,
			Transport: &http.Transport{MaxIdleConnsPerHost: 4096, ExpectContinueTimeout: wait.Patience},
		},
	}
	o.up()
	before := o.sustainedRate(smallBody)

	for _, phase := range []func(){o.tenfoldRate, o.slowClients, o.hugeBodies} {
		phase()
		o.client.CloseIdleConnections()
		o.checkMemory()
		o.awaitDrained()
	}
	o.checkMemory()

	after := o.sustainedRate(smallBody)
	t.Logf("full speed: %.0f requests/s before, %.0f after", before, after)
	if after < 0.7*before {
		t.Error("the stack did not return to full speed")
	}
}

// tenfoldRate slows the broker down first, since a client on the same cores cannot otherwise outrun it tenfold.
func (o overload) tenfoldRate() {
	const size, length, tick = 32 << 10, 15 * time.Second, 10 * time.Millisecond
	broker := o.containers("broker")[0]
	run(o.t, "docker", "update", "--cpu-quota", "2000", broker)
	defer run(o.t, "docker", "update", "--cpu-quota", "-1", broker)
	sustainable := o.sustainedRate(size)

	var (
		seen    answers
		running sync.WaitGroup
		sent    int
	)
	body, slots := payload(size), make(chan struct{}, 4000)
	began := time.Now()
	for ; time.Since(began) < length; time.Sleep(tick) {
		for ; float64(sent) < 10*sustainable*time.Since(began).Seconds() && time.Since(began) < length; sent++ {
			slots <- struct{}{}
			running.Go(func() {
				o.post(body, &seen)
				<-slots
			})
		}
	}
	offered := float64(sent) / time.Since(began).Seconds()
	running.Wait()
	o.check(fmt.Sprintf("%.0f requests/s, where %.0f are sustainable", offered, sustainable), &seen)
	if offered < 9*sustainable {
		o.t.Error("the client could not offer the tenfold rate: refusals are slow, or the machine is busy")
	}
	if len(seen.byStatus[http.StatusServiceUnavailable])+len(seen.byStatus[http.StatusTooManyRequests]) == 0 {
		o.t.Error("no request was refused, so this was no overload")
	}
}

// slowClients holds connections that stall before, in and after their headers, or trickle a huge body.
func (o overload) slowClients() {
	head := fmt.Sprintf("POST /publish HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", maxBody)
	openings := []string{"", head[:30], head, head + strings.Repeat("x", 64<<10)}
	var clients []net.Conn
	for i := range 1000 {
		conn, err := net.Dial("tcp", o.addr["PUBLISHER_PORT"])
		if err != nil {
			o.t.Fatal(err)
		}
		defer conn.Close()
		_ = conn.SetDeadline(time.Now().Add(wait.Patience))
		_, _ = io.WriteString(conn, openings[i%len(openings)])
		clients = append(clients, conn)
	}

	var seen answers
	for range 20 {
		for i := len(openings) - 1; i < len(clients); i += len(openings) {
			_, _ = io.WriteString(clients[i], "x")
		}
		for range 20 {
			o.post(payload(smallBody), &seen)
		}
		time.Sleep(250 * time.Millisecond)
	}
	o.check("beside 1,000 slow or stalled clients", &seen)
	if len(seen.byStatus) > 1 {
		o.t.Error("slow clients kept other requests out")
	}
}

// hugeBodies sends them all at once, and has the refused ones tried again for a while.
func (o overload) hugeBodies() {
	var (
		seen    answers
		running sync.WaitGroup
	)
	body, began := payload(maxBody), time.Now()
	for range 200 {
		running.Go(func() {
			for o.post(body, &seen) != http.StatusAccepted && time.Since(began) < 20*time.Second {
				time.Sleep(rand.N(2 * time.Second))
			}
		})
	}
	running.Wait()
	o.check("200 bodies of 16 MiB at once", &seen)
}

// sustainedRate is the rate of 202s over 64 busy connections.
func (o overload) sustainedRate(size int) float64 {
	var (
		seen    answers
		running sync.WaitGroup
	)
	body, began := payload(size), time.Now()
	for range 64 {
		running.Go(func() {
			for time.Since(began) < 5*time.Second {
				o.post(body, &seen)
			}
		})
	}
	running.Wait()
	return float64(len(seen.byStatus[http.StatusAccepted])) / time.Since(began).Seconds()
}

func payload(size int) []byte { return bytes.Repeat([]byte("x"), size) }

// answers holds the latencies of requests by status, which is 0 if none came.
type answers struct {
	mu       sync.Mutex
	byStatus map[int][]time.Duration
	lastErr  error
}

func (o overload) post(body []byte, into *answers) (status int) {
	request, _ := http.NewRequest(http.MethodPost, o.publisher+"/publish", bytes.NewReader(body))
	if len(body) > 1<<20 {
		request.Header.Set("Expect", "100-continue") // as curl does
	}
	began := time.Now()
	response, err := o.client.Do(request)
	if err == nil {
		status = response.StatusCode
		_, _ = io.Copy(io.Discard, response.Body)
		_ = response.Body.Close()
	}
	into.mu.Lock()
	defer into.mu.Unlock()
	if into.byStatus == nil {
		into.byStatus = map[int][]time.Duration{}
	}
	into.byStatus[status] = append(into.byStatus[status], time.Since(began).Round(time.Millisecond))
	if err != nil {
		into.lastErr = err
	}
	return status
}

// check wants some requests accepted, and all others refused by their deadline.
func (o overload) check(what string, seen *answers) {
	o.t.Log(what)
	for status, latencies := range seen.byStatus {
		slices.Sort(latencies)
		slowest := latencies[len(latencies)-1]
		o.t.Logf("  %d × status %d: median %v, slowest %v", len(latencies), status, latencies[len(latencies)/2], slowest)
		switch status {
		case http.StatusAccepted:
		case http.StatusTooManyRequests, http.StatusServiceUnavailable:
			if slowest > 2*publishTimeout {
				o.t.Errorf("a refusal took %v", slowest)
			}
		default:
			o.t.Errorf("unexpected status %d; last error: %v", status, seen.lastErr)
		}
	}
	if len(seen.byStatus[http.StatusAccepted]) == 0 {
		o.t.Error("no request was accepted")
	}
}

func (o overload) checkMemory() {
	var peaks []string
	for _, service := range []string{"broker", "publisher", "consumer"} {
		pid, _ := strconv.Atoi(o.inspect(service, "{{.State.Pid}}"))
		if pid == 0 {
			o.t.Fatalf("the %s died: %s", service, o.inspect(service, "{{json .State}}"))
		}
		// The consumer runs under an init.
		if child, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid)); len(child) > 0 {
			pid, _ = strconv.Atoi(strings.Fields(string(child))[0])
		}
		peaks = append(peaks, fmt.Sprintf("%s %d MiB", service, process.PeakRSS(o.t, pid)>>20))
	}
	o.t.Logf("  peak memory so far: %s", strings.Join(peaks, ", "))
}

func (o overload) awaitDrained() {
	management := o.broker().Management(o.t)
	wait.Until(o.t, "the consumer to catch up", func() bool {
		queue, err := management.GetQueue("/", "tasks")
		return err == nil && queue.Messages == 0
	})
}
