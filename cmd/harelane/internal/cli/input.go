package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// interruptible waits for a read that only the user can end, unless ctx ends first.
func interruptible[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		var none T
		return none, context.Cause(ctx)
	}
}

func readLine(ctx context.Context) (string, error) {
	line, err := interruptible(ctx, func() (string, error) {
		return bufio.NewReader(io.LimitReader(os.Stdin, 1<<16)).ReadString('\n')
	})
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return strings.TrimRight(strings.TrimPrefix(line, "\ufeff"), "\r\n"), err
}

// confirm returns nil only if the user agrees.
func confirm(ctx context.Context, question string) error {
	fmt.Fprint(os.Stderr, printable(question), " [y/N] ")
	answer, err := readLine(ctx)
	if err != nil || !isTerminal(os.Stdin) {
		fmt.Fprintln(os.Stderr)
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
		return err
	}
	return errors.New("nothing was changed; answer y, or pass --yes")
}

// readPassword asks twice on a terminal, and otherwise reads one line. A
// password is never an argument, where other users and the shell's history see it.
func readPassword(ctx context.Context) (password string, err error) {
	if !isTerminal(os.Stdin) {
		password, err = readLine(ctx)
	} else if password, err = askHidden(ctx, "Password: "); err == nil {
		var again string
		if again, err = askHidden(ctx, "Again: "); err == nil && again != password {
			err = errors.New("the two passwords differ; nothing was changed")
		}
	}
	if err == nil && password == "" {
		err = errors.New("the password is empty; type one, or pipe it to standard input")
	}
	return password, err
}

func askHidden(ctx context.Context, prompt string) (string, error) {
	fd := int(os.Stdin.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, state) }() // an interrupted read leaves the echo off
	defer fmt.Fprintln(os.Stderr)
	fmt.Fprint(os.Stderr, prompt)
	typed, err := interruptible(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
	return string(typed), err
}

// openInput opens a file, or standard input for "-".
func openInput(path string) (*os.File, error) {
	if path == "-" {
		return os.Stdin, nil
	}
	return os.Open(path)
}
