package testbed

import (
	"fmt"
	"os"
	"testing"

	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
)

// BrokerProcess is a broker of either kind in a process of its own, which a test may kill.
type BrokerProcess struct {
	Broker

	// Bundled is the process of the bundled broker, and nil on RabbitMQ.
	Bundled *process.Process
	rabbit  *rabbitmq.Server
}

// ProcessOptions shapes a BrokerProcess.
type ProcessOptions struct {
	Dir          string   // holds all its files
	Env          []string // settings of the bundled broker, as NAME=value
	RabbitConfig []string // lines of rabbitmq.conf
}

// NewBrokerProcess starts a broker in a temporary folder. Only the bundled one reads env.
func NewBrokerProcess(t testing.TB, env ...string) *BrokerProcess {
	t.Helper()
	return StartBrokerProcess(t, ProcessOptions{Dir: t.TempDir(), Env: env})
}

// StartBrokerProcess returns once the broker is ready. It is killed when the test ends.
func StartBrokerProcess(t testing.TB, options ProcessOptions) *BrokerProcess {
	t.Helper()
	if OnRabbitMQ() {
		return startRabbitProcess(t, options)
	}
	b := &BrokerProcess{
		Endpoint:    rabbitmq.Guest(loopback.Addr(), loopback.Addr()),
		MetricsAddr: loopback.Addr(),
		t:           t,
	}
	b.Bundled = process.New(t, process.Binary(t), append([]string{
		"BROKER_DATA_DIR=" + options.Dir,
		"BROKER_AMQP_ADDR=" + b.AMQPAddr,
		"BROKER_HTTP_ADDR=" + b.HTTPAddr,
		"BROKER_METRICS_ADDR=" + b.MetricsAddr,
	}, options.Env...), "broker")
	b.start = func() error {
		b.Bundled.Start()
		b.Bundled.WaitReady("http://" + b.MetricsAddr + "/metrics")
		return nil
	}
	b.stop = func() error {
		if status := b.Bundled.Stop(); status != 0 {
			return fmt.Errorf("exit status %d", status)
		}
		return nil
	}
	b.Start()
	return b
}

func startRabbitProcess(t testing.TB, options ProcessOptions) *BrokerProcess {
	t.Helper()
	server, err := rabbitmq.Launch(options.Dir, rabbitmq.Options{Config: options.RabbitConfig})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return &BrokerProcess{
		Endpoint: server.Endpoint, t: t, start: server.Start, stop: server.Stop,
		rabbit: server,
	}
}

// Kill is kill -9. It returns once the process is gone.
func (b *BrokerProcess) Kill() {
	b.t.Helper()
	if b.rabbit != nil {
		b.do("kill", b.rabbit.Kill)
		return
	}
	b.Bundled.Kill()
}

// MakeKillable comes between declaring queues and the first Kill. RabbitMQ 4.2.5 can lose a quorum
// queue for good if it is killed soon after the declaration; a clean restart writes everything out.
func (b *BrokerProcess) MakeKillable() {
	b.t.Helper()
	if b.rabbit != nil {
		b.Restart()
	}
}

// PID returns the id of the latest run.
func (b *BrokerProcess) PID() int {
	if b.rabbit != nil {
		return b.rabbit.Process().Pid
	}
	return b.Bundled.PID()
}

// Exited reports whether the latest run has ended.
func (b *BrokerProcess) Exited() bool {
	if b.rabbit != nil {
		return b.rabbit.Exited()
	}
	return b.Bundled.Exited()
}

// Signal sends sig, unless the broker has ended.
func (b *BrokerProcess) Signal(sig os.Signal) {
	if b.rabbit != nil {
		_ = b.rabbit.Process().Signal(sig)
		return
	}
	b.Bundled.Signal(sig)
}
