// Package manual_test keeps the README's commands and the manual's links true.
package manual_test

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
)

const goRun = "go run ./cmd/harelane "

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// commands returns the lines of text's indented code that start with prefix.
func commands(t *testing.T, text, prefix string) []string {
	t.Helper()
	var found []string
	for _, match := range regexp.MustCompile(`(?m)^    (`+regexp.QuoteMeta(prefix)+`.*)$`).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("the README has no command that starts with %q", prefix)
	}
	return found
}

// Every way that the README gives to start without Docker must serve every curl command in it.
func TestReadmeCommandsWork(t *testing.T) {
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("needs curl")
	}
	readme := read(t, filepath.Join(process.Root(), "README.md"))
	for _, start := range commands(t, readme, goRun+"up") {
		t.Run(strings.TrimPrefix(start, goRun), func(t *testing.T) {
			t.Parallel()
			publisher, dashboard := loopback.Addr(), loopback.Addr()
			up := process.Harelane(t, []string{
				"PUBLISHER_ADDR=" + publisher, "BROKER_HTTP_ADDR=" + dashboard,
				"BROKER_AMQP_ADDR=" + loopback.Addr(), "BROKER_METRICS_ADDR=" + loopback.Addr(),
			}, strings.Fields(strings.TrimPrefix(start, goRun))...)
			up.WaitReady("http://" + publisher + "/readyz")
			up.WaitReady("http://guest:guest@" + dashboard + "/api/overview")

			counts := strings.HasSuffix(start, "wc -w")
			for _, command := range commands(t, readme, "curl ") {
				status, body := curl(t, command, publisher)
				switch waits := strings.Contains(command, "wait="); {
				case waits && (status != http.StatusOK || counts && body != "3"):
					t.Errorf("%s: got %d %s, not the job's result", command, status, body)
				case !waits && (status != http.StatusAccepted || !strings.Contains(body, `"queue":"tasks"`)):
					t.Errorf("%s: got %d %s", command, status, body)
				}
			}
			if !counts {
				up.WaitOutput("hello")
				up.WaitOutput("POST a job over HTTP") // a line of the batch
			}
			if strings.Contains(up.Output(), `"body":"remind me"`) {
				t.Error("the delayed job ran at once")
			}
			if status := up.Stop(); status != 0 {
				t.Errorf("exit status %d", status)
			}
		})
	}
}

// curl runs a command from the README in the top folder, with the publisher at addr.
func curl(t *testing.T, command, addr string) (status int, body string) {
	t.Helper()
	const documented = "localhost:8080"
	if !strings.Contains(command, documented) {
		t.Fatalf("%s: expected a request to %s", command, documented)
	}
	// A busy machine may need longer than a reader's.
	command = strings.NewReplacer(documented, addr, "wait=5s", "wait=1m").Replace(command)
	shell := exec.CommandContext(t.Context(), "sh", "-c", command+` --silent --show-error --write-out '\n%{http_code}'`)
	shell.Dir, shell.Env = process.Root(), []string{"PATH=" + os.Getenv("PATH")}
	output, err := shell.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	last := strings.LastIndexByte(string(output), '\n')
	status, _ = strconv.Atoi(string(output[last+1:]))
	return status, strings.TrimSpace(string(output[:last]))
}
