package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/harelane/harelane/broker/amqpload"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
)

// A workload starts what it needs on the stage, and measures it.
type workload func(context.Context, *stage) (sample, error)

// stage holds the processes of one measurement.
type stage struct {
	rig      *rig
	name     string
	on       contender
	dir      string
	secure   bool
	duration time.Duration

	broker   rabbitmq.Endpoint
	pids     map[string]int // by role
	cleanups []func() error
}

func (s *stage) close() error {
	var failures []error
	for _, cleanup := range slices.Backward(s.cleanups) {
		failures = append(failures, cleanup())
	}
	return errors.Join(failures...)
}

// openBroker makes a virtual host on the stage's broker. RabbitMQ runs throughout. The bundled
// broker is started anew, so that it can be profiled, but keeps its folder as RabbitMQ does.
func (s *stage) openBroker(ctx context.Context) (rabbitmq.Endpoint, error) {
	if s.on == rabbitMQ {
		s.pids["broker"] = s.rig.rabbit.Process().Pid
		endpoint := s.rig.rabbit.Endpoint
		if s.secure {
			endpoint.AMQPAddr = s.rig.rabbitTLSAddr
		}
		return s.openVHost(endpoint, filepath.Base(s.dir))
	}
	endpoint := rabbitmq.Guest(loopback.Addr(), loopback.Addr())
	err := s.start(s.harelane("broker", []string{
		"BROKER_DATA_DIR=" + filepath.Join(s.rig.dir, "bundled"),
		"BROKER_AMQP_ADDR=" + endpoint.AMQPAddr,
		"BROKER_HTTP_ADDR=" + endpoint.HTTPAddr,
		"BROKER_METRICS_ADDR=" + loopback.Addr(),
	}, "broker"), "broker")
	if err == nil {
		err = s.awaitOK(ctx, s.url(endpoint.HTTPAddr, "/readyz"))
	}
	if err != nil {
		return endpoint, err
	}
	return s.openVHost(endpoint, filepath.Base(s.dir))
}

// openVHost adds a virtual host, which goes when the stage closes.
func (s *stage) openVHost(endpoint rabbitmq.Endpoint, name string) (rabbitmq.Endpoint, error) {
	endpoint.VHost = name
	url := endpoint.ManagementURL()
	if s.on == bundled {
		url = s.url(endpoint.HTTPAddr, "")
	}
	client, err := rabbithole.NewTLSClient(url, endpoint.User, endpoint.Password, s.rig.http.Transport)
	if err != nil {
		return endpoint, err
	}
	s.cleanups = append(s.cleanups, func() error { return discard(client.DeleteVhost(name)) })
	return endpoint, discard(client.PutVhost(name, rabbithole.VhostSettings{}))
}

func discard(res *http.Response, err error) error {
	if err != nil {
		return err
	}
	return res.Body.Close()
}

func (s *stage) target(e rabbitmq.Endpoint) amqpload.Target {
	target := amqpload.Target{Addr: e.AMQPAddr, VHost: e.VHost, User: e.User, Password: e.Password}
	if s.secure {
		target.TLS = s.rig.certificate.ClientConfig()
	}
	return target
}

// clientEnv returns the settings that point a service at the stage's broker, and then more.
func (s *stage) clientEnv(more ...string) []string {
	if s.secure {
		return append(more, "RABBIT_URL=amqps"+strings.TrimPrefix(s.broker.URL(), "amqp"), "RABBIT_CA_FILE="+s.rig.certificate.CAFile)
	}
	return s.broker.Env(more...)
}

func (s *stage) url(addr, path string) string {
	if s.secure {
		return "https://" + addr + path
	}
	return "http://" + addr + path
}

// command prepares a program that sees none of the caller's own settings.
func (s *stage) command(env []string, path string, args ...string) *exec.Cmd {
	cmd := exec.Command(path, args...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	if s.secure {
		cmd.Env = append(cmd.Env, "TLS_CERT_FILE="+s.rig.certificate.CertFile, "TLS_KEY_FILE="+s.rig.certificate.KeyFile)
	}
	cmd.SysProcAttr = process.Tied()
	return cmd
}

func (s *stage) harelane(role string, env []string, args ...string) *exec.Cmd {
	return s.command(env, s.rig.harelane, append(s.profileFlags(role), args...)...)
}

// start runs a service until the stage closes. Its standard output is dropped.
func (s *stage) start(cmd *exec.Cmd, role string) error {
	logFile, err := os.Create(filepath.Join(s.dir, role+".log"))
	if err != nil {
		return err
	}
	defer logFile.Close()
	cmd.Stderr = logFile
	if err := cmd.Start(); err != nil {
		return err
	}
	s.pids[role] = cmd.Process.Pid
	s.cleanups = append(s.cleanups, func() error {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		impatience := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
		defer impatience.Stop()
		if err := cmd.Wait(); err != nil {
			said, _ := os.ReadFile(logFile.Name())
			return fmt.Errorf("%s: %w: %s", role, err, said[max(0, len(said)-2000):])
		}
		return nil
	})
	return nil
}

// output runs a program to its end, and returns what it wrote.
func output(ctx context.Context, cmd *exec.Cmd) (string, error) {
	var said bytes.Buffer
	cmd.Stdout, cmd.Stderr = &said, &said
	if err := cmd.Start(); err != nil {
		return "", err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	if err := cmd.Wait(); err != nil {
		return "", fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), err, &said)
	}
	return said.String(), nil
}

// await polls until check returns nil. It gives up with check's last error,
// when ctx ends or that error has stayed the same for long.
func await(ctx context.Context, check func() error) error {
	var last string
	for changed := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		if err.Error() != last {
			last, changed = err.Error(), time.Now()
		}
		if ctx.Err() != nil || time.Since(changed) > 30*time.Second {
			return err
		}
	}
}

func (s *stage) awaitOK(ctx context.Context, url string) error {
	return await(ctx, func() error {
		_, err := s.get(ctx, url)
		return err
	})
}

func (s *stage) get(ctx context.Context, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	res, err := s.rig.http.Do(req)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	body, err := io.ReadAll(res.Body)
	if res.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET %s: %s: %s", url, res.Status, body)
	}
	return string(body), err
}

// counter sums the series of a service's metric that match the pattern.
func (s *stage) counter(ctx context.Context, addr string, series *regexp.Regexp) (int64, error) {
	metrics, err := s.get(ctx, s.url(addr, "/metrics"))
	var sum float64
	for line := range strings.Lines(metrics) {
		if series.MatchString(line) {
			fields := strings.Fields(line)
			value, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
			sum += value
		}
	}
	return int64(sum), err
}
