//go:build soak && linux

package soak_test

import (
	"os"
	"syscall"
	"time"

	"github.com/harelane/harelane/internal/testbed/proxy"
)

// A fault breaks something, and returns once it has mended it.
type fault struct {
	name  string
	cause func()
}

// misbehave causes faults one after another, in shuffled rounds, and samples resources between them.
func (r *rig) misbehave(length time.Duration, faults []fault, counts map[string]int) samples {
	taken := samples{}
	for i, end := 0, time.Now().Add(length); time.Now().Before(end); i = (i + 1) % len(faults) {
		if i == 0 {
			r.random.Shuffle(len(faults), func(a, b int) { faults[a], faults[b] = faults[b], faults[a] })
		}
		faults[i].cause()
		counts[faults[i].name]++
		r.checkAlive(faults[i].name)
		r.load.Advance(*requestRate / 2)
		r.sample(taken)
	}
	return taken
}

func (r *rig) checkAlive(after string) {
	if r.broker.Exited() {
		r.t.Fatalf("the broker exited after %q", after)
	}
	for _, replica := range append(r.publishers[:], r.consumers[:]...) {
		if replica.Exited() {
			r.t.Fatalf("%s exited after %q", replica, after)
		}
	}
}

func (r *rig) faults() []fault {
	publisher, consumer := r.publishers[1], r.consumers[1]
	return []fault{
		{"kill publisher", publisher.kill},
		{"kill consumer", consumer.kill},
		{"restart publisher", func() { r.restart(publisher) }},
		{"restart consumer", func() { r.restart(consumer) }},
		{"pause publisher", func() { r.pause(r.publishers[r.random.IntN(2)].Signal) }},
		{"pause consumer", func() { r.pause(r.consumers[r.random.IntN(2)].Signal) }},
		{"pause broker", func() { r.pause(r.broker.Signal) }},
		{"cut", func() { r.anyLink().Cut() }},
		{"refuse", func() { r.disturb((*proxy.Proxy).Refuse) }},
		{"stall", func() { r.disturb((*proxy.Proxy).Stall) }},
		{"swallow", func() { r.disturb((*proxy.Proxy).Swallow) }},
		{"fill disk", func() { r.disk.fillFor(r.span()) }},
	}
}

func (r *rig) brokerRestarts() []fault {
	kill := fault{"kill broker", func() {
		r.broker.Kill()
		r.broker.Start()
	}}
	return []fault{kill, kill, {"restart broker", r.broker.Restart}}
}

// span draws the length of a fault. One in twenty outlasts heartbeats and PUBLISH_TIMEOUT, if the run has room.
func (r *rig) span() time.Duration {
	longest := 1500 * time.Millisecond
	if r.random.IntN(20) == 0 {
		longest = max(longest, min(40*time.Second, *duration/10))
	}
	return time.Duration(r.random.Int64N(int64(longest)))
}

func (r replica) kill() {
	r.Restart()
	r.AwaitReady()
}

func (r *rig) restart(replica replica) {
	if status := replica.Stop(); status != 0 {
		r.t.Errorf("%s exited with status %d on SIGTERM", replica, status)
	}
	replica.Start()
	replica.AwaitReady()
}

func (r *rig) pause(signal func(os.Signal)) {
	signal(syscall.SIGSTOP)
	time.Sleep(r.span())
	signal(syscall.SIGCONT)
}

func (r *rig) anyLink() *proxy.Proxy {
	return append(r.publishers[:], r.consumers[:]...)[r.random.IntN(4)].link
}

func (r *rig) disturb(begin func(*proxy.Proxy)) {
	link := r.anyLink()
	begin(link)
	time.Sleep(r.span())
	link.Resume()
}
