package ledger

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/harelane/harelane/internal/testbed/wait"
)

const (
	senders   = 16 // for each publisher
	batchSize = 20
)

// Plan describes a load.
type Plan struct {
	URLs  []string // the publishers
	Rate  int      // requests per second, over all publishers
	Kinds []Kind   // each request draws one; Plain if empty
	Seed  uint64
}

// Traffic is what the senders saw.
type Traffic struct {
	Accepted   int         // requests
	Failed     map[int]int // requests by status, which is 0 if no answer came
	LongestGap time.Duration
	Slowest    time.Duration
}

// Load is a steady stream of requests, whose jobs go into a ledger.
type Load struct {
	t       testing.TB
	ledger  *Ledger
	client  *http.Client
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu           sync.Mutex
	traffic      Traffic
	lastAccepted time.Time
}

// Start sends requests until Stop, or the end of the test.
func (l *Ledger) Start(t testing.TB, plan Plan) *Load {
	ctx, cancel := context.WithCancel(t.Context())
	load := &Load{
		t:       t,
		ledger:  l,
		client:  &http.Client{Timeout: 3 * wait.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: senders}},
		cancel:  cancel,
		traffic: Traffic{Failed: map[int]int{}},
	}
	if len(plan.Kinds) == 0 {
		plan.Kinds = []Kind{Plain}
	}
	pace := rate.NewLimiter(rate.Limit(plan.Rate), senders)
	for i := range senders * len(plan.URLs) {
		url, random := plan.URLs[i%len(plan.URLs)], rand.New(rand.NewPCG(plan.Seed, uint64(i)))
		load.running.Go(func() {
			for pace.Wait(ctx) == nil {
				load.send(url, plan.Kinds[random.IntN(len(plan.Kinds))])
			}
		})
	}
	t.Cleanup(load.Stop)
	return load
}

// Stop returns once every request under way has ended.
func (l *Load) Stop() {
	l.cancel()
	l.running.Wait()
	l.client.CloseIdleConnections()
}

// Take returns the traffic since the last call.
func (l *Load) Take() Traffic {
	l.mu.Lock()
	defer l.mu.Unlock()
	traffic := l.traffic
	l.traffic = Traffic{Failed: map[int]int{}}
	return traffic
}

// Peek returns the traffic since the last Take.
func (l *Load) Peek() Traffic {
	l.mu.Lock()
	defer l.mu.Unlock()
	traffic := l.traffic
	traffic.Failed = maps.Clone(traffic.Failed)
	return traffic
}

// Advance waits until count more requests have been accepted.
func (l *Load) Advance(count int) {
	l.t.Helper()
	goal := l.Peek().Accepted + count
	wait.Within(l.t, 3*wait.Patience, fmt.Sprint(count, " more requests to be accepted"), func() bool {
		return l.Peek().Accepted >= goal
	})
}

func (l *Load) send(url string, kind Kind) {
	if kind == Batched {
		l.sendBatch(url)
		return
	}
	job := l.ledger.Issue(kind)
	url += "/publish"
	key, copies := "", 1
	switch kind {
	case Delayed:
		url += "?delay=" + job.Delay().String()
	case Keyed:
		key, copies = fmt.Sprint("key-", job.Number), 2
	}
	for range copies {
		if id, ok := l.post(url, key, job.Body()); ok {
			l.ledger.Accept(job, id)
		}
	}
}

func (l *Load) sendBatch(url string) {
	jobs, lines := make([]Job, batchSize), make([]string, batchSize)
	for i := range jobs {
		jobs[i] = l.ledger.Issue(Batched)
		lines[i] = jobs[i].Body()
	}
	if id, ok := l.post(url+"/batch", "", strings.Join(lines, "\n")); ok {
		for i, job := range jobs {
			l.ledger.Accept(job, fmt.Sprintf("%s-%d", id, i+1))
		}
	}
}

func (l *Load) post(url, key, body string) (id string, accepted bool) {
	began := time.Now()
	status, id := l.roundTrip(url, key, body)
	l.record(status, began)
	if status != http.StatusAccepted {
		time.Sleep(50 * time.Millisecond) // as any client backs off
	}
	return id, status == http.StatusAccepted
}

func (l *Load) roundTrip(url, key, body string) (status int, id string) {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader(body))
	if err != nil {
		l.t.Error(err)
		return 0, ""
	}
	if key != "" {
		request.Header.Set("Idempotency-Key", key)
	}
	response, err := l.client.Do(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, ""
	}
	var answer struct{ ID string }
	expected := []int{http.StatusAccepted, http.StatusTooManyRequests, http.StatusServiceUnavailable}
	if json.Unmarshal(text, &answer) != nil || !slices.Contains(expected, response.StatusCode) {
		l.t.Errorf("POST %s: unexpected answer %d: %s", url, response.StatusCode, text)
	}
	return response.StatusCode, answer.ID
}

func (l *Load) record(status int, began time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.traffic.Slowest = max(l.traffic.Slowest, now.Sub(began).Round(time.Millisecond))
	if status != http.StatusAccepted {
		l.traffic.Failed[status]++
		return
	}
	l.traffic.Accepted++
	if !l.lastAccepted.IsZero() {
		l.traffic.LongestGap = max(l.traffic.LongestGap, now.Sub(l.lastAccepted).Round(time.Millisecond))
	}
	l.lastAccepted = now
}
