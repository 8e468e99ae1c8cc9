// Package batch splits a file into messages: one per line, or one per element
// of a JSON array. A file gives the same messages with any kind of line end,
// with a byte-order mark, with blank lines, or without a final newline.
package batch

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Item is one message of a batch.
type Item struct {
	Body []byte
	// Line is where it stands in the file, from 1. It is 0 for an element of an array.
	Line int
}

// Decode returns r as UTF-8 without a byte-order mark. UTF-16 needs its mark.
func Decode(r io.Reader) io.Reader {
	return transform.NewReader(r, &decoder{})
}

// A decoder looks for a byte-order mark only if the first byte can start one.
// That takes three bytes, which would hold back a pipe's short first line.
type decoder struct {
	transform.NopResetter
	chosen transform.Transformer
}

func (d *decoder) Transform(dst, src []byte, atEOF bool) (nDst, nSrc int, err error) {
	switch {
	case d.chosen != nil:
	case len(src) == 0:
		return 0, 0, nil
	case src[0] == 0xef || src[0] >= 0xfe:
		d.chosen = unicode.BOMOverride(transform.Nop)
	default:
		d.chosen = transform.Nop
	}
	return d.chosen.Transform(dst, src, atEOF)
}

// Lines reads a message from each line of r that is not blank, as it goes. It
// ends with an error at a line that is not text, or is longer than maxBytes.
func Lines(r io.Reader, maxBytes int) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		scanner := bufio.NewScanner(Decode(r))
		scanner.Buffer(nil, maxBytes+len("\r\n"))
		scanner.Split(new(lineSplitter).split)
		number := 1
		// After a failed read, a scanner passes off what it has as a last line.
		for ; scanner.Scan() && scanner.Err() == nil && len(scanner.Bytes()) <= maxBytes; number++ {
			if !yieldLine(yield, bytes.Clone(scanner.Bytes()), number) {
				return
			}
		}
		switch err := scanner.Err(); {
		case errors.Is(err, bufio.ErrTooLong) || len(scanner.Bytes()) > maxBytes:
			yield(Item{}, fmt.Errorf("line %d is longer than the limit of %d bytes", number, maxBytes))
		case err != nil:
			yield(Item{}, fmt.Errorf("read line %d: %w", number, err))
		}
	}
}

// SplitLines is Lines for decoded text in memory, which the items share.
func SplitLines(text []byte) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for rest, number := text, 1; len(rest) > 0; number++ {
			advance, line, _ := new(lineSplitter).split(rest, true)
			if !yieldLine(yield, line, number) {
				return
			}
			rest = rest[advance:]
		}
	}
}

// SplitJSONLines is SplitLines for text in which every line must be JSON.
func SplitJSONLines(text []byte) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		for item, err := range SplitLines(text) {
			if err == nil {
				err = CheckJSON(item.Body, item.Line)
			}
			if !yield(item, err) || err != nil {
				return
			}
		}
	}
}

// yieldLine reports whether to go on.
func yieldLine(yield func(Item, error) bool, line []byte, number int) bool {
	line = bytes.TrimPrefix(line, []byte("\ufeff")) // Files that were joined keep their marks.
	if len(bytes.TrimSpace(line)) == 0 {
		return true
	}
	if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
		yield(Item{}, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", number))
		return false
	}
	return yield(Item{Body: line, Line: number}, nil)
}

// A lineSplitter finds lines that end in LF, CRLF or CR.
type lineSplitter struct {
	searched int // bytes at the start of an unfinished line that hold no line end
}

// split is a bufio.SplitFunc. A scanner shows it a long line again after every read.
func (s *lineSplitter) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := len(data)
	if i := bytes.IndexAny(data[s.searched:], "\r\n"); i >= 0 {
		end = s.searched + i
	}
	rest := data[end:]
	if len(data) == 0 || !atEOF && (len(rest) == 0 || string(rest) == "\r") {
		s.searched = end
		return 0, nil, nil
	}
	s.searched = 0
	if bytes.HasPrefix(rest, []byte("\r\n")) {
		return end + 2, data[:end], nil
	}
	return min(end+1, len(data)), data[:end], nil
}

// CheckJSON names the line of a fault in text, which starts at firstLine of its file.
func CheckJSON(text []byte, firstLine int) error {
	if json.Valid(text) {
		return nil
	}
	err := json.Unmarshal(text, new(struct{}))
	var before []byte
	if fault, ok := errors.AsType[*json.SyntaxError](err); ok {
		before = text[:max(fault.Offset-1, 0)]
	}
	// This error quotes what follows the backslash, which may be a password or the next line.
	if strings.HasPrefix(err.Error(), "invalid escape sequence") {
		before, _, _ = bytes.CutLast(before, []byte(`\`))
		err = errors.New(`a backslash starts no valid escape, and by itself is written \\`)
	}
	return fmt.Errorf("line %d is not valid JSON: %w", firstLine+bytes.Count(before, []byte("\n")), err)
}
