//go:build peers

package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

const patience = time.Minute

// A browser drives one Chromium tab by what a person sees: labels, text, the
// mouse and the keyboard.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WSURLReadTimeout(patience),
		chromedp.WindowSize(1360, 900),
	)
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)

	console, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for message, err := range console {
			if err != nil {
				return
			}
			// Chromium also logs each 4xx answer, which the page handles.
			if message.IsException() || (message.Type == "error" && message.Source != "network") {
				t.Errorf("browser console: %s", message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		<-drained
	})
	return &browser{t, ctx}
}

// in returns the same tab, reporting to a subtest.
func (b *browser) in(t *testing.T) *browser {
	return &browser{t, b.ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	if err := chromedp.Do(ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// helpers are in scope of every script. An open dialog hides what is behind it.
const helpers = `
	const scope = document.querySelector("dialog[open]") ?? document;
	const find = (selector, text) => [...scope.querySelectorAll(selector)]
		.find((e) => e.checkVisibility() && !e.disabled && (e.ariaLabel ?? e.textContent).includes(text));
`

// await evaluates a JavaScript expression until it is truthy, and returns its
// value. Each %s in it stands for one argument.
func await[T any](b *browser, expression string, args ...any) T {
	b.t.Helper()
	for i, arg := range args {
		quoted, _ := json.Marshal(arg)
		args[i] = string(quoted)
	}
	expression = fmt.Sprintf(expression, args...)
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	script := "(() => {" + helpers + "return {value: (" + expression + ") || undefined}})()"
	for {
		result, err := chromedp.Run(ctx, chromedp.Evaluate[struct {
			Value *T `json:"value"`
		}](script))
		if err != nil && ctx.Err() != nil { // Until then, an exception means that an element is not there yet.
			page, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			b.t.Fatalf("waiting for %s: %v\nThe page says:\n%s", expression, err, page)
		}
		if err == nil && result.Value != nil {
			return *result.Value
		}
		time.Sleep(25 * time.Millisecond)
	}
}

func (b *browser) until(expression string, args ...any) {
	b.t.Helper()
	await[bool](b, "Boolean("+expression+")", args...)
}

func (b *browser) see(selector, text string) {
	b.t.Helper()
	b.until(`find(%s, %s)`, selector, text)
}

// click presses the mouse on an element, once nothing covers it. A refresh may
// move the element after it was aimed at; the miss is then swallowed, and repeated.
func (b *browser) click(selector, text string) {
	b.t.Helper()
	for range 10 {
		at := await[[2]float64](b, `[find(%s, %s)].filter(Boolean).map((e) => {
			e.scrollIntoView({block: "center"});
			const box = e.getClientRects()[0], at = [box.x + box.width / 2, box.y + box.height / 2];
			window.aim?.abort();
			window.aim = new AbortController();
			window.outcome = "miss";
			addEventListener("click", (click) => {
				if (e.contains(click.target)) window.outcome = "hit";
				else click.preventDefault(), click.stopPropagation();
			}, {capture: true, once: true, signal: aim.signal});
			return e.contains(document.elementFromPoint(...at)) && at;
		})[0]`, selector, text)
		b.do(chromedp.MouseClickXY(at[0], at[1]))
		if await[string](b, `aim.abort() ?? outcome`) == "hit" {
			return
		}
	}
	b.t.Fatalf("every click missed %s %q", selector, text)
}

// fill replaces what a labelled field holds.
func (b *browser) fill(label, text string) {
	b.t.Helper()
	b.until(`[find("label", %s)?.control].filter(Boolean).map((e) => (e.focus(), e.select())).length`, label)
	if _, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text}); err != nil {
		b.t.Fatal(err)
	}
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// shortcut presses a key as one event, which the page can keep from being typed.
func (b *browser) shortcut(key string) {
	b.t.Helper()
	event := input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: key, Text: key}
	if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event); err != nil {
		b.t.Fatal(err)
	}
}

// submit sends the open dialog, and waits for it to succeed.
func (b *browser) submit() {
	b.t.Helper()
	b.click("[type=submit]", "")
	b.until(`!document.querySelector("dialog")`)
}

// visit goes to a page of the dashboard, and waits for its heading.
func (b *browser) visit(address, heading string) {
	b.t.Helper()
	b.until(`location.hash = %s`, address)
	b.see("h1", heading)
}

func (b *browser) logIn(user, password string) {
	b.t.Helper()
	b.fill("Username", user)
	b.fill("Password", password)
	b.press("\r")
}
