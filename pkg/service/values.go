package service

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
)

// Secret is a setting that prints, logs and marshals as "[hidden]".
type Secret string

// Reveal returns the secret itself.
func (s Secret) Reveal() string { return string(s) }

func (s Secret) String() string {
	if s == "" {
		return ""
	}
	return "[hidden]"
}

// GoString hides the secret from the verb %#v.
func (s Secret) GoString() string { return strconv.Quote(s.String()) }

// MarshalText hides the secret from JSON and from structured logs.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// Size is a number of bytes, written as "16MiB", "500kB" or "1024".
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	// ParseBytes drops commas, and would read 1,5MB as 15MB.
	if err != nil || n > math.MaxInt64 || bytes.ContainsRune(text, ',') {
		return errors.New("a size such as 16MiB or 500kB, or a number of bytes")
	}
	*s = Size(n)
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(max(s, 0))) }
