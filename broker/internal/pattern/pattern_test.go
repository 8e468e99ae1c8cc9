package pattern

import (
	"strings"
	"testing"
)

func TestMatchesAsPCREWould(t *testing.T) {
	for _, c := range []struct {
		expr, name string
		want       bool
	}{
		{`orders`, "my-orders-1", true},
		{`^orders$`, "my-orders", false},
		{`^(?!amq\.).*`, "tasks", true},
		{`^(?!amq\.).*`, "amq.gen-1", false},
		{`^(?!amq\.).*`, "my.amq.x", true},
		{`^(?!(a|b)[)]|c\))x?.+$`, "a)", false},
		{`^(?!(a|b)[)]|c\))x?.+$`, "c)", false},
		{`^(?!(a|b)[)]|c\))x?.+$`, "ab", true},
		{`^(?!tmp)(jobs|tasks)`, "x-jobs", false},
	} {
		p, err := Compile(c.expr)
		if err != nil {
			t.Fatal(err)
		}
		if got := p.MatchString(c.name); got != c.want {
			t.Errorf("%s on %q = %v, want %v", c.expr, c.name, got, c.want)
		}
	}
}

func TestRefusesWhatItWouldMatchWrongly(t *testing.T) {
	for _, expr := range []string{`^(?!a).*|b`, `x(?!y)`, `^(?!a`, `(a)\1`, `[`} {
		if _, err := Compile(expr); err == nil || !strings.Contains(err.Error(), "RE2") {
			t.Errorf("Compile(%s) = %v, want a refusal", expr, err)
		}
	}
}
