//go:build full || peers

package durability

import (
	"slices"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
)

// program is `harelane broker` on a real folder.
type program struct {
	*process.Process
	rabbitmq.Endpoint
	dir string
}

// newProgram prepares a broker, to be run by the wrapper's command if there is one.
func newProgram(t *testing.T, dir string, wrapper ...string) *program {
	t.Helper()
	e := rabbitmq.Guest(loopback.Addr(), loopback.Addr())
	command := slices.Concat(wrapper, []string{process.Binary(t), "broker"})
	env := []string{
		"BROKER_DATA_DIR=" + dir, "BROKER_AMQP_ADDR=" + e.AMQPAddr, "BROKER_HTTP_ADDR=" + e.HTTPAddr,
		"BROKER_METRICS_ADDR=" + loopback.Addr(),
	}
	return &program{process.New(t, command[0], env, command[1:]...), e, dir}
}

// start returns how long it took until a login worked.
func (p *program) start(t *testing.T) time.Duration {
	t.Helper()
	began := time.Now()
	p.Start()
	for {
		conn, err := amqp091.Dial(p.URL())
		took := time.Since(began)
		if err == nil {
			must(t, conn.Close())
			return took
		}
		if p.Exited() || took > time.Minute {
			t.Fatalf("no login: %v\n%s", err, p.Output())
		}
		time.Sleep(time.Millisecond)
	}
}
