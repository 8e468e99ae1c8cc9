package publisher_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/harelane/harelane/internal/testbed/proxy"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/publisher"
)

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

func TestBatchFilesGiveTheSameMessagesHoweverTheyWereSaved(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	want := []string{`{"a":1}`, `"é"`}
	for name, c := range map[string]struct{ body, contentType, encoding, wantType string }{
		"plain":       {body: "{\"a\":1}\n\"é\"\n", wantType: "text/plain; charset=utf-8"},
		"Windows":     {body: "\ufeff{\"a\":1}\r\n\r\n \t\r\n\"é\"", contentType: "text/csv", wantType: "text/csv"},
		"UTF-16":      {body: "\xff\xfe{\x00\"\x00a\x00\"\x00:\x001\x00}\x00\r\x00\n\x00\"\x00\xe9\x00\"\x00", wantType: "text/plain; charset=utf-8"},
		"gzip":        {body: gzipped("\ufeff{\"a\":1}\r\n\"é\""), contentType: "application/x-ndjson", encoding: "GZIP", wantType: "application/json"},
		"array":       {body: "\ufeff[\r\n  {\r\n    \"a\": 1\r\n  },\r\n  \"é\"\r\n]\r\n", contentType: "Application/JSON; charset=utf-8", wantType: "application/json"},
		"array, gzip": {body: gzipped(`[{"a":1},"é"]`), contentType: "application/json", encoding: "gzip", wantType: "application/json"},
	} {
		a := g.post("/batch", c.body, "Content-Type", c.contentType, "Content-Encoding", c.encoding).expect(202, `"accepted":2`)
		got := drain(t, channel, "tasks")
		if !slices.Equal(bodies(got), want) {
			t.Fatalf("%s: got %q, want %q", name, bodies(got), want)
		}
		if d := got[1]; d.MessageId != a.ID+"-2" || d.ContentType != c.wantType || d.ContentEncoding != "" {
			t.Errorf("%s: id %s, type %q, encoding %q", name, d.MessageId, d.ContentType, d.ContentEncoding)
		}
	}
}

func TestMalformedBatchPublishesNothing(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{MaxBody: 4 << 20})
	g.post("/batch", "[1,\n2,\noops]", "Content-Type", "application/json").expect(400, "line 3")
	g.post("/batch", "{}\n{}", "Content-Type", "application/json").expect(400, "x-ndjson")
	g.post("/batch", "1\n\n{\n", "Content-Type", "application/x-ndjson").expect(400, "line 3")
	g.post("/batch", "ok\ncaf\xe9\n").expect(400, "line 2", "UTF-8")
	g.post("/batch", "not gzip at all", "Content-Encoding", "gzip").expect(400, "gzip")
	g.post("/batch", gzipped("a\nb\n")[:20], "Content-Encoding", "gzip").expect(400, "cut short")
	g.post("/batch", gzipped(strings.Repeat("a", 4<<20+1)), "Content-Encoding", "gzip").expect(413, "MAX_BODY")
	g.post("/batch", strings.Repeat("a\n", 1_000_001)).expect(413, "Split")
	g.post("/batch", "a", "Content-Encoding", "br").expect(415, "gzip")
	g.post("/batch", "a", "Content-Type", "multipart/form-data; boundary=b").expect(415, "--data-binary")
	g.post("/batch?wait=1", "a").expect(400, "wait")
	g.post("/batch?queue=taks", "a\nb").expect(404, `"accepted":0`)
	g.post("/batch?exchange=nowhere", strings.Repeat("a\n", 3000)).expect(404, `"accepted":0`)
	g.post("/batch", "\n\n").expect(202, `"accepted":0`)
	if got := drain(t, channel, "tasks"); len(got) > 0 {
		t.Errorf("%q were published", bodies(got))
	}
}

func TestLongBatchKeepsItsOrder(t *testing.T) {
	t.Parallel()
	g, channel := startPair(t, publisher.Config{})
	lines := make([]string, 2*rabbit.BatchSize+1)
	for i := range lines {
		lines[i] = strconv.Itoa(i)
	}
	lines[100] = strings.Repeat("large", 20_000)
	a := g.post("/batch", strings.Join(lines, "\n")).expect(202)
	got := drain(t, channel, "tasks")
	if a.Accepted != len(lines) || !slices.Equal(bodies(got), lines) || got[len(got)-1].MessageId != fmt.Sprint(a.ID, "-", len(lines)) {
		t.Errorf("accepted %d and stored %d of %d, or out of order", a.Accepted, len(got), len(lines))
	}
}

func TestBatchTakesAHandfulOfWrites(t *testing.T) {
	t.Parallel()
	mock := startMock(t) // It draws no probes and no heartbeats, which would count as writes.
	wire := proxy.Start(t, mock.endpoint.AMQPAddr)
	g := start(t, mock.endpoint.Via(wire.Addr()), publisher.Config{PoolSize: 1})
	before := wire.Stats().Reads
	answers := make(chan answer, 1)
	go func() { answers <- g.post("/batch", strings.Repeat("small\n", 100)) }()
	last := mock.last(t, 100)
	if writes := wire.Stats().Reads - before; writes > 5 {
		t.Errorf("100 messages took %d writes", writes)
	}
	last.ackUpTo(last.tag)
	(<-answers).expect(202)
}

func TestPartlyRefusedBatchListsTheRest(t *testing.T) {
	t.Parallel()
	mock := startMock(t)
	g := start(t, mock.endpoint, publisher.Config{PoolSize: 1})
	answers := make(chan answer)
	go func() { answers <- g.post("/batch", strings.Repeat("x\n", rabbit.BatchSize+1)) }()
	last := mock.last(t, rabbit.BatchSize)
	last.nack(2)
	last.ackUpTo(last.tag)

	a := (<-answers).expect(429, "confirmed 2047 of 2049")
	if a.Accepted != rabbit.BatchSize-1 || len(a.Failed) != 2 || a.Failed[0].ID != a.ID+"-2" || a.Failed[1].N != rabbit.BatchSize+1 {
		t.Errorf("got %s", a.body)
	}
}

func TestKeyedBatchWithManyHeadersGoesInSmallPartsAndIsRepeatedWhole(t *testing.T) {
	t.Parallel()
	mock := startMock(t)
	g := start(t, mock.endpoint, publisher.Config{PoolSize: 1})
	headers := []string{"Idempotency-Key", "k"}
	for n := range 127 {
		headers = append(headers, "X-Meta-"+strconv.Itoa(n), "v")
	}
	answers := make(chan answer)
	go func() { answers <- g.post("/batch", strings.Repeat("x\n", 1000), headers...) }()
	last := mock.last(t, 128)
	last.nack(1)
	last.ackUpTo(last.tag)
	(<-answers).expect(429, "confirmed 127 of 1000", "the same batch")
}
