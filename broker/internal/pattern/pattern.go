// Package pattern matches names against the regular expressions of permissions
// and policies.
//
// RabbitMQ uses PCRE. This package takes Go's syntax, which runs in linear
// time, plus the one PCRE idiom that is common in real definitions: a negative
// look-ahead at the very start, as in `^(?!amq\.).*`.
package pattern

import (
	"fmt"
	"regexp"
	"strings"
)

const lookahead = "^(?!"

// Pattern is a compiled expression. It is safe for concurrent use.
type Pattern struct {
	match  *regexp.Regexp
	except *regexp.Regexp // the look-ahead, if any
}

// Compile parses an expression. As in RabbitMQ it is not anchored.
func Compile(expr string) (*Pattern, error) {
	return compile("", expr)
}

// CompileIgnoringCase is Compile for searches.
func CompileIgnoringCase(expr string) (*Pattern, error) {
	return compile("(?i)", expr)
}

func compile(flags, expr string) (*Pattern, error) {
	match, err := regexp.Compile(flags + expr)
	if err == nil {
		return &Pattern{match: match}, nil
	}
	if p := compileLookahead(flags, expr); p != nil {
		return p, nil
	}
	return nil, fmt.Errorf("pattern %q is not supported (%w); use RE2 syntax, optionally after a leading ^(?!…)", expr, err)
}

// compileLookahead compiles ^(?!A)B as "B but not A". It returns nil for any other form.
func compileLookahead(flags, expr string) *Pattern {
	rest, ok := strings.CutPrefix(expr, lookahead)
	if !ok {
		return nil
	}
	end := groupEnd(rest, ')')
	if end < 0 {
		return nil
	}
	tail := rest[end+1:]
	if groupEnd(tail, '|') >= 0 {
		return nil // the look-ahead would govern only the first alternative
	}
	except, err := regexp.Compile(flags + "^(?:" + rest[:end] + ")")
	if err != nil {
		return nil
	}
	match, err := regexp.Compile(flags + "^(?:" + tail + ")")
	if err != nil {
		return nil
	}
	return &Pattern{match: match, except: except}
}

// groupEnd returns the index of the first stop byte outside any group, class
// or escape, or -1.
func groupEnd(expr string, stop byte) int {
	depth, inClass := 0, false
	for i := 0; i < len(expr); i++ {
		switch c := expr[i]; {
		case c == '\\':
			i++
		case inClass:
			inClass = c != ']'
		case c == stop && depth == 0:
			return i
		case c == '[':
			inClass = true
		case c == '(':
			depth++
		case c == ')':
			depth--
		}
	}
	return -1
}

// MatchString reports whether the pattern matches any part of name.
func (p *Pattern) MatchString(name string) bool {
	return p.match.MatchString(name) && (p.except == nil || !p.except.MatchString(name))
}
