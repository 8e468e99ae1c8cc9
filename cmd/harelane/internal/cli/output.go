package cli

import (
	"encoding/json"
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
