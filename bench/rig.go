package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
)

// measurementLimit ends a measurement that hangs, its setting up included.
const measurementLimit = 5 * time.Minute

// rig is what lasts for a whole run: the programs, and one RabbitMQ.
type rig struct {
	options
	harelane, self string
	certificate    *loopback.Certificate
	http           *http.Client
	rabbit         *rabbitmq.Server
	rabbitTLSAddr  string
}

func newRig(o options, withRabbitMQ bool) (*rig, error) {
	if _, err := exec.LookPath("wrk"); err != nil {
		return nil, errors.New("wrk is not on PATH; install it, with `apt install wrk` for example")
	}
	if err := raiseFileLimit(); err != nil {
		return nil, fmt.Errorf("raise the limit of open files: %w", err)
	}
	dir, err := os.MkdirTemp(o.dir, "harelane-bench-")
	if err != nil {
		return nil, err
	}
	r := &rig{options: o}
	r.dir = dir
	if err := r.prepare(withRabbitMQ); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// raiseFileLimit lets children have 5,000 connections. Go raises the limit for itself alone.
func raiseFileLimit() error {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Max, 1<<16) // Erlang sizes its tables by this
	return syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
}

func (r *rig) prepare(withRabbitMQ bool) (err error) {
	log.Print("building harelane")
	if r.harelane, err = process.Build(); err != nil {
		return err
	}
	if r.self, err = os.Executable(); err != nil {
		return err
	}
	if r.certificate, err = loopback.WriteCertificate(r.dir); err != nil {
		return err
	}
	r.http = &http.Client{Transport: &http.Transport{TLSClientConfig: r.certificate.ClientConfig(), DisableCompression: true}}
	if r.profiles != "" {
		if err := os.MkdirAll(r.profiles, 0o750); err != nil {
			return err
		}
	}
	if !withRabbitMQ {
		return nil
	}
	log.Print("starting RabbitMQ")
	r.rabbitTLSAddr = loopback.Addr()
	r.rabbit, err = rabbitmq.Launch(r.dir, rabbitmq.Options{Config: []string{
		"listeners.ssl.default = " + r.rabbitTLSAddr,
		"ssl_options.certfile = " + r.certificate.CertFile,
		"ssl_options.keyfile = " + r.certificate.KeyFile,
	}})
	return err
}

func (r *rig) close() {
	if r.rabbit != nil {
		r.rabbit.Close()
	}
	_ = os.RemoveAll(r.dir)
}

var notInFileName = regexp.MustCompile(`[^a-z0-9]+`)

// measure runs one row once, on a broker that holds nothing.
func (r *rig) measure(ctx context.Context, work row, on contender) (_ sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, measurementLimit)
	defer cancel()
	dir, err := os.MkdirTemp(r.dir, "stage-")
	if err != nil {
		return sample{}, err
	}
	name := notInFileName.ReplaceAllString(strings.ToLower(strings.ReplaceAll(work.name, ",", "")+" "+string(on)), "-")
	s := &stage{
		rig:      r,
		name:     strings.Trim(name, "-"),
		on:       on,
		dir:      dir,
		secure:   work.secure,
		duration: cmp.Or(r.duration, work.duration),
		pids:     map[string]int{},
	}
	defer func() { err = errors.Join(err, s.close(), os.RemoveAll(dir)) }()

	if on != noBroker {
		if s.broker, err = s.openBroker(ctx); err != nil {
			return sample{}, err
		}
	}
	return work.work(ctx, s)
}

// profileFlags returns the flags that make a harelane command record its CPU profile.
func (s *stage) profileFlags(role string) []string {
	if s.rig.profiles == "" {
		return nil
	}
	return []string{"--cpu-profile", filepath.Join(s.rig.profiles, s.name+"."+role+".pprof")}
}
