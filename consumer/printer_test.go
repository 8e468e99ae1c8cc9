package consumer

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"unicode"

	"pgregory.net/rapid"

	"github.com/harelane/harelane/pkg/message"
)

type printedLine struct {
	Time, Queue, ID, Body string
	Binary                []byte `json:"body_base64"`
}

func printed(console bool, id string, body []byte) string {
	var out strings.Builder
	p := newPrinter(&out, console)
	p.print(id, tasks, body)
	_ = p.flush()
	return out.String()
}

func TestAnyMessageIsOneHarmlessLine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := rapid.String().Draw(t, "id")
		text := rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) })
		body := rapid.OneOf(text, rapid.SliceOf(rapid.Byte())).Draw(t, "body")
		for _, console := range []bool{true, false} {
			line, ended := strings.CutSuffix(printed(console, id, body), "\n")
			if !ended || strings.ContainsFunc(line, unicode.IsControl) {
				t.Fatalf("printed %q", line)
			}
		}
		var line printedLine
		if err := json.Unmarshal([]byte(printed(false, id, body)), &line); err != nil {
			t.Fatal(err)
		}
		if line.ID != id || line.Body+string(line.Binary) != string(body) {
			t.Fatalf("read back %+v", line)
		}
	})
}

func TestTextStaysReadable(t *testing.T) {
	body := []byte("{\"café\": \"<日本>\"}\n\x1b[2J")
	contains(t, "the console line", printed(true, "7", body), ` tasks 7 {"café": "<日本>"}\n\u001b[2J`+"\n")
	contains(t, "the JSON line", printed(false, "7", body), `"id":"7","body":"{\"café\": \"<日本>\"}\n\u001b[2J"}`)
}

func TestLogHandlerPrintsEveryMessageOnceInOrder(t *testing.T) {
	r := newRig(t)
	jobs := numbered(3000)
	jobs[1000].ReplyTo = "nobody"
	jobs[2000].SetHeader(message.HeaderExpiresAt, "2001-01-01T00:00:00Z")
	r.publish(jobs...)
	var out screen
	cfg := r.config()
	cfg.Stdout, cfg.Prefetch = &out, 1000
	c := r.runBuiltin(cfg)
	out.await(t, len(jobs)-1)
	c.stop()

	var bodies []string
	for _, text := range out.lines() {
		var line printedLine
		must(t, json.Unmarshal([]byte(text), &line))
		bodies = append(bodies, line.Body)
	}
	equalLists(t, "bodies", bodies, append(idsOf(jobs[:2000]), idsOf(jobs[2001:])...))
	equal(t, "the dead letter", r.deadLetter().ID, "2000")
	equal(t, "messages left", r.depth(tasks), 0)
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestLogHandlerAcksNothingThatItCouldNotPrint(t *testing.T) {
	r := newRig(t)
	r.publish(numbered(5)...)
	cfg := r.config()
	cfg.Stdout = writerFunc(func([]byte) (int, error) { return 0, syscall.ENOSPC })
	contains(t, "the error", fmt.Sprint(r.runBuiltin(cfg).wait()), "no space left")
	r.awaitDepth(tasks, 5)
}

func BenchmarkLogHandler(b *testing.B) {
	drainBacklog(b, func(r *rig, done func(int)) {
		cfg := r.config()
		cfg.Stdout = writerFunc(func(p []byte) (int, error) {
			done(bytes.Count(p, []byte("\n")))
			return len(p), nil
		})
		r.runBuiltin(cfg)
	})
}
