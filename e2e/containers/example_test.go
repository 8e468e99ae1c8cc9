//go:build compose

package containers_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestScriptWorkerExampleRunsInItsOwnImage(t *testing.T) {
	// The builder's image has a shell, and is here already.
	p := newProject(t, []string{"docker-compose.yml", "examples/script-worker/compose.yml"}, "WORKER_BASE=golang:1.27-alpine")
	building.Do(func() { p.compose("build", "broker") })
	p.up()
	for body, want := range map[string]string{"one two three": "200 OK: 3 words", " ": "502 Bad Gateway: "} {
		response, err := http.Post(p.publisher+"/publish?wait=1m", "text/plain", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		answer, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if got := response.Status + ": " + string(answer); !strings.HasPrefix(got, want) {
			t.Errorf("%q got %s; want %s", body, got, want)
		}
	}
}
