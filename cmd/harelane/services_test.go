package main

import (
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/proxy"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/message"
)

// site has free addresses and a data folder for all three services.
type site struct {
	rabbitmq.Endpoint
	publisher, data string
	env             []string
}

func newSite(t *testing.T, more ...string) site {
	s := site{Endpoint: nowhere(), publisher: loopback.Addr(), data: t.TempDir()}
	s.Password, s.VHost = "p@ss:w/rd#1", "my shop/eu"
	s.env = append(s.Env(
		"BROKER_DATA_DIR="+s.data,
		"BROKER_HTTP_ADDR="+s.HTTPAddr,
		"BROKER_METRICS_ADDR="+loopback.Addr(),
		"PUBLISHER_ADDR="+s.publisher,
		"CONSUMER_ADDR="+loopback.Addr(),
		"PUBLISH_TIMEOUT="+wait.Patience.String(),
	), more...)
	return s
}

func awaitHealthy(t *testing.T, env []string, service string) {
	t.Helper()
	wait.Until(t, service+" to be ready", func() bool { return harelane(t, env, "", "health", service).status == 0 })
}

// bundledProcess runs the bundled broker, whichever broker the other tests use.
func bundledProcess(t *testing.T) rabbitmq.Endpoint {
	t.Helper()
	s := newSite(t)
	process.Harelane(t, s.env, "broker")
	awaitHealthy(t, s.env, "broker")
	return s.Endpoint
}

func post(t *testing.T, client *http.Client, url, body string) {
	t.Helper()
	res, err := client.Post(url, "text/plain", strings.NewReader(body))
	check(t, err)
	check(t, res.Body.Close())
	if res.StatusCode != http.StatusAccepted {
		t.Fatalf("POST %s: %s", url, res.Status)
	}
}

func TestUpKeepsItsBrokerUntilARunningJobIsAcked(t *testing.T) {
	t.Parallel()
	s := newSite(t, "RABBIT_URL="+nowhere().URL())
	gate := filepath.Join(t.TempDir(), "gate")
	up := process.Harelane(t, s.env, "up", "--", "sh", "-c", `touch "$0.reached"; until [ -e "$0" ]; do sleep 0.01; done`, gate)
	up.WaitOutput("ignores RABBIT_HOST and RABBIT_URL")
	awaitHealthy(t, s.env, "up")
	post(t, http.DefaultClient, "http://"+s.publisher+"/publish", "slow")
	wait.Until(t, "the job to start", func() bool {
		_, err := os.Stat(gate + ".reached")
		return err == nil
	})

	up.Signal(syscall.SIGTERM)
	wait.Until(t, "the publisher to stop", func() bool { return !process.Ready("http://" + s.publisher + "/healthz") })
	check(t, os.WriteFile(gate, nil, 0o600))
	if status := up.Wait(); status != 0 {
		t.Fatalf("exit status %d", status)
	}

	broker := process.Harelane(t, s.env, "broker")
	awaitHealthy(t, s.env, "broker")
	if left := connect(t, s.Endpoint).depth("tasks"); left != 0 {
		t.Errorf("%d finished jobs are back in the queue", left)
	}
	if status := broker.Stop(); status != 0 {
		t.Errorf("the broker's exit status is %d", status)
	}
	harelane(t, s.env, "", "salvage").exits(0)
	harelane(t, s.env, "", "salvage", filepath.Join(s.data, "typo")).exits(1, "no such file")
}

func TestUpAndItsCommandsWorkOverTLS(t *testing.T) {
	t.Parallel()
	certificate := loopback.NewCertificate(t)
	s := newSite(t, "TLS_CERT_FILE="+certificate.CertFile, "TLS_KEY_FILE="+certificate.KeyFile)
	up := process.Harelane(t, s.env, "up")
	awaitHealthy(t, s.env, "up")

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: certificate.ClientConfig()}}
	post(t, client, "https://"+s.publisher+"/publish", "sealed")
	up.WaitOutput("sealed")

	secure := "RABBIT_MANAGEMENT_URL=https://" + s.HTTPAddr
	harelane(t, s.Env(secure, "RABBIT_CA_FILE="+certificate.CAFile), "", "queues").exits(0, "tasks")
	harelane(t, s.Env(secure), "", "queues").exits(1, "certificate", "RABBIT_CA_FILE")
}

func TestServiceThatCannotStartSaysWhyAndExitsWithOne(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	harelane(t, append(s.env, "WORKERS=many", "LOG_LEVEL=loud"), "", "up").exits(1, `WORKERS is "many"`, `LOG_LEVEL is "loud"`)
	harelane(t, s.env, "", "up", "--", "./no-such-worker").exits(1, "no-such-worker")

	taken, err := net.Listen("tcp", s.publisher)
	check(t, err)
	defer taken.Close()
	harelane(t, s.env, "", "up").exits(1, "already in use", "PUBLISHER_ADDR")
}

func TestHealthFollowsTheServiceThatRuns(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/proc/self"); err != nil {
		t.Skip("finding a service needs /proc")
	}
	// Under a name of its own, the program sees none of the other tests' services.
	program := filepath.Join(t.TempDir(), "harelane-"+message.NewID())
	check(t, os.Symlink(process.Binary(t), program))
	broker := testbed.NewBroker(t)
	link := proxy.Start(t, broker.AMQPAddr)
	env := broker.Via(link.Addr()).Env("CONSUMER_ADDR=" + loopback.Addr())
	says := func(status int, phrase string) func() bool {
		return func() bool {
			probe := process.Start(t, program, env, "health")
			return probe.Wait() == status && strings.Contains(probe.Output(), phrase)
		}
	}

	wait.Until(t, "no service", says(1, "no harelane service runs here"))
	process.Start(t, program, env, "consumer", "--", "echo", "broker")
	wait.Until(t, "a ready consumer", says(0, "The consumer is ready"))
	link.Refuse()
	wait.Until(t, "a consumer without its broker", says(1, "the consumer is not ready: 503"))
}
