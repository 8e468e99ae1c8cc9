// Command harelane runs Harelane's services, and looks after their queues.
// `harelane help` lists what it can do.
package main

import (
	"context"
	"os"

	"github.com/harelane/harelane/cmd/harelane/internal/cli"
	"github.com/harelane/harelane/pkg/service"
)

// version is set by the linker: -ldflags "-X main.version=1.2.3".
var version string

func main() {
	ctx, stop := service.SignalContext(context.Background())
	status := cli.Run(ctx, version, os.Args[1:])
	stop()
	os.Exit(status)
}
