//go:build peers

package manage_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sys/unix"

	"github.com/harelane/harelane/broker"
)

const (
	isolatedVariable   = "HARELANE_TEST_ISOLATED"
	brokerIP, clientIP = "192.0.2.1", "192.0.2.2"
)

// The test runs itself again in a new network namespace, where the broker may
// listen on every interface, and joins a second one to that for the client.
func TestGuestIsRefusedFromAnotherNetworkNamespace(t *testing.T) {
	if os.Getenv(isolatedVariable) == "" {
		rerunIsolated(t)
		return
	}
	dial := otherNamespace(t)
	client := &http.Client{Transport: &http.Transport{
		DialContext: func(_ context.Context, network, addr string) (net.Conn, error) { return dial(network, addr) },
	}}
	for _, c := range []struct {
		user             string
		trusted, allowed bool
	}{{"guest", false, false}, {"guest", true, true}, {"ada", false, true}} {
		a := start(t, broker.Config{AMQPAddr: "0.0.0.0:5672", HTTPAddr: "0.0.0.0:15672", TrustedNetwork: c.trusted, User: c.user, Password: "guest"})
		a.AMQPAddr = "127.0.0.1:5672"
		a.Dial(t)

		conn, err := amqp.DialConfig("amqp://"+c.user+":guest@"+brokerIP, amqp.Config{Dial: dial})
		if err == nil {
			_ = conn.Close()
		}
		if c.allowed && err != nil || !c.allowed && !errors.Is(err, amqp.ErrCredentials) {
			t.Errorf("%+v: AMQP gave %v", c, err)
		}
		response, err := client.Get("http://" + c.user + ":guest@" + brokerIP + ":15672/api/whoami")
		check(t, err)
		check(t, response.Body.Close())
		if want := map[bool]int{true: 200, false: 401}[c.allowed]; response.StatusCode != want {
			t.Errorf("%+v: HTTP gave %d", c, response.StatusCode)
		}
		client.CloseIdleConnections()
		check(t, a.broker.Close())
	}
}

func rerunIsolated(t *testing.T) {
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), isolatedVariable+"=1")
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := child.CombinedOutput()
	if errors.Is(err, os.ErrPermission) {
		t.Skipf("this system allows no user namespaces: %v", err)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// otherNamespace returns a dialer whose sockets are made by a thread that lives
// in a network namespace of its own.
func otherNamespace(t *testing.T) func(network, addr string) (net.Conn, error) {
	jobs := make(chan func())
	t.Cleanup(func() { close(jobs) })
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		for job := range jobs {
			job()
		}
	}()
	there := func(job func() error) error {
		done := make(chan error)
		jobs <- func() { done <- job() }
		return <-done
	}

	var thread int
	check(t, there(func() error {
		thread = unix.Gettid()
		return unix.Unshare(unix.CLONE_NEWNET)
	}))
	check(t, ip("link set lo up", fmt.Sprintf("link add name near type veth peer name far netns %d", thread),
		"address add "+brokerIP+"/24 dev near", "link set near up"))
	check(t, there(func() error { return ip("address add "+clientIP+"/24 dev far", "link set far up") }))
	return func(network, addr string) (conn net.Conn, err error) {
		err = there(func() error {
			conn, err = net.Dial(network, addr)
			return err
		})
		return conn, err
	}
}

func ip(commands ...string) error {
	for _, command := range commands {
		if output, err := exec.Command("ip", strings.Fields(command)...).CombinedOutput(); err != nil {
			return fmt.Errorf("ip %s: %w: %s", command, err, output)
		}
	}
	return nil
}
