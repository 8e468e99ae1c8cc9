package consumer

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/message"
)

func shell(t *testing.T, stdout io.Writer, script string, args ...string) *command {
	t.Helper()
	c, err := newCommand(append([]string{"sh", "-c", script}, args...), stdout)
	must(t, err)
	return c
}

func TestCommandGetsTheMessageAndAnswers(t *testing.T) {
	r := newRig(t)
	r.runBuiltin(r.config(), "sh", "-c",
		`cat; printf '|%s' "$MESSAGE_ID" "$MESSAGE_ATTEMPT" "$MESSAGE_QUEUE" "$MESSAGE_CONTENT_TYPE" "$MESSAGE_HEADERS" "$TRACEPARENT"`)
	reply := r.ask(message.Message{
		ID: "$(id)\x00", Body: []byte("`date`"), ContentType: "text/plain", Headers: map[string]any{"n": int32(1), "traceparent": "00-1"},
	})
	equal(t, "the output", string(reply.Body), "`date`"+`|$(id)%00|1|tasks|text/plain|{"n":"1","traceparent":"00-1"}|00-1`)
}

func TestCommandSeesNoSecretOfHarelane(t *testing.T) {
	for _, name := range []string{"RABBIT_PASSWORD", "RABBIT_URL", "API_KEYS", "MIGRATE_TO", "WEBHOOK_SECRET", "WEBHOOK_HEADERS", "WEBHOOK_URL"} {
		t.Setenv(name, "s3cret")
		t.Setenv(name+"_FILE", "s3cret")
	}
	t.Setenv("DATABASE_URL", "the user's own")
	var out strings.Builder
	must(t, shell(t, &out, "env").handle(t.Context(), &Message{}))
	equal(t, "secrets", strings.Count(out.String(), "s3cret"), 0)
	equal(t, "the user's variable", strings.Contains(out.String(), "DATABASE_URL=the user's own"), true)
}

func TestExitStatusPicksTheConsequence(t *testing.T) {
	t.Parallel()
	m := &Message{Body: make([]byte, 1<<20)} // which none of them reads
	must(t, shell(t, nil, "true").handle(t.Context(), m))
	err := shell(t, nil, "echo no such user >&2; exit 65").handle(t.Context(), m)
	equal(t, "exit 65", fmt.Sprint(isPermanent(err), err), "true exit status 65: no such user")
	err = shell(t, nil, "kill -9 $$").handle(t.Context(), m)
	equal(t, "a kill", fmt.Sprint(isPermanent(err), err), "false signal: killed")
}

func TestCancellingACommandEndsItsProcessGroup(t *testing.T) {
	t.Parallel()
	// The grandchild holds this pipe open for as long as it lives.
	pipe := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(pipe, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	c := shell(t, nil, `trap 'exit 0' TERM; (trap '' TERM; exec sleep 600 >"$0") & wait`, pipe)
	result := make(chan error, 2)
	go func() { result <- c.handle(ctx, &Message{}) }()
	held, err := os.Open(pipe)
	must(t, err)
	defer held.Close()
	cancel()
	if err := wait.Receive(t, "the handler", result); err == nil {
		t.Error("a command that exits 0 when told to stop counts as done")
	}
	go func() {
		_, err := io.ReadAll(held)
		result <- err
	}()
	must(t, wait.Receive(t, "the grandchild to end", result))
}

func TestACommandThatCannotRunStopsTheStart(t *testing.T) {
	t.Parallel()
	script := func(text string, mode os.FileMode) string {
		path := filepath.Join(t.TempDir(), "job")
		must(t, os.WriteFile(path, []byte(text), mode))
		return path
	}
	for program, want := range map[string]string{
		"no-such-program":                    "not found",
		"python3 job.py":                     "no shell is used",
		script("#!/bin/sh\n", 0o600):         "permission denied",
		script("#!/bin/sh\r\n", 0o700):       "Windows line ends",
		script("\ufeff#!/bin/sh\n", 0o700):   "does not begin with #!",
		script("#!/no/such/python\n", 0o700): "needs an interpreter",
		script("echo without a line", 0o700): "does not begin with #!",
	} {
		contains(t, "the error", fmt.Sprint(RunBuiltin(t.Context(), Config{}, []string{program})), want)
	}
}

func TestAVanishedCommandPausesTheConsumer(t *testing.T) {
	r := newRig(t)
	path := filepath.Join(t.TempDir(), "job")
	must(t, os.Symlink("/bin/sh", path))
	cfg := r.config()
	cfg.RetryDelays = Delays{soon, soon, soon, soon, soon}
	c := r.runBuiltin(cfg, path, "-c", "true")
	c.awaitReady(true)
	must(t, os.Remove(path))
	r.publish(numbered(30)...)
	c.awaitMetric("paused", 1)
	must(t, os.Symlink("/bin/sh", path))
	c.awaitOutcome("handled", 30)
}
