package consumer

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// printer is the log handler: one line for each message. Only one goroutine may
// use it. Its writer keeps the first error, which flush reports.
type printer struct {
	out     *bufio.Writer
	console bool
	stamp   []byte // the time, formatted once for each burst
}

func newPrinter(out io.Writer, console bool) *printer {
	return &printer{out: bufio.NewWriterSize(out, 64<<10), console: console}
}

// print adds a line to the burst. A body that is not UTF-8 is shown in base64.
func (p *printer) print(id, queue string, body []byte) {
	if len(p.stamp) == 0 {
		layout := "2006-01-02T15:04:05.000Z07:00"
		if p.console {
			layout = "15:04:05.000"
		}
		p.stamp = time.Now().AppendFormat(p.stamp, layout)
	}
	// Writes end at line ends where they can, so that other output falls between lines.
	if p.out.Available() < 2*len(body)+1024 {
		_ = p.out.Flush()
	}
	p.either("", `{"time":"`)
	_, _ = p.out.Write(p.stamp)
	p.either(" ", `","queue":"`)
	p.escape([]byte(queue))
	p.either(" ", `","id":"`)
	p.escape([]byte(strings.ToValidUTF8(id, "\uFFFD")))
	if utf8.Valid(body) {
		p.either(" ", `","body":"`)
		p.escape(body)
	} else {
		p.either(" base64:", `","body_base64":"`)
		encoder := base64.NewEncoder(base64.StdEncoding, p.out)
		_, _ = encoder.Write(body)
		_ = encoder.Close()
	}
	p.either("\n", "\"}\n")
}

// flush ends the burst. Its messages may be acked only if it returns nil.
func (p *printer) flush() error {
	p.stamp = p.stamp[:0]
	if err := p.out.Flush(); err != nil {
		return fmt.Errorf("print messages: %w", err)
	}
	return nil
}

func (p *printer) either(console, json string) {
	if p.console {
		_, _ = p.out.WriteString(console)
	} else {
		_, _ = p.out.WriteString(json)
	}
}

// plain marks the bytes that never need an escape.
var plain = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// escape writes text so that it can neither end the line nor steer a terminal.
// It streams, because escapes can make a large body six times as long.
func (p *printer) escape(text []byte) {
	written := 0
	for i := 0; i < len(text); {
		if plain[text[i]] {
			i++
			continue
		}
		r, size := utf8.DecodeRune(text[i:])
		if escaped := p.escapeOf(r); escaped != "" {
			_, _ = p.out.Write(text[written:i])
			_, _ = p.out.WriteString(escaped)
			written = i + size
		}
		i += size
	}
	_, _ = p.out.Write(text[written:])
}

// escapeOf returns the JSON escape of r, or "" if r stands for itself.
func (p *printer) escapeOf(r rune) string {
	switch {
	case r == '\n':
		return `\n`
	case r == '\r':
		return `\r`
	case r == '\t':
		return `\t`
	case r == '"' && !p.console:
		return `\"`
	case r == '\\' && !p.console:
		return `\\`
	case unicode.IsControl(r), r == '\u2028', r == '\u2029', unicode.Is(unicode.Bidi_Control, r):
		return fmt.Sprintf(`\u%04x`, r)
	}
	return ""
}
