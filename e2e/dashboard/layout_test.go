//go:build peers

package dashboard

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

var (
	phone   = chromedp.EmulateViewport(375, 760)
	desktop = chromedp.EmulateViewport(1360, 900)
)

func everyPageFits(t *testing.T, b *browser, _ *stack) {
	for _, page := range []struct{ name, address, heading, click string }{
		{"overview", "#/", "Overview", ""},
		{"queues", "#/queues", "Queues", ""},
		{"queue", queueAddress("emails"), "emails", ".summary"},
		{"queue-idle", queueAddress("tasks"), "tasks", ""},
		{"dead", "#/dead", "Dead letters", ""},
		{"dead-letters", "#/dead/%2F/tasks.dead", "tasks.dead", ".summary"},
		{"exchanges", "#/exchanges", "Exchanges", ""},
		{"exchange", "#/exchanges/%2F/events", "events", ""},
		{"connections", "#/connections", "Connections", ""},
		{"channels", "#/channels", "Channels", ""},
		{"connection", "#/connections", "Connections", "a.name"},
		{"users", "#/users", "Users", ""},
		{"vhosts", "#/vhosts", "Virtual hosts", ""},
		{"policies", "#/policies", "Policies", ""},
		{"definitions", "#/definitions", "Definitions", ""},
	} {
		b.do(desktop)
		b.visit(page.address, page.heading)
		if page.click != "" {
			b.click(page.click, "")
			b.until(`find(".facts", "")`)
		}
		for _, viewport := range []chromedp.Action[chromedp.Void]{desktop, phone} {
			b.do(viewport)
			fault := await[string](b, `[...document.querySelectorAll("html, .scroll")].some((e) => e.scrollWidth > e.clientWidth)
				? "scrolls sideways at " + innerWidth : /undefined|NaN|\[object/.exec(document.body.innerText)?.[0] ?? "none"`)
			if fault != "none" {
				t.Errorf("%s: %s", page.name, fault)
			}
		}
		b.photograph(page.name)
	}
	b.do(desktop)
}

// photograph saves the page in each size and theme, if pictures were asked for.
func (b *browser) photograph(name string) {
	b.t.Helper()
	folder := os.Getenv("HARELANE_TEST_SCREENSHOTS")
	if folder == "" {
		return
	}
	b.until(`document.getElementById("toasts").replaceChildren() ?? scrollTo(0, 0) ?? true`)
	for _, theme := range []string{"dark", "light"} {
		media := emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}}
		if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, media); err != nil {
			b.t.Fatal(err)
		}
		for size, viewport := range map[string]chromedp.Action[chromedp.Void]{"phone": phone, "desktop": desktop} {
			b.do(viewport)
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			if err == nil {
				err = os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%s-%s.png", name, size, theme)), picture, 0o600)
			}
			if err != nil {
				b.t.Fatal(err)
			}
		}
	}
	b.do(desktop)
}
