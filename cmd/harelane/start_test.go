package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/harelane/harelane/internal/testbed/process"
)

func TestUpSaysInAFewLinesWhereToGo(t *testing.T) {
	t.Parallel()
	s := newSite(t, "CONSUMER_ADDR=")
	up := process.Harelane(t, s.env, "up")
	up.WaitOutput("http://" + s.HTTPAddr)
	up.WaitOutput("http://" + s.publisher + "/publish")
	up.WaitOutput("consuming")
	up.WaitReady("http://" + s.publisher + "/readyz")
	if lines := up.Stderr(); len(lines) > 5 {
		t.Errorf("the start took %d lines", len(lines))
	}
}

func TestSettingsLeftInAnEnvFileAreNotIgnoredSilently(t *testing.T) {
	t.Parallel()
	const plain = "\ufeffQUEUE=\"orders\"\r\n# WORKERS=2\r\nPREFETCH=\r\nOTHER=1\r\nexport WEBHOOK_URL='http://shop/s3cr3t'\r\n"
	fromPowerShell, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(plain)
	check(t, err)
	start := func(file string, settings []string, args ...string) *process.Process {
		p := process.New(t, process.Binary(t), nowhere().Env(settings...), args...)
		check(t, os.WriteFile(filepath.Join(p.Dir, ".env"), []byte(file), 0o600))
		p.Start()
		return p
	}

	for _, file := range []string{plain, fromPowerShell, "WEBHOOK_URL_FILE=url.txt", "A=1\rWEBHOOK_URL: http://shop/s3cr3t"} {
		refused := start(file, nil, "consumer")
		if status, said := refused.Wait(), refused.Output(); status != 1 || !strings.Contains(said, "export it") || strings.Contains(said, "s3cr3t") {
			t.Errorf("with %q, a consumer that would only print the webhook's jobs gave status %d and said: %s", file, status, said)
		}
	}
	printing := start(plain, []string{"WEBHOOK_URL="}, "consumer")
	printing.WaitOutput(`"ignored":["QUEUE"]`)
	printing.WaitOutput("only printing")
	start(plain, nil, "publish", "x").WaitOutput("Ignoring QUEUE: only Docker Compose reads .env")
}

func TestPasswordChangedAfterTheFirstStartAppliesAndKeepsTheJobs(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	first := process.Harelane(t, s.env, "broker")
	awaitHealthy(t, s.env, "broker")
	harelane(t, s.env, "", "publish", "from-before").exits(0)
	first.Stop()

	up := process.Harelane(t, append(slices.Clone(s.env), "RABBIT_PASSWORD='changed'\r"), "up")
	up.WaitOutput("from-before")
	harelane(t, s.env, "", "publish", "x").exits(1, "refused the login", "RABBIT_PASSWORD")
}
