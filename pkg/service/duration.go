package service

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var errDuration = errors.New("a duration such as 500ms, 90s, 1h30m or 7d, or a number of seconds")

var durationPart = regexp.MustCompile(`^([0-9.]+)\s*(\pL+)\s*`)

const day = 24 * time.Hour

var durationUnits = map[string]time.Duration{
	"ns": time.Nanosecond, "us": time.Microsecond, "µs": time.Microsecond, "ms": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hrs": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day,
}

// ParseDuration reads bare seconds ("1.5"), or numbers with units up to days
// ("90s", "1d12h", "5 minutes") in any letter case. The units must go from large
// to small, so that a list without its commas ("1s 10s") is not added up. Its
// error says what is expected.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	var total, previous time.Duration
	for text != "" {
		part := durationPart.FindStringSubmatch(text)
		if part == nil {
			return 0, errDuration
		}
		unit := durationUnits[part[2]]
		d, ok := multiple(part[1], unit)
		if !ok || previous != 0 && unit >= previous || total+d < 0 {
			return 0, errDuration
		}
		total, previous, text = total+d, unit, text[len(part[0]):]
	}
	return total, nil
}

// multiple returns count times unit, unless either is unusable or the result overflows.
func multiple(count string, unit time.Duration) (time.Duration, bool) {
	n, err := strconv.ParseFloat(count, 64)
	d := math.Round(n * float64(unit))
	return time.Duration(d), err == nil && unit > 0 && d < math.MaxInt64
}
