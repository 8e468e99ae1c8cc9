package message_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/harelane/harelane/pkg/message"
)

func travelled() message.Message {
	return message.Message{ID: "id", Body: []byte("body"), Priority: 7, Expiration: "5", Headers: map[string]any{
		"tenant": "a", "cc": "someone@example.com",
		"CC": []any{"other"}, "x-death": []any{}, "x-first-death-queue": "q", "x-delivery-count": int64(2),
		message.HeaderDeduplication: "id", message.HeaderAttempt: int32(3), message.HeaderExpiresAt: "2030-01-01T00:00:00.000Z",
	}}
}

func TestRetryCountsOnAndKeepsItsDeadline(t *testing.T) {
	original := travelled()
	retry := original.Retry("timeout")
	want := map[string]any{
		"tenant": "a", "cc": "someone@example.com",
		message.HeaderAttempt: int64(4), message.HeaderExpiresAt: "2030-01-01T00:00:00.000Z", message.HeaderError: "timeout",
	}
	if !reflect.DeepEqual(retry.Headers, want) || retry.ID != "id" || retry.Priority != 7 || retry.Expiration != "" {
		t.Errorf("got %+v", retry)
	}
	deadline := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	if retry.Expired(deadline) || !retry.Expired(deadline.Add(time.Millisecond)) {
		t.Error("it does not expire at its deadline")
	}
	if !reflect.DeepEqual(original, travelled()) {
		t.Error("the original was changed")
	}
}

func TestDeadLetterRecordsItsEndAndStartsAfresh(t *testing.T) {
	original := travelled()
	death := message.Death{Reason: message.ReasonExhausted, Error: "500", Attempts: 3, Queue: "tasks", At: time.Unix(1e9, 0).UTC()}
	dead := original.Dead(death)
	if dead.Death() != death {
		t.Errorf("it records %+v", dead.Death())
	}
	if dead.Attempt() != 1 || dead.Expired(time.Now().AddDate(100, 0, 0)) || dead.Text(message.HeaderDeduplication) != "" {
		t.Errorf("it would not start afresh: %v", dead.Headers)
	}
	if !reflect.DeepEqual(dead.Fresh(), original.Fresh()) {
		t.Errorf("replayed, it is %+v", dead.Fresh())
	}
}

func TestAnyErrorFitsAHeader(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		cause := strings.Repeat(string(rapid.SliceOf(rapid.Byte()).Draw(t, "piece")), rapid.IntRange(0, 2000).Draw(t, "times"))
		retry := new(message.Message).Retry(cause)
		if text := retry.Text(message.HeaderError); len(text) > message.MaxErrorBytes || !utf8.ValidString(text) {
			t.Fatalf("the header has %d bytes: %q", len(text), text)
		}
	})
}

func TestHelperQueuesOfLongNamesFitAndDiffer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		stem := strings.Repeat("é", rapid.IntRange(110, 127).Draw(t, "length"))
		a, b := message.SuspectQueue(stem+"a"), message.SuspectQueue(stem+"b")
		if a == b || len(a) > message.MaxNameBytes || !utf8.ValidString(a) || message.CheckQueue(a) == nil {
			t.Fatalf("got %q and %q", a, b)
		}
	})
}

func TestKeyedIDKeepsKeyAndBodyApart(t *testing.T) {
	if message.KeyedID("ab", []byte("c")) == message.KeyedID("a", []byte("bc")) {
		t.Error("two messages share an id")
	}
}

func ExampleMessage_Retry() {
	first := message.Message{ID: "order-42"}
	second := first.Retry("the mail service is down")
	fmt.Println(second.ID, first.Attempt(), second.Attempt())
	// Output: order-42 1 2
}
