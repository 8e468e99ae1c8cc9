// Package rabbitmq runs a real RabbitMQ for tests, on free loopback ports.
//
// It uses the conda-forge installation in HARELANE_TEST_RABBITMQ_DIR, which defaults to
// harelane/rabbitmq in the user's cache folder. "make tools" puts one there.
package rabbitmq

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/wait"
)

const startLimit = 5 * time.Minute

// Options adds to a server's configuration.
type Options struct {
	Config  []string // lines of rabbitmq.conf
	Plugins []string // beside rabbitmq_management
}

// Server is one RabbitMQ node. It keeps its ports and data across restarts.
type Server struct {
	Endpoint

	install, dir string
	env          []string
	epmd, node   *child
}

// Start launches a server that is closed when the test ends.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	server, err := Launch(t.TempDir(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// Launch starts a server with its files in dir, and returns once it is ready.
func Launch(dir string, options Options) (*Server, error) {
	install, err := installation()
	if err != nil {
		return nil, err
	}
	s := &Server{Endpoint: Guest(loopback.Addr(), loopback.Addr()), install: install, dir: dir}
	epmdAddr := loopback.Addr()
	if err := s.configure(options, epmdAddr); err != nil {
		return nil, err
	}
	// Erlang would otherwise leave a port mapper behind as a daemon.
	if s.epmd, err = s.spawn("lib/erlang/bin/epmd"); err != nil {
		return nil, err
	}
	if err := errors.Join(s.await(s.epmd, epmdAddr), s.Start()); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func installation() (string, error) {
	dir := os.Getenv("HARELANE_TEST_RABBITMQ_DIR")
	if dir == "" {
		cache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(cache, "harelane", "rabbitmq")
	}
	if _, err := os.Stat(filepath.Join(dir, "lib", "rabbitmq")); err != nil {
		return "", fmt.Errorf("no RabbitMQ in %s: run \"make tools\", or set HARELANE_TEST_RABBITMQ_DIR", dir)
	}
	return dir, nil
}

func (s *Server) configure(options Options, epmdAddr string) error {
	_, epmdPort, _ := net.SplitHostPort(epmdAddr)
	_, httpPort, _ := net.SplitHostPort(s.HTTPAddr)
	config := append([]string{
		"listeners.tcp.default = " + s.AMQPAddr,
		"management.tcp.ip = 127.0.0.1",
		"management.tcp.port = " + httpPort,
		"distribution.listener.interface = 127.0.0.1",
		"log.console = true",
		"log.console.level = warning",
		"log.file = false",
	}, options.Config...)
	plugins := append([]string{"rabbitmq_management"}, options.Plugins...)
	configFile, pluginsFile := filepath.Join(s.dir, "rabbitmq.conf"), filepath.Join(s.dir, "enabled_plugins")

	s.env = []string{
		"PATH=" + s.install + "/bin:" + s.install + "/lib/erlang/bin:" + os.Getenv("PATH"),
		"HOME=" + s.dir,
		"LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT=" + epmdPort,
		"RABBITMQ_NODENAME=test@localhost",
		"RABBITMQ_DIST_PORT=" + strconv.Itoa(loopback.Port()),
		"RABBITMQ_CONFIG_FILE=" + configFile,
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + pluginsFile,
		"RABBITMQ_MNESIA_BASE=" + s.DataDir(),
		"RABBITMQ_LOG_BASE=" + s.dir,
		// Schedulers neither spin while idle nor stay on one core.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none +stbt u",
		// The start script then execs the node, so signals reach it directly.
		"RUNNING_UNDER_SYSTEMD=true",
	}
	return errors.Join(
		os.WriteFile(configFile, []byte(strings.Join(config, "\n")+"\n"), 0o600),
		os.WriteFile(pluginsFile, []byte("["+strings.Join(plugins, ",")+"].\n"), 0o600),
	)
}

// DataDir returns the folder that holds the node's messages.
func (s *Server) DataDir() string { return filepath.Join(s.dir, "data") }

// Process returns the running node, for signals and measurements.
func (s *Server) Process() *os.Process { return s.node.process }

// Exited reports whether the node has ended, by itself or not.
func (s *Server) Exited() bool { return s.node.exited() }

// Start starts a stopped node, and returns once it is ready.
func (s *Server) Start() error {
	node, err := s.spawn("lib/rabbitmq/sbin/rabbitmq-server")
	if err != nil {
		return err
	}
	s.node = node
	return s.await(node, s.AMQPAddr) // The node opens this port last of all.
}

// await returns once the child listens on addr.
func (s *Server) await(c *child, addr string) error {
	if !wait.Poll(startLimit, func() bool { return c.exited() || loopback.Listens(addr) }) || c.exited() {
		log, _ := os.ReadFile(s.logFile())
		return fmt.Errorf("RabbitMQ did not start:\n%s", log)
	}
	return nil
}

// Stop shuts the node down cleanly.
func (s *Server) Stop() error { return s.node.end(syscall.SIGTERM) }

// Kill is kill -9.
func (s *Server) Kill() error { return s.node.end(syscall.SIGKILL) }

// Close ends all of the server's processes.
func (s *Server) Close() {
	if s.node != nil {
		_ = s.Kill()
	}
	_ = s.epmd.end(syscall.SIGKILL)
}

// Ctl runs rabbitmqctl and returns its output.
func (s *Server) Ctl(args ...string) (string, error) {
	output, err := s.command("lib/rabbitmq/sbin/rabbitmqctl", args...).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("rabbitmqctl %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return string(output), nil
}

func (s *Server) logFile() string { return filepath.Join(s.dir, "console.log") }

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.install, program), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, s.env, process.Tied()
	return cmd
}

func (s *Server) spawn(program string) (*child, error) {
	log, err := os.OpenFile(s.logFile(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := s.command(program)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	c := &child{process: cmd.Process, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		_ = cmd.Wait()
	}()
	return c, nil
}

type child struct {
	process *os.Process
	done    chan struct{}
}

func (c *child) exited() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

func (c *child) end(sig os.Signal) error {
	_ = c.process.Signal(sig)
	if !wait.Poll(startLimit, c.exited) {
		return fmt.Errorf("RabbitMQ outlived the signal %q", sig)
	}
	return nil
}
