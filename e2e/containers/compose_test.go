//go:build compose

package containers_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/service"
)

// newBundled is a project of the top folder's file, in which a stall of the machine causes no refusal or repeat.
func newBundled(t *testing.T, settings ...string) *project {
	return newProject(t, []string{"docker-compose.yml"}, append(settings, "PUBLISH_TIMEOUT=1m", "RABBIT_HEARTBEAT=1m")...)
}

func TestThreeReplicasPrintEachDictionaryWordOnce(t *testing.T) {
	p := newBundled(t)
	p.up("--scale", "consumer=3")
	words := dictionary(t, 3000)
	postWithCurl(t, p.publisher+"/publish", words)

	var printed []string
	var shares []int
	wait.Until(t, "every word to be printed", func() bool {
		printed, shares = nil, nil
		for _, replica := range p.containers("consumer") {
			lines := p.printed(replica)
			shares = append(shares, len(lines))
			for _, line := range lines {
				printed = append(printed, line[strings.LastIndexByte(line, ' ')+1:])
			}
		}
		return len(printed) >= len(words)
	})
	t.Logf("%d words, shared as %v; the image has %s bytes", len(printed), shares,
		strings.TrimSpace(run(t, "docker", "image", "inspect", "--format", "{{.Size}}", "harelane")))
	slices.Sort(words)
	slices.Sort(printed)
	if !slices.Equal(printed, words) {
		t.Error("the printed words are not the posted ones, each once")
	}
	if len(shares) != 3 || slices.Min(shares) < len(words)/10 {
		t.Errorf("the replicas printed %v words; each of three should have a share", shares)
	}
}

func TestAnotherPortAndAnAwkwardPasswordWork(t *testing.T) {
	const password = "p@ss:w/rd#1"
	p := newBundled(t, "RABBIT_USER=shop", "RABBIT_PASSWORD="+password, "RABBIT_VHOST=eu", `QUEUE="orders"`, "SHUTDOWN_TIMEOUT=30sec")
	p.up()
	postWithCurl(t, p.publisher+"/publish", []string{"first-order"})
	p.awaitPrinted("first-order")

	shop := p.broker()
	shop.User, shop.Password, shop.VHost = "shop", password, "eu"
	if _, err := shop.Channel(t).QueueDeclarePassive("orders", true, false, false, false, nil); err != nil {
		t.Errorf("look at the queue through the published port: %v", err)
	}
	if queues := p.compose("exec", "-T", "consumer", "harelane", "queues"); !strings.Contains(queues, "orders") {
		t.Errorf("harelane queues, in a container, printed:\n%s", queues)
	}
	if strings.Contains(p.compose("logs"), password) {
		t.Error("the password is in the logs")
	}
}

func TestJobsOutliveTheContainers(t *testing.T) {
	p := newBundled(t)
	p.up("broker", "publisher")
	postWithCurl(t, p.publisher+"/publish", []string{"kept-in-the-volume"})
	p.compose("stop")
	for _, service := range []string{"broker", "publisher"} {
		if state := p.inspect(service, "{{.Config.User}} {{.State.ExitCode}}"); state != "65532:65532 0" {
			t.Errorf("%s: user and exit status are %q", service, state)
		}
	}
	p.compose("down")
	p.up()
	p.awaitPrinted("kept-in-the-volume")
}

