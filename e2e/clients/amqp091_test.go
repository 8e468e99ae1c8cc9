//go:build peers

package clients

import (
	"bytes"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/harelane/harelane/internal/testbed"
)

// The Go client's own integration tests are run from the module cache.
func TestGoClientPassesItsOwnIntegrationTests(t *testing.T) {
	t.Parallel()
	const client = "github.com/rabbitmq/amqp091-go"
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", client).Output()
	check(t, err)
	source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "integration_test.go"))
	check(t, err)
	var names []string
	for _, match := range regexp.MustCompile(`(?m)^func (Test\w+)\(t \*testing\.T\)`).FindAllSubmatch(source, -1) {
		names = append(names, string(match[1]))
	}

	run := exec.Command("go", "test", "-count=1", "-vet=off", "-v", "-timeout=5m", "-tags=integration", "-run=^("+strings.Join(names, "|")+")$", client)
	b := testbed.NewBroker(t)
	run.Env = append(os.Environ(), "AMQP_URL="+b.Via(disguise(t, b.AMQPAddr)).URL())
	output, err := run.CombinedOutput()
	passed := strings.Count(string(output), "\n--- PASS")
	if err != nil || passed == 0 || passed != len(names) {
		t.Fatalf("%d of %d passed: %v\n%s", passed, len(names), err, output)
	}
	t.Logf("%d of %d passed", passed, len(names))
}

// disguise relays connections to a broker, and changes its product name to
// RabbitMQ. Under any other, three of the tests check nothing.
func disguise(t *testing.T, target string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client, target)
		}
	}()
	return listener.Addr().String()
}

func relay(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		_, _ = io.Copy(server, client)
		server.Close()
	}()
	start := make([]byte, 4096) // connection.start comes in one piece, and the two names are equally long
	n, _ := server.Read(start)
	renamed := bytes.Replace(start[:n], []byte("Harelane"), []byte("RabbitMQ"), 1)
	_, _ = io.Copy(client, io.MultiReader(bytes.NewReader(renamed), server))
}
