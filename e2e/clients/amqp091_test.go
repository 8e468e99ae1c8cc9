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
	"slices"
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
	if len(names) == 0 {
		t.Fatal("found no tests")
	}
	t.Logf("%d tests", len(names))

	// Many allow the broker only 200 ms, which a busy machine can miss. An incompatibility fails every time.
	for try := 0; len(names) > 0; try++ {
		if try == 4 {
			t.Fatalf("%q never passed", names)
		}
		b := testbed.NewBroker(t)
		run := exec.Command("go", "test", "-count=1", "-vet=off", "-v", "-timeout=2m", "-tags=integration", "-run=^("+strings.Join(names, "|")+")$", client)
		run.Env = append(os.Environ(), "AMQP_URL="+b.Via(disguise(t, b.AMQPAddr)).URL())
		output, err := run.CombinedOutput()
		names = slices.DeleteFunc(names, func(name string) bool { return bytes.Contains(output, []byte("\n--- PASS: "+name+" (")) })
		if len(names) > 0 {
			t.Logf("%q did not pass: %v\n%s", names, err, output)
		}
	}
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
