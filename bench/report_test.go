package main

import (
	"encoding/xml"
	"strings"
	"testing"
	"time"
)

func rounds(p99 time.Duration, rates ...int64) []sample {
	var samples []sample
	for _, rate := range rates {
		cpu := map[string]time.Duration{"broker": time.Duration(rate) * 5 * time.Microsecond}
		samples = append(samples, sample{messages: rate, elapsed: time.Second, p99: p99, cpu: cpu})
	}
	return samples
}

var example = results{
	{doNothing, noBroker}: rounds(time.Millisecond, 100_000),
	{post64, bundled}:     rounds(6*time.Millisecond, 1, 45_049, 900_000),
	{post64, rabbitMQ}:    rounds(10*time.Millisecond, 10_000, 20_000),
}

func TestReportJudgesMediansAgainstTargets(t *testing.T) {
	var report strings.Builder
	example.print(&report, mainSuite[:2])
	for _, line := range []string{
		"| " + post64 + " | a " + doNothing + " | 0.45× | ≥ 0.42× | yes |",
		"| " + post64 + ", p99 latency | the same on RabbitMQ | 0.60× | ≤ 0.5× | **no** |",
		"| " + post64 + " | 45,000 | 15,000 | 3.00× | 6.00 ms | 10.0 ms | 1.00× |",
		"| " + post64 + " | 5.00 | 5.00 |",
	} {
		if !strings.Contains(report.String(), line+"\n") {
			t.Errorf("no line %q in:\n%s", line, &report)
		}
	}
	if strings.Contains(report.String(), post1) {
		t.Errorf("a row that was not measured is judged:\n%s", &report)
	}
}

func TestChartDrawsWhatWasMeasuredToScale(t *testing.T) {
	var picture struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	if err := xml.Unmarshal([]byte(example.chart()), &picture); err != nil {
		t.Fatal(err)
	}
	if bars := picture.Rects[1:]; len(bars) != 2 || bars[0].Width != "440" || bars[1].Width != "146" {
		t.Errorf("bars are %v, want one of 440 and one a third as long", bars)
	}
}

func TestChosenRowBringsItsBaseline(t *testing.T) {
	for pattern, want := range map[string]int{"batch": 2, "64 kib": 1, "": len(mainSuite) - 1} {
		rows, _, err := options{suite: "main", rows: pattern, rounds: 1}.selection()
		if err != nil || len(rows) != want {
			t.Errorf("-rows %q chose %d rows (%v), want %d", pattern, len(rows), err, want)
		}
	}
}
