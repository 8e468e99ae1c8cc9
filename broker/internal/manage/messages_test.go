package manage

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/vhost"
)

// stalledReader is a client that takes no answer until it is released.
type stalledReader struct {
	*httptest.ResponseRecorder
	answers *atomic.Int32
	release <-chan struct{}
}

func (r stalledReader) Write(body []byte) (int, error) {
	r.answers.Add(1)
	<-r.release
	return r.ResponseRecorder.Write(body)
}

func TestOnlyAFewAnswersWithMessagesAreInMemoryAtOnce(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ok := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		stored, err := store.Open(disktest.New(1).Mount(), store.Options{LogSize: 1 << 20})
		ok(err)
		node, err := vhost.Open(stored, vhost.Config{})
		ok(err)
		defer node.Close()
		users, err := access.Open(access.Config{Store: node, TrustedNetwork: true})
		ok(err)
		s := New(Config{Node: node, Access: users})
		defer s.Close()
		v, _ := node.VHost("/")
		_, err = v.DeclareQueue(nil, vhost.QueueSpec{Name: "q"})
		ok(err)

		var answers atomic.Int32
		handler, release, statuses := s.Handler(), make(chan struct{}), make(chan int)
		for i := range 2 * maxReaders {
			r := httptest.NewRequest(http.MethodGet, "http://localhost/api/harelane/queues/%2F/q/messages", nil)
			if i%2 == 0 {
				r = httptest.NewRequest(http.MethodPost, "http://localhost/api/queues/%2F/q/get", strings.NewReader(`{"ackmode":"ack_requeue_true"}`))
			}
			r.SetBasicAuth(access.Guest, access.Guest)
			go func() {
				w := stalledReader{httptest.NewRecorder(), &answers, release}
				handler.ServeHTTP(w, r)
				statuses <- w.Code
			}()
		}
		time.Sleep(time.Second)
		if got := answers.Load(); got != maxReaders {
			t.Errorf("%d answers are under way, want %d", got, maxReaders)
		}
		close(release)
		for range 2 * maxReaders {
			if status := <-statuses; status != http.StatusOK {
				t.Errorf("got status %d", status)
			}
		}
	})
}
