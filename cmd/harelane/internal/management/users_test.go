package management_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/harelane/harelane/cmd/harelane/internal/management"
)

// The RabbitMQ of the tests still shows hashes, so a small server gives these answers.
func TestNewTagsNeverEraseAHiddenPassword(t *testing.T) {
	for account, refused := range map[string]bool{
		`{"name":"ada","tags":[],"has_password":true}`:  true,
		`{"name":"ada","tags":[]}`:                      true,
		`{"name":"ada","tags":[],"has_password":false}`: false,
		`{"name":"ada","tags":[],"password_hash":""}`:   false,
	} {
		var changed atomic.Bool
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut {
				changed.Store(true)
			}
			_, _ = io.WriteString(w, account)
		}))
		t.Cleanup(server.Close)
		client, err := management.New(t.Context(), management.Config{URL: server.URL})
		if err != nil {
			t.Fatal(err)
		}
		err = client.SetTags("ada", []string{"monitoring"})
		if changed.Load() == refused || (err != nil) != refused || refused && !strings.Contains(err.Error(), "set_user_tags") {
			t.Errorf("%s: changed %t, with error %v", account, changed.Load(), err)
		}
	}
}
