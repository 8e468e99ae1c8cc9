package batch

import (
	"bytes"
	"encoding/json"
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
	var compact bytes.Buffer
	if json.Compact(&compact, text) != nil {
		return nil, checkJSON(text, 1)
	}
	return func(yield func(Item, error) bool) {
		for rest := compact.Bytes()[1 : compact.Len()-1]; len(rest) > 0; {
			end := elementEnd(rest)
			if !yield(Item{Body: rest[:end]}, nil) {
				return
			}
			rest = rest[min(end+1, len(rest)):]
		}
	}, nil
}

// elementEnd returns the length of the first of a list of valid JSON values.
// A json.Decoder would find it too, but copy each value twice.
func elementEnd(list []byte) int {
	depth, inString := 0, false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		case c == ',' && depth == 0:
			return i
		}
	}
	return len(list)
}
