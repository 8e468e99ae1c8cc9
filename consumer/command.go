package consumer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/harelane/harelane/pkg/service"
)

const (
	// exitDataError is EX_DATAERR of sysexits.h: the input was wrong.
	exitDataError = 65
	// killDelay is the time between SIGTERM and SIGKILL.
	killDelay = time.Second
)

// command is the handler that runs a program for each message.
type command struct {
	path   string
	args   []string
	env    []string
	stdout io.Writer
}

func newCommand(args []string, stdout io.Writer) (*command, error) {
	path, err := exec.LookPath(args[0])
	if err != nil {
		hint := "give the path of an executable file, or a name in PATH"
		if strings.ContainsAny(args[0], " |&;<>") {
			hint = "no shell is used, so pass each argument on its own, or run: sh -c '…'"
		}
		return nil, fmt.Errorf("the command cannot be run (%w): %s", err, hint)
	}
	if err := checkInterpreter(path); err != nil {
		return nil, err
	}
	return &command{path: path, args: args, env: withoutSecrets(os.Environ()), stdout: stdout}, nil
}

// checkInterpreter finds the scripts that are executable and yet cannot start.
func checkInterpreter(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return nil // A program need not be readable.
	}
	defer file.Close()
	head := make([]byte, 256)
	n, _ := file.Read(head)
	line, _, _ := strings.Cut(string(head[:n]), "\n")
	rest, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(rest)
	switch {
	case !isScript && bytes.IndexByte(head[:n], 0) >= 0:
		return nil // a binary
	case !isScript || len(words) == 0:
		return fmt.Errorf("the command %s does not begin with #!: make a line such as #!/bin/sh its very first, with no byte-order mark", path)
	case strings.HasSuffix(line, "\r"):
		return fmt.Errorf("the command %s has Windows line ends, with which the system cannot start it: save it with LF", path)
	}
	if _, err := exec.LookPath(words[0]); err != nil {
		return fmt.Errorf("the command %s needs an interpreter that cannot be run (%w): install it, or change the #! line", path, err)
	}
	return nil
}

// withoutSecrets also drops the secrets of the other services, which may share
// this process or its env file.
func withoutSecrets(env []string) []string {
	secrets := append(service.SecretNames(&Config{}),
		"API_KEYS", "API_KEYS_FILE", "MIGRATE_TO", "MIGRATE_TO_FILE", "TLS_KEY_FILE", "RABBIT_MANAGEMENT_URL", "RABBIT_MANAGEMENT_URL_FILE")
	return slices.DeleteFunc(env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(secrets, name)
	})
}

func (c *command) handle(ctx context.Context, m *Message) error {
	input, err := inputOf(m.Body)
	if err != nil {
		return Unavailable(fmt.Errorf("prepare the command's input: %w", err))
	}
	defer input.Close()
	var output replyBuffer
	var complaint tailBuffer
	cmd := exec.CommandContext(ctx, c.path)
	cmd.Args = c.args
	cmd.Env = slices.Concat(c.env, environmentOf(m))
	cmd.Stdin = input
	cmd.Stdout = c.stdout
	if m.wantsReply {
		cmd.Stdout = &output
	}
	cmd.Stderr = io.MultiWriter(&complaint, os.Stderr)
	cmd.SysProcAttr = ownProcessGroup()
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = killDelay

	if err := cmd.Start(); errors.Is(err, syscall.E2BIG) {
		return Permanent(fmt.Errorf("the message's headers are too large for MESSAGE_HEADERS: %w", err))
	} else if err != nil {
		return Unavailable(fmt.Errorf("start the command: %w", err))
	}
	err = cmd.Wait()
	if ctx.Err() != nil {
		killGroup(cmd.Process.Pid)
	}
	// A background child may keep the pipes open; that does not undo a success.
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		m.Reply("", output.data)
		return nil
	}
	if text := bytes.TrimSpace(complaint.data); len(text) > 0 {
		err = fmt.Errorf("%w: %s", err, text)
	}
	if cmd.ProcessState.ExitCode() == exitDataError {
		return Permanent(err)
	}
	return err
}

// inputOf returns a file that holds the whole body. A pipe would end early if the consumer were
// killed, and the command would act on part of its job.
func inputOf(body []byte) (*os.File, error) {
	file, err := namelessFile()
	if err != nil {
		return nil, err
	}
	if _, err := file.WriteAt(body, 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// killGroup ends what is left of a process group. As process 1 of a container
// the consumer inherits those processes, and has to collect them.
func killGroup(group int) {
	_ = syscall.Kill(-group, syscall.SIGKILL)
	for {
		if _, err := syscall.Wait4(-group, nil, 0, nil); err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

func environmentOf(m *Message) []string {
	headers := make(map[string]string, len(m.Headers))
	for name, value := range m.Headers {
		headers[name] = headerText(value)
	}
	encoded, _ := json.Marshal(headers) // Strings always encode.
	env := []string{
		"MESSAGE_ID=" + m.ID,
		"MESSAGE_ATTEMPT=" + strconv.Itoa(m.Attempt),
		"MESSAGE_QUEUE=" + m.Queue,
		"MESSAGE_CONTENT_TYPE=" + m.ContentType,
		"MESSAGE_CONTENT_ENCODING=" + m.ContentEncoding,
		"MESSAGE_CORRELATION_ID=" + m.CorrelationID,
		"MESSAGE_RECEIVED_AT=" + receivedAtText(m),
		"MESSAGE_HEADERS=" + string(encoded),
	}
	if parent := m.Header("traceparent"); parent != "" {
		env = append(env, "TRACEPARENT="+parent, "TRACESTATE="+m.Header("tracestate"))
	}
	for i, variable := range env {
		env[i] = strings.ReplaceAll(variable, "\x00", "%00") // No variable can hold a NUL.
	}
	return env
}

func receivedAtText(m *Message) string {
	if m.ReceivedAt.IsZero() {
		return ""
	}
	return m.ReceivedAt.UTC().Format(time.RFC3339)
}
