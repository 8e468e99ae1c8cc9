//go:build compose

package containers_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed/wait"
)

var bundled = []string{"docker-compose.yml"}

func TestThreeReplicasPrintEachDictionaryWordOnce(t *testing.T) {
	p := newProject(t, bundled)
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
	p := newProject(t, bundled, "RABBIT_USER=shop", "RABBIT_PASSWORD="+password, "RABBIT_VHOST=eu", `QUEUE="orders"`)
	p.up()
	postWithCurl(t, p.publisher+"/publish", []string{"first-order"})
	p.awaitPrinted("first-order")

	broker := p.broker()
	broker.User, broker.Password, broker.VHost = "shop", password, "eu"
	if _, err := broker.Channel(t).QueueDeclarePassive("orders", true, false, false, false, nil); err != nil {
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
	p := newProject(t, bundled)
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

func TestEveryFileOutwaitsTheDrainAndPublishesOnLoopbackOnly(t *testing.T) {
	timeouts := map[string]time.Duration{"": 25 * time.Second, "90": 90 * time.Second, "2m": 2 * time.Minute}
	for _, file := range []string{"docker-compose.yml", "deploy/compose/rabbitmq.yml", "deploy/compose/cluster.yml"} {
		for setting, timeout := range timeouts {
			var config struct {
				Services map[string]struct {
					Grace string `json:"stop_grace_period"`
					Ports []struct {
						Host string `json:"host_ip"`
					}
				}
			}
			text := newProject(t, []string{file}, "SHUTDOWN_TIMEOUT="+setting).compose("config", "--format", "json")
			if err := json.Unmarshal([]byte(text), &config); err != nil {
				t.Fatal(err)
			}
			for _, name := range []string{"publisher", "consumer"} {
				if grace, _ := time.ParseDuration(config.Services[name].Grace); grace <= timeout {
					t.Errorf("%s: %s gets %v to drain for %v", file, name, grace, timeout)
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
