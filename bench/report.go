package main

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

type entry struct {
	row string
	on  contender
}

// results holds each entry's samples, one a round.
type results map[entry][]sample

// median is zero for an entry that was not measured.
func (r results) median(e entry, figure func(sample) float64) float64 {
	var values []float64
	for _, s := range r[e] {
		values = append(values, figure(s))
	}
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func (r results) rate(e entry) float64 { return r.median(e, sample.rate) }

func (r results) p99(e entry) float64 {
	return r.median(e, func(s sample) float64 { return float64(s.p99) })
}

func (r results) print(w io.Writer, rows []row) {
	printTable(w, "Targets", []string{"Work", "Against", "Measured", "Target", "Met"}, r.targetLines())

	var rates, costs [][]string
	for _, work := range rows {
		ours, theirs := entry{work.name, bundled}, entry{work.name, rabbitMQ}
		if work.name == doNothing {
			ours.on = noBroker
		}
		rates = append(rates, []string{
			work.name, number(r.rate(ours)), number(r.rate(theirs)), times(r.rate(ours), r.rate(theirs)),
			millis(time.Duration(r.p99(ours))), millis(time.Duration(r.p99(theirs))),
			times(r.rate(ours), r.rate(entry{work.smaller, bundled})), times(r.cost(theirs, "broker"), r.cost(ours, "broker")),
		})
		costs = append(costs, slices.Concat([]string{work.name}, r.costs(ours), r.costs(theirs)[1:2]))
	}
	printTable(w, "Messages a second", []string{
		"Work", "Bundled", "RabbitMQ", "Ratio", "p99, bundled", "p99, RabbitMQ",
		"Bundled, against a tenth the size", "RabbitMQ's CPU, against bundled",
	}, rates)
	printTable(w, "CPU per message, µs",
		[]string{"Work", "Publisher", "Bundled broker", "Consumer", "Load", "RabbitMQ, for the same"}, costs)
}

func (r results) targetLines() [][]string {
	var lines [][]string
	for _, t := range targets {
		work, figure, bound := t.row, r.rate, "≥"
		if t.latency {
			work, figure, bound = t.row+", p99 latency", r.p99, "≤"
		}
		baseline := cmp.Or(t.against, entry{t.row, rabbitMQ})
		against := map[string]string{t.row: "the same on RabbitMQ", doNothing: "a " + doNothing, bento64: "Bento on RabbitMQ"}[baseline.row]
		ours, theirs := figure(entry{t.row, bundled}), figure(baseline)
		if ours == 0 || theirs == 0 {
			continue
		}
		met := "yes"
		if ratio := ours / theirs; (t.latency && ratio > t.ratio) || (!t.latency && ratio < t.ratio) {
			met = "**no**"
		}
		lines = append(lines, []string{work, against, times(ours, theirs), fmt.Sprintf("%s %g×", bound, t.ratio), met})
	}
	return lines
}

// costs returns a cell for each of the roles.
func (r results) costs(e entry) []string {
	cells := make([]string, len(roles))
	for i, role := range roles {
		cells[i] = number(r.cost(e, role))
	}
	return cells
}

// cost is a role's CPU time for one message, in microseconds.
func (r results) cost(e entry, role string) float64 {
	return r.median(e, func(s sample) float64 {
		return float64(s.cpu[role]) / float64(time.Microsecond) / float64(s.messages)
	})
}

// printTable leaves out the columns that are empty, and a table that has no lines.
func printTable(w io.Writer, title string, header []string, lines [][]string) {
	if len(lines) == 0 {
		return
	}
	rule := slices.Repeat([]string{"--:"}, len(header))
	for column, cell := range header {
		if cell == "Work" || cell == "Against" {
			rule[column] = "---"
		}
	}
	fmt.Fprintf(w, "\n### %s\n\n", title)
	for _, cells := range slices.Concat([][]string{header, rule}, lines) {
		var kept []string
		for column, cell := range cells {
			if slices.ContainsFunc(lines, func(line []string) bool { return line[column] != "" }) {
				kept = append(kept, cell)
			}
		}
		fmt.Fprintf(w, "| %s |\n", strings.Join(kept, " | "))
	}
}

// number keeps three significant digits, which is more than a run repeats. Zero is blank.
func number(v float64) string {
	if v <= 0 {
		return ""
	}
	decimals := 2 - int(math.Floor(math.Log10(v)))
	if decimals > 0 {
		return fmt.Sprintf("%.*f", min(decimals, 2), v)
	}
	unit := math.Pow10(-decimals)
	return humanize.Comma(int64(math.Round(v/unit) * unit))
}

func times(a, b float64) string {
	if a == 0 || b == 0 {
		return ""
	}
	return number(a/b) + "×"
}

func millis(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return number(d.Seconds()*1000) + " ms"
}
