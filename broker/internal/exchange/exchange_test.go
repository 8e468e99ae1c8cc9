package exchange

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/harelane/harelane/broker/internal/wire"
)

type binding struct {
	key  string
	args wire.Table
}

func newRouter(kind string, bindings ...binding) Router[int] {
	router, _ := New[int](kind)
	for i, b := range bindings {
		router.Add(b.key, b.args, i)
	}
	return router
}

func TestTopicWildcardsCountWords(t *testing.T) {
	for pattern, keys := range map[string]map[string]bool{
		"a.*.c.#": {"a.b.c": true, "a.b.c.d": true, "a.b.c.d.e": true, "a.c": false},
		"a.*":     {"a.b": true, "a.": true, "a.b.c": false, "a": false},
		"#":       {"": true, ".": true, "a.b": true},
		"*":       {"": false, "a": true, ".": false},
		"":        {"": true, ".": false, "a": false},
		"*.*":     {".": true, "a": false},
		"#.#.a":   {"a": true, "a.a": true, "a.b": false},
		"a*":      {"a*": true, "ab": false},
	} {
		router := newRouter("topic", binding{key: pattern})
		for key, want := range keys {
			if got := len(router.Match([]byte(key), nil, nil)) == 1; got != want {
				t.Errorf("pattern %q, key %q: matched is %v, want %v", pattern, key, got, want)
			}
		}
	}
}

// A matcher that backtracks would not finish this in a lifetime.
func TestTopicPatternFullOfHashesMatchesOnce(t *testing.T) {
	pattern := strings.Repeat("#.a.", 60)
	router := newRouter("topic", binding{key: pattern + "#"}, binding{key: pattern + "b"})
	got := router.Match([]byte(strings.Repeat("a.", 127)+"a"), nil, nil)
	if !slices.Equal(got, []int{0}) {
		t.Fatalf("matched %v, want [0]", got)
	}
}

// Searching a list for each header would take 10^11 comparisons.
func TestHeadersBindingWithVeryManyArgumentsMatchesInLinearTime(t *testing.T) {
	args := wire.Table{}
	for i := range 100_000 {
		args[fmt.Sprint(i)] = true
	}
	router, headers, start := newRouter("headers", binding{args: args}), args.Encode(), time.Now()
	for range 10 {
		if got := router.Match(nil, headers, nil); !slices.Equal(got, []int{0}) {
			t.Fatalf("matched %v, want [0]", got)
		}
	}
	if took := time.Since(start); took > 30*time.Second {
		t.Errorf("took %v", took)
	}
}

func TestUnknownKindHasNoRouter(t *testing.T) {
	if _, ok := New[int]("x-random"); ok {
		t.Fatal("got a router")
	}
}

func TestOnlyHeadersExchangesCheckTheMatchMode(t *testing.T) {
	for _, tc := range []struct {
		kind string
		mode any
		want string
	}{
		{"headers", "any-with-x", "<nil>"},
		{"topic", "some", "<nil>"},
		{"headers", "some", `Invalid x-match field value <<"some">>; expected all, any, all-with-x, or any-with-x`},
		{"headers", true, "Invalid x-match field type bool (value true); expected longstr"},
	} {
		if got := fmt.Sprint(CheckBinding(tc.kind, wire.Table{"x-match": tc.mode})); got != tc.want {
			t.Errorf("%s with %v: got %s, want %s", tc.kind, tc.mode, got, tc.want)
		}
	}
}

func TestRoutersAgreeWithNaiveMatching(t *testing.T) {
	for kind, matches := range map[string]func(b binding, key string, headers wire.Table) bool{
		"fanout":  func(binding, string, wire.Table) bool { return true },
		"direct":  func(b binding, key string, _ wire.Table) bool { return b.key == key },
		"topic":   func(b binding, key string, _ wire.Table) bool { return naiveTopic(split(b.key), split(key)) },
		"headers": func(b binding, _ string, headers wire.Table) bool { return naiveHeaders(b.args, headers) },
	} {
		t.Run(kind, rapid.MakeCheck(func(t *rapid.T) {
			router, bound := newRouter(kind), map[int]binding{}
			for id, b := range rapid.SliceOfN(bindings, 0, 60).Draw(t, "bindings") {
				router.Add(b.key, b.args, id)
				bound[id] = b
			}
			for _, id := range rapid.Permutation(slices.Sorted(maps.Keys(bound))).Draw(t, "removals") {
				key, headers := keys.Draw(t, "key"), tables.Draw(t, "headers")
				var want []int
				for id, b := range bound {
					if matches(b, key, headers) {
						want = append(want, id)
					}
				}
				slices.Sort(want)
				got := router.Match([]byte(key), headers.Encode(), nil)
				slices.Sort(got)
				if kind == "headers" {
					got = slices.Compact(got)
				}
				if !slices.Equal(got, want) {
					t.Fatalf("matched %v, want %v", got, want)
				}
				router.Remove(bound[id].key, bound[id].args, id)
				delete(bound, id)
			}
			if !holdsNothing(router) {
				t.Fatalf("left behind: %+v", router)
			}
		}))
	}
}

