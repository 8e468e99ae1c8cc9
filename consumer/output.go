package consumer

import (
	"strings"
)

const (
	// maxReply bounds a handler's output.
	maxReply = 4 << 20
	// maxReason bounds the error that a log line or a dead letter carries.
	maxReason = 1024
	// maxExcerpt bounds how much of a response or of stderr goes into an error.
	maxExcerpt = 512
)

// replyBuffer keeps one byte more than maxReply, which shows that the output
// was too long, and discards the rest.
type replyBuffer struct{ data []byte }

func (b *replyBuffer) Write(p []byte) (int, error) {
	room := maxReply + 1 - len(b.data)
	b.data = append(b.data, p[:min(len(p), room)]...)
	return len(p), nil
}

// tailBuffer keeps the last maxExcerpt bytes.
type tailBuffer struct{ data []byte }

func (b *tailBuffer) Write(p []byte) (int, error) {
	b.data = append(b.data, p...)
	if excess := len(b.data) - maxExcerpt; excess > 0 {
		b.data = append(b.data[:0], b.data[excess:]...)
	}
	return len(p), nil
}

// reasonOf returns err as valid text of bounded length.
func reasonOf(err error) string {
	text := err.Error()
	if len(text) > maxReason {
		text = strings.ToValidUTF8(text[:maxReason], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}
