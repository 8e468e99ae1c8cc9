package publisher

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/harelane/harelane/pkg/batch"
	"github.com/harelane/harelane/pkg/message"
	"github.com/harelane/harelane/pkg/rabbit"
)

const (
	maxBatchMessages = 1_000_000
	// maxBatchesAtOnce bounds the batches whose messages are laid out in memory for publishing.
	maxBatchesAtOnce = 8
	// maxPartHeaders bounds the headers of a part, of which each keyed or delayed message has its own copy.
	maxPartHeaders = 16 << 10
	// gzipOverhead is the memory of one gzip.Reader.
	gzipOverhead = 48 << 10
)

func (g *gateway) publishBatch(req *request) *problem {
	if req.options.wait > 0 {
		return newProblem(http.StatusBadRequest, "A batch cannot wait for its handlers. Leave out wait, or use /publish.")
	}
	mediaType, _, _ := mime.ParseMediaType(req.publishing.ContentType)
	text, failure := g.readBatch(req, mediaType)
	if failure != nil {
		return failure
	}
	items, failure := splitBatch(req, mediaType, text)
	if failure != nil {
		return failure
	}
	count, failure := countItems(items)
	if failure != nil {
		return failure
	}
	req.publishing.ID = req.newID(text)
	req.options.apply(&req.publishing, time.Now())
	if failure := g.publishItems(req, items, count); failure != nil {
		return failure
	}
	req.accept(`,"accepted":` + strconv.Itoa(count))
	return nil
}

// readBatch returns the request's body, inflated and as UTF-8.
func (g *gateway) readBatch(req *request, mediaType string) ([]byte, *problem) {
	encoding := strings.ToLower(req.publishing.ContentEncoding)
	req.publishing.ContentEncoding = ""
	gzipped := encoding == "gzip" || encoding == "x-gzip" || mediaType == "application/gzip"
	switch {
	case !gzipped && encoding != "" && encoding != "identity":
		return nil, newProblem(http.StatusUnsupportedMediaType, "A batch cannot have the Content-Encoding %q. Use gzip, or none.", encoding)
	case strings.HasPrefix(mediaType, "multipart/"):
		return nil, newProblem(http.StatusUnsupportedMediaType, "A batch cannot be a form. Send the file as the body: curl --data-binary @FILE.")
	}
	if failure := g.checkLength(req.ContentLength); failure != nil {
		return nil, failure
	}
	var source io.Reader = http.MaxBytesReader(req.w, req.Body, int64(g.maxBody))
	expected := req.ContentLength
	if gzipped {
		if !req.reservation.grow(gzipOverhead) {
			return nil, busy()
		}
		inflater, err := gzip.NewReader(source)
		if err != nil {
			return nil, g.readProblem(err)
		}
		source, expected = inflater, -1
	}
	return g.readBody(req, batch.Decode(source), expected)
}

// splitBatch returns the messages of text, and sets the content type that they share.
func splitBatch(req *request, mediaType string, text []byte) (iter.Seq2[batch.Item, error], *problem) {
	contentType := &req.publishing.ContentType
	switch mediaType {
	case "application/json", "application/cloudevents-batch+json":
		*contentType = strings.Replace(mediaType, "-batch", "", 1)
		if !req.reservation.grow(int64(len(text))) {
			return nil, busy()
		}
		items, err := batch.SplitArray(text)
		if errors.Is(err, batch.ErrNotArray) {
			err = fmt.Errorf("%w; for one JSON value a line, send Content-Type: application/x-ndjson", err)
		}
		if err != nil {
			return nil, malformed(err)
		}
		return items, nil
	case "application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines":
		*contentType = "application/json"
		return batch.SplitJSONLines(text), nil
	case "", "text/plain", "application/x-www-form-urlencoded", "application/gzip":
		*contentType = plainText
	default:
		*contentType = mediaType // Its charset is UTF-8 by now.
	}
	return batch.SplitLines(text), nil
}

// countItems goes through the whole batch, so that a malformed one publishes nothing.
func countItems(items iter.Seq2[batch.Item, error]) (int, *problem) {
	count := 0
	for _, err := range items {
		if err != nil {
			return 0, malformed(err)
		}
		if count++; count > maxBatchMessages {
			return 0, newProblem(http.StatusRequestEntityTooLarge, "The batch has more than %d messages. Split it.", maxBatchMessages)
		}
	}
	return count, nil
}

func malformed(err error) *problem {
	return newProblem(http.StatusBadRequest, "Nothing was published, because the batch is malformed: %v.", err)
}

