package main

import (
	"fmt"
	"html"
	"strings"
)

const (
	chartWidth  = 760
	barLeft     = 150
	longestBar  = 440
	barPitch    = 24
	groupHeight = 2*barPitch + 40

	chartStyle = `text{font:14px system-ui,sans-serif;fill:#1f2328}.title{font-weight:600}.note{font-size:12px;fill:#59636e}
.ours{fill:#0f9d76}.theirs{fill:#9aa4b0}.page{fill:#fff}
@media (prefers-color-scheme:dark){text{fill:#e6edf3}.note{fill:#9198a1}.theirs{fill:#59636e}.page{fill:#0d1117}}`
)

// chart draws the headline rows as pairs of bars, each pair to a scale of its own.
func (r results) chart() string {
	var body strings.Builder
	text := func(x, y int, class, content string) {
		fmt.Fprintf(&body, "<text x=\"%d\" y=\"%d\" class=\"%s\">%s</text>\n", x, y, class, html.EscapeString(content))
	}
	top := 12
	for _, name := range []string{post64, batch1000, webhook64, amqp1000} {
		ours, theirs := r.rate(entry{name, bundled}), r.rate(entry{name, rabbitMQ})
		if ours == 0 || theirs == 0 {
			continue
		}
		text(16, top+16, "title", name)
		bar := func(y int, class, label string, rate float64, note string) {
			length := max(2, int(longestBar*rate/max(ours, theirs)))
			text(16, y+14, "label", label)
			fmt.Fprintf(&body, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"18\" rx=\"3\" class=\"%s\"/>\n", barLeft, y, length, class)
			text(barLeft+length+8, y+14, "label", number(rate)+note)
		}
		bar(top+26, "ours", "bundled broker", ours, " ("+times(ours, theirs)+")")
		bar(top+26+barPitch, "theirs", "RabbitMQ", theirs, "")
		top += groupHeight
	}
	text(16, top+12, "note", "Messages a second, each synced to disk, consumed and acked. 256-byte bodies, quorum queues, one node.")

	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>Messages a second on the bundled broker and on RabbitMQ</title>
<style>%[3]s</style>
<rect width="100%%" height="100%%" rx="6" class="page"/>
%[4]s</svg>
`, chartWidth, top+28, chartStyle, body.String())
}
