package message

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// DelayPrefix starts the name of every queue and exchange in which messages wait.
const DelayPrefix = "harelane.delay."

const (
	deadSuffix    = ".dead"
	suspectSuffix = ".suspect"
	replyPrefix   = "amq.rabbitmq.reply-to"
)

// DeadQueue names the queue that holds queue's dead letters.
func DeadQueue(queue string) string { return FitName("", queue, deadSuffix) }

// SuspectQueue names the queue for messages that may be killing queue's consumers.
func SuspectQueue(queue string) string { return FitName("", queue, suspectSuffix) }

// IsDelayQueue reports whether messages wait in this queue for their time.
func IsDelayQueue(name string) bool { return strings.HasPrefix(name, DelayPrefix) }

// IsHelperQueue reports whether name is a dead-letter, suspect or delay queue.
func IsHelperQueue(name string) bool {
	return IsDelayQueue(name) || strings.HasSuffix(name, deadSuffix) || strings.HasSuffix(name, suspectSuffix)
}

// CheckQueue returns an error unless jobs can be sent to a queue of this name.
// The error's text says what is expected.
func CheckQueue(name string) error {
	switch {
	case name == "" || len(name) > MaxNameBytes:
		return fmt.Errorf("a queue name of 1 to %d bytes", MaxNameBytes)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
		return errors.New("a queue name in UTF-8, without control characters")
	case IsHelperQueue(name) || strings.HasPrefix(name, replyPrefix):
		return errors.New("a queue for jobs, not a helper queue (*.dead, *.suspect, harelane.delay.*, amq.rabbitmq.reply-to)")
	}
	return nil
}

// FitName joins its arguments into a name that AMQP allows. If they are too
// long, the end of name gives way to a hash of it, which keeps names apart.
func FitName(prefix, name, suffix string) string {
	room := MaxNameBytes - len(prefix) - len(suffix)
	if len(name) > room {
		sum := sha256.Sum256([]byte(name))
		mark := "~" + hex.EncodeToString(sum[:8])
		name = strings.ToValidUTF8(name[:room-len(mark)], "") + mark
	}
	return prefix + name + suffix
}