// publishItems publishes a part of the batch at a time, and stops after a part in which anything failed.
func (g *gateway) publishItems(req *request, items iter.Seq2[batch.Item, error], count int) *problem {
	bodies := make([][]byte, 0, min(count, rabbit.BatchSize, maxPartHeaders/(1+len(req.publishing.Headers))))
	if !req.reservation.grow(int64(cap(bodies)) * 24) { // a slice header each
		return busy()
	}
	sent := 0
	for item := range items { //nolint:errcheck // countItems met no error in them.
		bodies = append(bodies, item.Body)
		if len(bodies) < cap(bodies) && sent+len(bodies) < count {
			continue
		}
		req.allowAnswer(2 * g.deadlines.timeout) // for a slot, and then for the confirms
		results, failure := g.publishPart(req, bodies, sent)
		if failure != nil {
			return g.partialProblem(failure, &partialBatch{
				id: req.publishing.ID, keyed: req.idempotencyKey != "", count: count, before: sent, results: results,
			})
		}
		g.metrics.published.Add(float64(len(bodies)))
		sent, bodies = sent+len(bodies), bodies[:0]
	}
	return nil
}

// publishPart publishes the messages that follow the first before. If any fails, it
// returns the first failure as a problem, and the results of those that were tried.
func (g *gateway) publishPart(req *request, bodies [][]byte, before int) ([]error, *problem) {
	if g.batchSlots.Acquire(g.deadlines.at(time.Now()), 1) != nil {
		return nil, busy()
	}
	defer g.batchSlots.Release(1)
	part := make([]rabbit.Publishing, len(bodies))
	for i, body := range bodies {
		p := &part[i]
		*p = req.publishing
		p.ID, p.Body = itemID(req.publishing.ID, before+i+1), body
		if req.idempotencyKey != "" {
			p.Headers = maps.Clone(p.Headers)
			p.SetHeader(message.HeaderDeduplication, p.ID)
		}
	}
	results := g.pool.PublishAll(g.deadlines.at(time.Now()), part)
	if results == nil {
		return nil, nil
	}
	first := slices.IndexFunc(results, func(err error) bool { return err != nil })
	return results, publishProblem(results[first], &req.publishing)
}

func itemID(batchID string, n int) string { return batchID + "-" + strconv.Itoa(n) }

// A partialBatch is the outcome of a batch that the broker did not take whole.
type partialBatch struct {
	id      string
	keyed   bool
	count   int
	before  int     // messages that were all confirmed
	results []error // of the messages after those; the rest were not sent
}

// A failedItem is an entry of a problem's list `failed`.
type failedItem struct {
	N           int    `json:"n"`
	ID          string `json:"id"`
	Status      int    `json:"status"`
	MaybeStored bool   `json:"maybe_stored"`
}

// failed yields the messages that were not confirmed. Those not sent get the given status.
func (b *partialBatch) failed(status int) iter.Seq[failedItem] {
	return func(yield func(failedItem) bool) {
		for n := b.before + 1; n <= b.count; n++ {
			item := failedItem{N: n, ID: itemID(b.id, n), Status: status}
			if i := n - b.before - 1; i < len(b.results) {
				if b.results[i] == nil {
					continue
				}
				item.Status, item.MaybeStored = statusOf(b.results[i]), maybeStored(b.results[i])
			}
			if !yield(item) {
				return
			}
		}
	}
}

// partialProblem makes the problem of a batch's first failure speak for the whole batch.
func (g *gateway) partialProblem(failure *problem, outcome *partialBatch) *problem {
	confirmed := 0
	for _, err := range outcome.results {
		if err == nil {
			confirmed++
		}
	}
	g.metrics.published.Add(float64(confirmed))
	accepted, doubtful := outcome.before+confirmed, slices.ContainsFunc(outcome.results, maybeStored)
	failure.ID, failure.Accepted = outcome.id, &accepted
	if accepted == 0 && !doubtful {
		return failure
	}
	again := `those in "failed"`
	if outcome.keyed { // Ids derive from the whole batch, so a part of it would get new ones.
		again = "the same batch, with the same key,"
	}
	failure.Detail = fmt.Sprintf("The broker confirmed %d of %d messages; send %s again. Of the first that failed: %s",
		accepted, outcome.count, again, failure.Detail)
	if failure.MaybeStored != nil {
		failure.MaybeStored = &doubtful
	}
	failure.failed = outcome.failed(failure.Status)
	return failure
}
