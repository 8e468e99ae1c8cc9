package transfer

import (
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
)

// Letter is a dead letter as it is listed.
type Letter struct {
	ID          string         `json:"id"`
	DiedAt      time.Time      `json:"died_at,omitzero"`
	Reason      string         `json:"reason"`
	Attempts    int            `json:"attempts"`
	Error       string         `json:"error"`
	ContentType string         `json:"content_type,omitempty"`
	Headers     map[string]any `json:"headers,omitempty"`
	Body        string         `json:"body"`
	// BodyEncoding is "base64" for a body that is not UTF-8.
	BodyEncoding string `json:"body_encoding,omitempty"`
}

func letterOf(m *message.Message, bodyBytes int) Letter {
	death := m.Death()
	letter := Letter{
		ID:     m.ID,
		DiedAt: death.At,
		// A letter that the broker itself sent there has the broker's reason.
		Reason:      cmp.Or(string(death.Reason), m.Text("x-last-death-reason")),
		Attempts:    death.Attempts,
		Error:       death.Error,
		ContentType: m.ContentType,
		Headers:     m.Fresh().Headers,
	}
	if head := m.Body[:min(len(m.Body), bodyBytes)]; utf8.Valid(m.Body) {
		letter.Body = string(head)
	} else {
		letter.Body, letter.BodyEncoding = base64.StdEncoding.EncodeToString(head), "base64"
	}
	return letter
}

// ListDead returns the first count of a queue's dead letters, oldest first,
// with the first bodyBytes of each body.
//
// Looking at a letter counts against its queue's delivery limit. One that
// comes close to that is replaced by a copy, which starts from zero.
func (r Route) ListDead(ctx context.Context, queue string, count, bodyBytes, deliveryLimit int) ([]Letter, error) {
	letters := []Letter{}
	dead := message.DeadQueue(queue)
	look := func(d *rabbit.Delivery) (*rabbit.Publishing, error) {
		letters = append(letters, letterOf(&d.Message, bodyBytes))
		if d.Returns < deliveryLimit/2 {
			return nil, nil
		}
		renewed := &rabbit.Publishing{Message: carried(d), RoutingKey: dead}
		delete(renewed.Headers, "CC") // It would send copies to other queues.
		return renewed, nil
	}
	_, err := r.move(ctx, sweep{queue: dead, count: count, singly: true}, look, func(int) {})
	slices.SortStableFunc(letters, func(a, b Letter) int { return cmp.Or(a.DiedAt.Compare(b.DiedAt), cmp.Compare(a.ID, b.ID)) })
	return letters, err
}

// Replay looks at the first count of a queue's dead letters, and sends them
// back to start afresh: all, or if ids is not empty, those that it names.
// It returns their number, and the ids that it did not find.
func (r Route) Replay(ctx context.Context, queue string, count int, ids []string, progress Progress) (int, []string, error) {
	if err := r.From.EnsureQueue(ctx, queue); err != nil {
		return 0, nil, err
	}
	found := make(map[string]bool, len(ids))
	for _, id := range ids {
		found[id] = false
	}
	afresh := func(d *rabbit.Delivery) (*rabbit.Publishing, error) {
		if _, wanted := found[d.ID]; wanted {
			found[d.ID] = true
		} else if len(ids) > 0 {
			return nil, nil
		}
		return &rabbit.Publishing{Message: d.Fresh(), RoutingKey: queue}, nil
	}
	replayed, err := r.move(ctx, sweep{queue: message.DeadQueue(queue), count: count}, afresh, progress)
	maps.DeleteFunc(found, func(_ string, seen bool) bool { return seen })
	return replayed, slices.Sorted(maps.Keys(found)), err
}

// PurgeDead drops the first count of a queue's dead letters, and returns their
// number. Any that have died since the user agreed to that count stay,
// which AMQP's own purge cannot promise.
func (r Route) PurgeDead(ctx context.Context, queue string, count int, progress Progress) (dropped int, err error) {
	err = r.batches(ctx, sweep{queue: message.DeadQueue(queue), count: count}, func(batch []*rabbit.Delivery) error {
		if err := rabbit.AckAll(batch); err != nil {
			return err
		}
		dropped += len(batch)
		progress(len(batch))
		return nil
	})
	return dropped, err
}
