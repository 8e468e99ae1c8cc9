package process

import (
	"bytes"
	"slices"
	"strings"
	"sync"
)

// lines is a writer that splits a stream into lines, and keeps them or hands them on.
type lines struct {
	onLine func(string)

	mu      sync.Mutex
	partial []byte
	kept    []string
}

func (l *lines) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for piece := range bytes.Lines(data) {
		text, complete := bytes.CutSuffix(piece, []byte("\n"))
		l.partial = append(l.partial, text...)
		if complete {
			l.emitLocked()
		}
	}
	return len(data), nil
}

// flush ends a last line that has no newline.
func (l *lines) flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.partial) > 0 {
		l.emitLocked()
	}
}

func (l *lines) emitLocked() {
	if l.onLine != nil {
		l.onLine(string(l.partial))
	} else {
		l.kept = append(l.kept, string(l.partial))
	}
	l.partial = l.partial[:0]
}

func (l *lines) all() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.kept)
}

func (l *lines) tail() string {
	const count, width = 30, 500
	kept := l.all()
	kept = kept[max(0, len(kept)-count):]
	for i, line := range kept {
		kept[i] = line[:min(len(line), width)]
	}
	return strings.Join(kept, "\n")
}