func TestPairReachesABrokerAndAWebhookOnThisMachine(t *testing.T) {
	password := rand.Text()
	own := testbed.NewBundled(t, broker.Config{AMQPAddr: "0.0.0.0:0", User: "shop", Password: service.Secret(password)})
	listener, err := net.Listen("tcp", "0.0.0.0:0")
	if err != nil {
		t.Fatal(err)
	}
	jobs := make(chan string, 10)
	webhook := &http.Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		jobs <- string(body)
	})}
	go func() { _ = webhook.Serve(listener) }()
	defer webhook.Close()
	thisMachine := func(addr string) string {
		_, port, _ := net.SplitHostPort(addr)
		return "host.docker.internal:" + port
	}

	p := newBundled(t, "RABBIT_HOST="+thisMachine(own.AMQPAddr), "RABBIT_USER=shop", "RABBIT_PASSWORD="+password,
		"WEBHOOK_URL=http://"+thisMachine(listener.Addr().String())+"/jobs")
	p.up("--scale", "broker=0")
	postWithCurl(t, p.publisher+"/publish", []string{"out-and-back"})
	if job := wait.Receive(t, "the webhook's job", jobs); job != "out-and-back" {
		t.Errorf("the webhook got %q", job)
	}
}

func TestEveryFileOutwaitsTheDrainUsesItsBrokerAndPublishesOnLoopbackOnly(t *testing.T) {
	const longestDrain, url = 24 * time.Hour, "amqp://elsewhere.invalid"
	for file, wantURL := range map[string]string{"docker-compose.yml": url, "deploy/compose/rabbitmq.yml": "", "deploy/compose/cluster.yml": ""} {
		var config struct {
			Services map[string]struct {
				Grace       string `json:"stop_grace_period"`
				Environment map[string]string
				Ports       []struct {
					Host string `json:"host_ip"`
				}
			}
		}
		text := newProject(t, []string{file}, "RABBIT_URL="+url, "SHUTDOWN_TIMEOUT=1 day").compose("config", "--format", "json")
		if err := json.Unmarshal([]byte(text), &config); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"publisher", "consumer"} {
			if grace, _ := time.ParseDuration(config.Services[name].Grace); grace <= longestDrain {
				t.Errorf("%s: %s gets %v to drain for up to %v", file, name, grace, longestDrain)
			}
			if got := config.Services[name].Environment["RABBIT_URL"]; got != wantURL {
				t.Errorf("%s: %s has RABBIT_URL=%s", file, name, got)
			}
		}
		for name, service := range config.Services {
			for _, port := range service.Ports {
				if port.Host != "127.0.0.1" {
					t.Errorf("%s: %s publishes a port on %q", file, name, port.Host)
				}
			}
		}
	}
}

func TestWorkerThatIgnoresSIGTERMHoldsUpAStopOnlyBriefly(t *testing.T) {
	var config struct {
		Services map[string]struct {
			Grace string `json:"stop_grace_period"`
		}
	}
	if err := json.Unmarshal([]byte(newBundled(t).compose("config", "--format", "json")), &config); err != nil {
		t.Fatal(err)
	}
	const defaultDrain = 25 * time.Second
	if grace, _ := time.ParseDuration(config.Services["consumer"].Grace); grace <= defaultDrain || grace > time.Minute {
		t.Errorf("Compose waits %v for a consumer that drains for %v", grace, defaultDrain)
	}
}

// dictionary picks words from all over the system's list, apostrophes and accents included.
func dictionary(t *testing.T, count int) []string {
	text, err := os.ReadFile("/usr/share/dict/words")
	if err != nil {
		t.Fatalf("%v: install Debian's wamerican", err)
	}
	all := strings.Fields(string(text))
	words := make([]string, count)
	for i := range words {
		words[i] = all[i*len(all)/count]
	}
	return words
}

// postWithCurl is "curl -d WORD URL" for each word, from one curl process.
func postWithCurl(t *testing.T, url string, words []string) {
	var requests []string
	for _, word := range words {
		requests = append(requests, fmt.Sprintf("url = %s\ndata = %q\nwrite-out = \"status=%%{http_code}\"\n", url, word))
	}
	config := filepath.Join(t.TempDir(), "requests")
	if err := os.WriteFile(config, []byte(strings.Join(requests, "next\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	answers := run(t, "curl", "--silent", "--show-error", "--config", config)
	if accepted := strings.Count(answers, "status=202"); accepted != len(words) {
		t.Fatalf("%d of %d requests got 202: %.500s", accepted, len(words), answers)
	}
}
