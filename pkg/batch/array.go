package batch

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"iter"
)

// ErrNotArray means that a JSON batch is something other than one array.
var ErrNotArray = errors.New("line 1 does not start a JSON array")

// SplitArray returns the elements of the JSON array in decoded text. Each stays
// JSON, less the space between its tokens, so a string keeps its quotes. The
// items share one copy of text.
func SplitArray(text []byte) (iter.Seq2[Item, error], error) {
	for _, err := range SplitLines(text) {
		if err != nil {
			return nil, err
		}
	}
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		return nil, ErrNotArray
	}
	if err := CheckJSON(text, 1); err != nil {
		return nil, err
	}
	array := compact(text)
	return func(yield func(Item, error) bool) {
		// A decoder reads a bytes.Buffer in place. It is as lenient as CheckJSON, so it meets no error.
		decoder := jsontext.NewDecoder(bytes.NewBuffer(array), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		_, _ = decoder.ReadToken() // the opening bracket
		for decoder.PeekKind() != ']' {
			element, err := decoder.ReadValue()
			end := int(decoder.InputOffset())
			if !yield(Item{Body: array[end-len(element) : end]}, err) || err != nil {
				return
			}
		}
	}, nil
}

// compact drops the space between the tokens of valid JSON. json.Compact would
// allocate six times the text, and the publisher reserves memory for one copy.
func compact(text []byte) []byte {
	out := make([]byte, 0, len(text))
	inString, escaped := false, false
	for _, c := range text {
		switch {
		case escaped:
			escaped = false
		case c == '\\':
			escaped = true
		case c == '"':
			inString = !inString
		case c <= ' ' && !inString:
			continue
		}
		out = append(out, c)
	}
	return out
}
