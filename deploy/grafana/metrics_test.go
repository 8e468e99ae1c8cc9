package grafana

import (
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/wait"
)

func TestEveryMetricNamedIsExported(t *testing.T) {
	broker, publisher, consumer := loopback.Addr(), loopback.Addr(), loopback.Addr()
	up := process.Harelane(t, []string{
		"BROKER_DATA_DIR=" + t.TempDir(),
		"BROKER_AMQP_ADDR=" + loopback.Addr(),
		"BROKER_HTTP_ADDR=" + loopback.Addr(),
		"BROKER_METRICS_ADDR=" + broker,
		"PUBLISHER_ADDR=" + publisher,
		"CONSUMER_ADDR=" + consumer,
	}, "up")
	up.WaitReady("http://" + publisher + "/readyz")
	up.WaitReady("http://" + consumer + "/readyz")

	// A queue reports its oldest message only while it holds one.
	fetch(t, http.MethodPost, "http://"+publisher+"/publish?delay=1h")
	var exported string
	wait.Until(t, "the message to be queued", func() bool {
		exported = fetch(t, http.MethodGet, "http://"+broker+"/metrics/per-object")
		return strings.Contains(exported, "head_message")
	})
	exported += fetch(t, http.MethodGet, "http://"+publisher+"/metrics")
	exported += fetch(t, http.MethodGet, "http://"+consumer+"/metrics")

	for _, file := range []string{"dashboard.json", "alerts.yml"} {
		names := regexp.MustCompile(`\b(rabbitmq|harelane)_\w+`).FindAllString(read(t, file), -1)
		if len(names) == 0 {
			t.Errorf("%s names no metric", file)
		}
		for _, name := range names {
			if !strings.Contains(exported, "\n"+name+" ") && !strings.Contains(exported, "\n"+name+"{") {
				t.Errorf("%s names %s, which no service exports", file, name)
			}
		}
	}
}

func fetch(t *testing.T, method, url string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s %s %v", method, url, response.Status, body, err)
	}
	return string(body)
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}
