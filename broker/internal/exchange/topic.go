package exchange

import (
	"bytes"
	"strings"

	"github.com/harelane/harelane/broker/internal/wire"
)

// topic matches dot-separated words against patterns in which "*" stands for
// one word and "#" for any number. As in RabbitMQ, the empty key has no words,
// while "." has two empty ones.
//
// The patterns form a trie. Match follows all paths through it at once, a word
// at a time, so it never backtracks and visits a node at most once per word.
type topic[T comparable] struct {
	root node[T]
}

type node[T comparable] struct {
	words      map[string]*node[T]
	star, hash *node[T]
	hashes     int // how many "#" lead here from the root, this node included
	isHash     bool
	bindings   set[T]
}

func (t *topic[T]) Add(key string, _ wire.Table, binding T) {
	n := &t.root
	for _, word := range patternWords(key) {
		child := n.child(word)
		if child == nil {
			child = &node[T]{hashes: n.hashes, isHash: word == "#"}
			if child.isHash {
				child.hashes++
			}
			n.setChild(word, child)
		}
		n = child
	}
	n.bindings.add(binding)
}

func (t *topic[T]) Remove(key string, _ wire.Table, binding T) {
	t.root.remove(patternWords(key), binding)
}

func (t *topic[T]) Match(key []byte, _ wire.RawTable, out []T) []T {
	// These stay on the stack unless a key is on very many paths at once.
	var first, second [32]*node[T]
	entered := map[*node[T]]bool{}

	active, next := t.root.enter(first[:0], entered), second[:0]
	for more := len(key) > 0; more && len(active) > 0; {
		word := key
		dot := bytes.IndexByte(key, '.')
		if more = dot >= 0; more {
			word, key = key[:dot], key[dot+1:]
		}
		for _, n := range active {
			if n.isHash {
				next = append(next, n)
			}
			if child := n.words[string(word)]; child != nil {
				next = child.enter(next, entered)
			}
			if n.star != nil {
				next = n.star.enter(next, entered)
			}
		}
		active, next = next, active[:0]
	}
	for _, n := range active {
		out = append(out, n.bindings.items...)
	}
	return out
}

// enter makes n active, and with it a "#" that follows, which may match no
// word. A "#" stays active for good, so it must be entered only once; only one
// that lies behind another "#" can be reached twice.
func (n *node[T]) enter(active []*node[T], entered map[*node[T]]bool) []*node[T] {
	active = append(active, n)
	if n.hash == nil {
		return active
	}
	if n.hashes > 0 {
		if entered[n] {
			return active
		}
		entered[n] = true
	}
	return append(active, n.hash)
}

// remove drops a binding, and the nodes that only it needed.
func (n *node[T]) remove(words []string, binding T) {
	if len(words) == 0 {
		n.bindings.remove(binding)
		return
	}
	child := n.child(words[0])
	if child == nil {
		return
	}
	child.remove(words[1:], binding)
	if child.unused() {
		n.setChild(words[0], nil)
	}
}

func (n *node[T]) unused() bool {
	return len(n.bindings.items) == 0 && len(n.words) == 0 && n.star == nil && n.hash == nil
}

func (n *node[T]) child(word string) *node[T] {
	switch word {
	case "*":
		return n.star
	case "#":
		return n.hash
	default:
		return n.words[word]
	}
}

func (n *node[T]) setChild(word string, child *node[T]) {
	switch {
	case word == "*":
		n.star = child
	case word == "#":
		n.hash = child
	case child == nil:
		delete(n.words, word)
	case n.words == nil:
		n.words = map[string]*node[T]{word: child}
	default:
		n.words[word] = child
	}
}

// patternWords splits a binding key. "#.#" means the same as "#" and is
// reduced to it, so a "#" node never has another as its child.
func patternWords(key string) []string {
	if key == "" {
		return nil
	}
	var words []string
	for word := range strings.SplitSeq(key, ".") {
		if word != "#" || len(words) == 0 || words[len(words)-1] != "#" {
			words = append(words, word)
		}
	}
	return words
}
