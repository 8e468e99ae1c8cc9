//go:build compose || full

// Package containers_test runs the shipped Compose files on a Docker engine.
package containers_test

import (
	"bytes"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
)

// A project is one Compose stack, on free ports and under a name of its own, so that it disturbs no other.
type project struct {
	t         *testing.T
	name      string
	flags     []string
	envFile   string
	addr      map[string]string // by the setting that holds its port
	publisher string            // base URL
}

// newProject prepares the given files, with settings as the lines of .env.
func newProject(t *testing.T, files []string, settings ...string) *project {
	p := &project{
		t:       t,
		name:    "harelane-test-" + strings.ToLower(rand.Text()[:8]),
		envFile: filepath.Join(t.TempDir(), ".env"),
		addr:    map[string]string{},
	}
	for _, name := range []string{"PUBLISHER_PORT", "RABBIT_PORT", "MANAGEMENT_PORT", "MQTT_PORT", "STOMP_PORT"} {
		port := strconv.Itoa(loopback.Port())
		p.addr[name] = "127.0.0.1:" + port
		settings = append(settings, name+"="+port)
	}
	p.publisher = "http://" + p.addr["PUBLISHER_PORT"]
	if err := os.WriteFile(p.envFile, []byte(strings.Join(settings, "\r\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	p.flags = []string{"compose", "--project-name", p.name, "--env-file", p.envFile}
	for _, file := range files {
		p.flags = append(p.flags, "--file", file)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("last logs:\n%s", p.compose("logs", "--tail", "25"))
		}
		p.compose("down", "--volumes", "--timeout", "0")
	})
	return p
}

var building sync.Once

// up starts the stack and waits for its health checks. The first call of a run rebuilds the image.
func (p *project) up(args ...string) {
	p.t.Helper()
	building.Do(func() { args = append(args, "--build") })
	p.compose(append([]string{"up", "--detach", "--wait"}, args...)...)
}

func (p *project) compose(args ...string) string {
	p.t.Helper()
	return run(p.t, "docker", append(p.flags[:len(p.flags):len(p.flags)], args...)...)
}

func (p *project) broker() rabbitmq.Endpoint {
	return rabbitmq.Guest(p.addr["RABBIT_PORT"], p.addr["MANAGEMENT_PORT"])
}

func (p *project) containers(service string) []string {
	p.t.Helper()
	return strings.Fields(p.compose("ps", "--all", "--quiet", service))
}

// inspect fills a Go template from the first container of a service.
func (p *project) inspect(service, template string) string {
	p.t.Helper()
	return strings.TrimSpace(run(p.t, "docker", "inspect", "--format", template, p.containers(service)[0]))
}

// printed returns what a container wrote to standard output.
func (p *project) printed(container string) []string {
	p.t.Helper()
	return strings.FieldsFunc(run(p.t, "docker", "logs", container), func(r rune) bool { return r == '\n' })
}

func (p *project) awaitPrinted(text string) {
	p.t.Helper()
	wait.Until(p.t, "a consumer to print "+text, func() bool {
		return strings.Contains(p.compose("logs", "consumer"), text)
	})
}

// inherited leaves out a developer's own settings, which would override a project's and could name a real broker.
var inherited = regexp.MustCompile(`^(PATH|HOME|TMPDIR|SSH_AUTH_SOCK|(DOCKER|BUILDX|XDG)_\w+)=`)

// run runs a program in the repository's top folder and returns its standard output.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = process.Root(), &stderr
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return !inherited.MatchString(variable) })
	stdout, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s\n%s", program, strings.Join(args, " "), err, stdout, &stderr)
	}
	return string(stdout)
}
