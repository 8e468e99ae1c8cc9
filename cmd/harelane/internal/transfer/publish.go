package transfer

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"golang.org/x/sync/semaphore"

	"github.com/harelane/harelane/pkg/batch"
	"github.com/harelane/harelane/pkg/rabbit"
)

// LineError says where the publishing of a file stopped.
type LineError struct {
	// Line is the first that was not confirmed. All before it were.
	Line int
	// Later counts the messages after it that were confirmed all the same.
	Later int
	Err   error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }

func (e *LineError) Unwrap() error { return e.Err }

// Publish returns nil once the broker has confirmed the message.
func Publish(ctx context.Context, pool *rabbit.Pool, publishing rabbit.Publishing) error {
	return errors.Join(publishAll(ctx, pool, []rabbit.Publishing{publishing})...)
}

// PublishLines publishes items in order, and returns how many were confirmed.
// Whatever was read while one batch waited for its confirms is the next batch,
// so a file goes at full speed and a pipe's single line goes at once.
func PublishLines(ctx context.Context, pool *rabbit.Pool, items iter.Seq2[batch.Item, error], compose func(batch.Item) rabbit.Publishing) (published int, err error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	ahead := readAhead(ctx, items)

	var publishings []rabbit.Publishing
	for {
		next, err := ahead.next(ctx)
		if len(next) == 0 {
			return published, err
		}
		publishings = publishings[:0]
		for _, item := range next {
			publishings = append(publishings, compose(item))
		}
		var failure *LineError
		results := publishAll(ctx, pool, publishings)
		for i, item := range next {
			switch confirmed := results == nil || results[i] == nil; {
			case confirmed && failure != nil:
				failure.Later++
				published++
			case confirmed:
				published++
			case failure == nil:
				failure = &LineError{Line: item.Line, Err: results[i]}
			}
		}
		if failure != nil {
			return published, failure
		}
	}
}

// lookahead holds the items that are read and not yet taken, bounded in number and bytes.
type lookahead struct {
	items chan batch.Item
	room  *semaphore.Weighted
	err   error // set before items is closed
}

func weight(item batch.Item) int64 { return int64(min(len(item.Body), batchBytes)) }

// readAhead starts a goroutine that nobody waits for, since only its writer can end a read from a pipe.
func readAhead(ctx context.Context, items iter.Seq2[batch.Item, error]) *lookahead {
	l := &lookahead{items: make(chan batch.Item, rabbit.BatchSize), room: semaphore.NewWeighted(batchBytes)}
	go func() {
		defer close(l.items)
		for item, err := range items {
			if err == nil {
				err = l.room.Acquire(ctx, weight(item))
			}
			if l.err = err; err != nil {
				return
			}
			select {
			case l.items <- item:
			case <-ctx.Done():
			}
		}
	}()
	return l
}

// next waits for an item, and returns all that are there. It returns none at the end.
func (l *lookahead) next(ctx context.Context) ([]batch.Item, error) {
	var first batch.Item
	var open bool
	select {
	case first, open = <-l.items:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if !open {
		return nil, l.err
	}
	items, bytes := append(make([]batch.Item, 0, 1+len(l.items)), first), weight(first)
	for range len(l.items) {
		item := <-l.items
		items, bytes = append(items, item), bytes+weight(item)
	}
	l.room.Release(bytes)
	return items, nil
}
