package service

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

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

var errDuration = errors.New("a duration such as 500ms, 90s, 1h30m or 7d, or a number of seconds")

// ParseDuration reads a Go duration, which may start with days ("1d12h"), or
// bare seconds ("1.5"). Letter case and spaces do not matter. It refuses a
// negative duration, and its error says what is expected.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.Join(strings.Fields(text), ""))
	if _, err := parseDecimal(text); err == nil {
		text += "s"
	}
	var days time.Duration
	if count, rest, found := strings.Cut(text, "d"); found {
		n, err := parseDecimal(count)
		if err != nil || n < 0 || n > 36500 {
			return 0, errDuration
		}
		days, text = time.Duration(n*float64(24*time.Hour)), "0s"+rest
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 || d+days < 0 {
		return 0, errDuration
	}
	return d + days, nil
}

func parseDecimal(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err == nil && (math.IsNaN(n) || math.IsInf(n, 0)) {
		err = strconv.ErrRange
	}
	return n, err
}

// Size is a number of bytes, written as "16MiB", "500kB" or "1024".
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt64 {
		return errors.New("a size such as 16MiB or 500kB, or a number of bytes")
	}
	*s = Size(n)
	return nil
}

func (s Size) String() string { return humanize.IBytes(uint64(max(s, 0))) }
