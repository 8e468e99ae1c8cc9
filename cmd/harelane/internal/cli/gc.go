package cli

import (
	"errors"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.uber.org/zap"
)

const (
	// memoryShare of a container's limit is the Go runtime's. The rest is for
	// the program's text, socket buffers, and a handler's processes.
	memoryShare = 0.8

	// A service's live heap is a few megabytes, at which size Go would collect
	// dozens of times a second. Ballast that is never touched takes no memory
	// itself, and lets this much more garbage gather between collections.
	extraGarbage = 16 << 20

	// The heap may grow by so many percent between collections. A broker's is
	// message bodies, which are cheap to collect and should not be kept twice over.
	usualGrowth, brokerGrowth = 100, 50
)

// tuneGC suits the garbage collector to a service, unless GOMEMLIMIT and GOGC
// already do. Call the result when the service has ended.
func tuneGC(log *zap.Logger, growth int64) (release func()) {
	limit, err := memlimit.Set(memlimit.WithRatio(memoryShare))
	if err != nil && !errors.Is(err, memlimit.ErrNoCgroup) && !errors.Is(err, memlimit.ErrCgroupsNotSupported) {
		log.Warn("cannot read the container's memory limit; if it has one, set GOMEMLIMIT", zap.Error(err))
	}
	var ballast []byte
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(int(growth))
		ballast = make([]byte, min(extraGarbage*100/growth, limit/16))
	}
	return func() { runtime.KeepAlive(ballast) }
}