var (
	keys = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "", "*", "#"}), 0, 6),
		func(words []string) string { return strings.Join(words, ".") })
	tables = rapid.Map(rapid.MapOfN(
		rapid.SampledFrom([]string{"a", "b", "c", "x-a"}),
		rapid.SampledFrom([]any{nil, "", "1", int32(1), int64(1), int16(2), true, 1.5, []any{"1"}, wire.Table{"a": "1"}}), 0, 4),
		func(m map[string]any) wire.Table { return m })
	bindings = rapid.Custom(func(t *rapid.T) binding {
		b := binding{keys.Draw(t, "key"), tables.Draw(t, "args")}
		if mode := rapid.SampledFrom([]string{"", "all", "any", "all-with-x", "any-with-x"}).Draw(t, "mode"); mode != "" {
			b.args["x-match"] = mode
		}
		return b
	})
)

func split(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func naiveTopic(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return naiveTopic(pattern[1:], key) || (len(key) > 0 && naiveTopic(pattern, key[1:]))
	default:
		return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && naiveTopic(pattern[1:], key[1:])
	}
}

func naiveHeaders(args, headers wire.Table) bool {
	mode, _ := args["x-match"].(string)
	var met []bool
	for name, want := range args {
		if name != "x-match" && (!strings.HasPrefix(name, "x-") || strings.HasSuffix(mode, "-with-x")) {
			got, present := headers[name]
			met = append(met, present && (want == nil || wire.Equal(want, got)))
		}
	}
	if strings.HasPrefix(mode, "any") {
		return slices.Contains(met, true)
	}
	return !slices.Contains(met, false)
}

func holdsNothing(router Router[int]) bool {
	switch r := router.(type) {
	case direct[int]:
		return len(r) == 0
	case *fanout[int]:
		return r.bindings.items == nil
	case *topic[int]:
		return r.root.unused()
	case *headers[int]:
		return len(r.fields)+len(r.rules)+len(r.always.items) == 0
	}
	return false
}

// crowded returns a router with n bindings, and a message that matches one.
func crowded(kind string, n int) (Router[int], []byte, wire.RawTable) {
	router := newRouter(kind)
	for i := range n {
		tenant := fmt.Sprintf("tenant%d", i)
		key := "orders." + tenant + ".eu.created"
		if kind == "topic" {
			key = "orders." + tenant + []string{".*.created", ".#", ".#.eu.#", ".eu.created"}[i%4]
		}
		router.Add(key, wire.Table{"kind": "order", "tenant": tenant, "shard": int32(1000 + i)}, i)
	}
	return router, []byte("orders.tenant6.eu.created"), wire.Table{"kind": "order", "tenant": "tenant6", "shard": int64(1006)}.Encode()
}

func TestMatchDoesNotAllocate(t *testing.T) {
	for _, kind := range []string{"direct", "fanout", "topic", "headers"} {
		router, key, headers := crowded(kind, 100)
		out := make([]int, 0, 100)
		allocs := testing.AllocsPerRun(100, func() { out = router.Match(key, headers, out[:0]) })
		if allocs != 0 || !slices.Contains(out, 6) {
			t.Errorf("%s: %v allocations, matched %v", kind, allocs, out)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, kind := range []string{"direct", "topic", "headers"} {
		for _, n := range []int{10, 10_000} {
			b.Run(fmt.Sprintf("%s/bindings=%d", kind, n), func(b *testing.B) {
				router, key, headers := crowded(kind, n)
				var out []int
				for b.Loop() {
					out = router.Match(key, headers, out[:0])
				}
			})
		}
	}
}
