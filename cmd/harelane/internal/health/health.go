// Package health finds out which services run beside this process, and
// whether they are ready.
package health

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"

	"github.com/harelane/harelane/pkg/service"
)

// timeout is below the image's, so that Docker records the reason.
const timeout = 4 * time.Second

// Running returns those of commands that some process of this program runs.
// In a container, that is the container's service.
func Running(commands []string) []string {
	processes, _ := procfs.AllProcs() // none without /proc
	var running []string
	for _, process := range processes {
		args, _ := process.CmdLine()
		if len(args) < 2 || filepath.Base(args[0]) != filepath.Base(os.Args[0]) {
			continue
		}
		if i := slices.IndexFunc(args, func(arg string) bool { return slices.Contains(commands, arg) }); i > 0 && isCommand(args, i) {
			running = append(running, args[i])
		}
	}
	slices.Sort(running)
	return slices.Compact(running)
}

// Probe returns nil if the service that listens on an address is ready, and otherwise its reason.
func Probe(ctx context.Context, listen string, secure bool) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, service.URL(listen, secure)+"/readyz", nil)
	if err != nil {
		return err
	}
	// The certificate is for the service's public name. Nothing is sent, and nothing leaves this machine.
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	defer transport.CloseIdleConnections()
	res, err := transport.RoundTrip(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode == http.StatusOK {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(res.Body, 1000))
	return fmt.Errorf("%s: %s", res.Status, strings.TrimSpace(string(reason)))
}

// isCommand tells `harelane broker` from `harelane health broker`. Only flags come before a command.
func isCommand(args []string, i int) bool { return i == 1 || strings.HasPrefix(args[1], "-") }
