package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func printJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = printable(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// printable escapes whatever a terminal would obey rather than show.
func printable(text string) string {
	var shown strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			shown.WriteRune(r)
		} else {
			shown.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return shown.String()
}

// shorten cuts text to a number of characters.
func shorten(text string, width int) string {
	if short := fmt.Sprintf("%.*s", width, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}

func comma(n int) string { return humanize.Comma(int64(n)) }

// counted returns "1 message" or "2,000 messages".
func counted(n int, noun string) string { return comma(n) + " " + english.PluralWord(n, noun, "") }

// note tells the user something that is no part of the command's output.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, printable(fmt.Sprintf(format, args...)))
}

// newProgress returns a bar that shows on a terminal only. A total below 1 is unknown.
func newProgress(title string, total int64, options ...progressbar.Option) *progressbar.ProgressBar {
	if total < 1 {
		total = -1
	}
	return progressbar.NewOptions64(total, append(options,
		progressbar.OptionSetDescription(printable(title)),
		progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetVisibility(isTerminal(os.Stderr)),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionShowCount(),
		progressbar.OptionClearOnFinish(),
	)...)
}

// advance moves a bar, whose total may turn out too low.
func advance(bar *progressbar.ProgressBar) func(n int) {
	return func(n int) { _ = bar.Add(n) }
}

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
