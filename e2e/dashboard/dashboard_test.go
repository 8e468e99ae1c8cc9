//go:build peers

package dashboard

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/text/encoding/unicode"

	"github.com/harelane/harelane/internal/testbed/wait"
)

// The steps share one broker and one tab, and each builds on those before it.
func TestDashboard(t *testing.T) {
	s, b := startStack(t), newBrowser(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T, *browser, *stack)
	}{
		{"login needs the right password", loginNeedsThePassword},
		{"a published job moves the chart", publishingMovesTheChart},
		{"a message is shown as text and left in place", messagesAreShownAsText},
		{"purge asks first", purgeAsksFirst},
		{"messages move between queues", messagesMove},
		{"a failed job shows its error and is replayed", failedJobIsReplayed},
		{"delay queues are hidden until asked for", delayQueuesAreHidden},
		{"refreshing leaves focus, typing and selection alone", refreshingDisturbsNothing},
		{"a hidden tab stops asking", hiddenTabStopsAsking},
		{"an exchange routes through a new binding", exchangeRoutes},
		{"a policy and a virtual host are added", policyAndVhostAreAdded},
		{"every page fits a desktop and a phone", everyPageFits},
		{"all dead letters are replayed", allAreReplayed},
		{"an imported queue is deleted", importedQueueIsDeleted},
		{"a connection is closed", connectionIsClosed},
		{"a new user can log in", newUserLogsIn},
		{"an outage is announced", outageIsAnnounced},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(t, b.in(t), s) }) {
			return
		}
	}
}

func queueAddress(name string) string {
	return "#/queues/%2F/" + url.PathEscape(name)
}

func loginNeedsThePassword(_ *testing.T, b *browser, s *stack) {
	b.do(chromedp.Navigate("http://" + s.HTTPAddr))
	b.logIn("guest", "wrong")
	b.see(".problem", "")
	b.photograph("login")
	b.logIn("guest", "guest")
	b.see("pre", "curl -d 'hello' http://127.0.0.1:8080/publish")
	b.photograph("welcome")

	b.do(chromedp.Reload())
	b.see("h1", "Overview")
}

func publishingMovesTheChart(t *testing.T, b *browser, s *stack) {
	const lineIsUp = `find(".plot", "Message rates")?.querySelector(".indigo polyline").getBBox().y < 99`
	b.click("a.name", "tasks")
	b.see("h1", "tasks")
	b.click("button", "Publish")
	b.fill("Body", "from the page")
	b.submit()
	wait.Until(t, "the job to be done", func() bool { return s.done.Load() == "from the page" })
	b.until(lineIsUp)

	b.click("nav a", "Overview")
	b.see("h1", "Overview")
	b.until(lineIsUp + ` && !find("pre", "curl")`)
}

func messagesAreShownAsText(t *testing.T, b *browser, s *stack) {
	b.visit("#/queues", "Queues")
	b.click("button", "Add queue")
	b.fill("Name", markup)
	b.submit()
	b.see("h1", markup)
	for _, body := range []string{"first " + markup, "second"} {
		b.click("button", "Publish")
		b.fill("Body", body)
		b.fill("Headers", "<b>name</b>: "+markup)
		b.submit()
	}
	b.see(".notice", "No consumers")
	b.see(".summary", "second")
	b.click(".summary", "first")
	b.see(".details pre", "first "+markup)
	b.see(".details dt", "<b>name</b>")
	b.see(".details dd", markup)
	b.until(`!document.querySelector("main img, main script, main b") && document.title.includes(%s)`, markup)

	got, _, err := s.Channel(t).Get(markup, true)
	if err != nil || string(got.Body) != "first "+markup || got.Redelivered {
		t.Fatalf("after a look, the head is %q, redelivered %v, error %v", got.Body, got.Redelivered, err)
	}
}

func purgeAsksFirst(t *testing.T, b *browser, s *stack) {
	b.click("button", "Purge")
	b.see("h2", "Purge "+markup)
	b.photograph("confirm")
	b.press("\r") // on Cancel
	b.until(`!document.querySelector("dialog")`)
	if ready := depth(t, s, markup); ready != 1 {
		t.Fatalf("after Cancel the queue holds %d, want 1", ready)
	}
	b.click("button", "Purge")
	b.submit()
	b.see("h3", "No message is waiting")
}

func messagesMove(t *testing.T, b *browser, s *stack) {
	for _, name := range []string{"emails", "reports"} {
		if _, err := s.Channel(t).QueueDeclare(name, true, false, false, false, nil); err != nil {
			t.Fatal(err)
		}
	}
	var batch strings.Builder
	for i := range 25 {
		fmt.Fprintf(&batch, `{"to":"customer%d@example.com","template":"receipt"}`+"\n", i)
	}
	s.post(t, "/batch?queue=emails", batch.String())
	b.visit(queueAddress("emails"), "emails")
	b.click("button", "Next")
	b.see(".summary", "customer10@")

	b.click("button", "Move")
	b.fill("To queue", "missing")
	b.fill("How many", "3")
	b.press("\r")
	b.see(".problem", "missing")
	b.fill("To queue", "reports")
	b.submit()
	if from, to := depth(t, s, "emails"), depth(t, s, "reports"); from != 22 || to != 3 {
		t.Fatalf("the queues hold %d and %d, want 22 and 3", from, to)
	}
}

func failedJobIsReplayed(t *testing.T, b *browser, s *stack) {
	s.broken.Store(true)
	s.post(t, "/batch", "order 41\norder 42\norder 43")
	b.visit("#/", "Overview")
	b.see(".stat", "Dead letters3")
	s.broken.Store(false)
	b.click("a", "Review and replay")
	b.see("h1", "Dead letters")
	b.click("a.name", "tasks.dead")
	b.see(".summary", "2 attempts")
	b.see(".summary .error", "500")

	first := await[string](b, `find(".summary code", "order")?.textContent`)
	b.click(".line .button", "Replay")
	wait.Until(t, "the replayed job to be done", func() bool { return s.done.Load() == first })
	b.see("h2", "2 dead letters")

	// They are not counted for a queue whose name differs only in case.
	if _, err := s.Channel(t).QueueDeclare("TASKS", true, false, false, false, nil); err != nil {
		t.Fatal(err)
	}
	b.visit(queueAddress("TASKS"), "TASKS")
	b.until(`!find(".notice", "dead letter")`)
	b.visit(queueAddress("tasks"), "tasks")
	b.see(".notice", "2 dead letters")
}

func delayQueuesAreHidden(t *testing.T, b *browser, s *stack) {
	s.post(t, "/publish?delay=1h", "later")
	b.visit("#/", "Overview")
	b.see(".stat", "Delayed1")
	b.visit("#/queues", "Queues")
	b.until(`find("a.name", "tasks") && !find("a.name", "harelane.delay")`)
	b.click("label", "Show delay queues")
	b.see("a.name", "harelane.delay")
	b.click("label", "Show delay queues")
	b.until(`!find("a.name", "harelane.delay")`)
}

func refreshingDisturbsNothing(t *testing.T, b *browser, s *stack) {
	b.shortcut("/")
	b.press("mals" + kb.ArrowLeft + kb.ArrowLeft)
	b.see(".nothing", "mals")
	b.press("i")
	b.until(`document.activeElement.value === "mails" && find("a.name", "emails") && !find("a.name", "tasks")`)
	b.press(kb.End + strings.Repeat(kb.Backspace, 5))
	b.see("a.name", "reports")

	// The row that has the focus and the selection overtakes the first.
	b.click("th button", "Ready")
	b.until(`document.querySelector("td a").textContent === "emails"`)
	b.until(`[find("a.name", "reports")].map((a) => (a.focus(), getSelection().selectAllChildren(a)))`)
	s.post(t, "/batch?queue=reports", strings.Repeat("monthly report\n", 40))
	b.until(`document.querySelector("td a").textContent === "reports"`)
	b.until(`document.activeElement.textContent === "reports" && String(getSelection()) === "reports"`)
}

func hiddenTabStopsAsking(_ *testing.T, b *browser, _ *stack) {
	// Headless Chromium never hides a tab, so the page is told that it has.
	const setHidden = `Object.defineProperty(document, "hidden", {value: %s, configurable: true}),
		window.changed = performance.now(), performance.clearResourceTimings(), document.dispatchEvent(new Event("visibilitychange"))`
	const asked = `performance.getEntriesByType("resource").some((request) => request.startTime >= changed)`
	b.until(setHidden, true)
	b.until(`performance.now() > changed + 2500`)
	b.until("!" + asked)
	b.until(setHidden, false)
	b.until(asked)
}

func exchangeRoutes(t *testing.T, b *browser, s *stack) {
	b.visit("#/exchanges", "Exchanges")
	b.click("button", "Add exchange")
	b.fill("Name", "events")
	b.submit()
	b.see("h1", "events")
	for _, key := range []string{"order.paid", "a key/with ~ 100%"} {
		b.click("button", "Bind")
		b.fill("Named", " tasks ")
		b.fill("Routing key", key)
		b.submit()
		b.see("td", key)
	}
	b.until(`find("tr", "a key").querySelector("button").click() ?? true`)
	b.submit()
	b.until(`find("td", "order.paid") && !find("td", "a key")`)

	b.click("button", "Publish")
	b.fill("Body", "routed")
	b.click("[type=submit]", "Publish")
	b.see(".problem", "No queue took the message")
	b.photograph("publish")
	b.fill("Routing key", "order.paid")
	b.submit()
	wait.Until(t, "the routed job to be done", func() bool { return s.done.Load() == "routed" })
}

func policyAndVhostAreAdded(_ *testing.T, b *browser, _ *stack) {
	b.visit("#/policies", "Policies")
	b.click("button", "Set policy")
	b.fill("Name", "bounded")
	b.fill("Pattern", "^emails$")
	b.fill("Definition", "max-length: 100000\r\n\r\n overflow = reject-publish ")
	b.submit()
	b.visit(queueAddress("emails"), "emails")
	b.see(".facts div", "max-length100000")
	b.see(".facts div", "overflowreject-publish")

	b.visit("#/vhosts", "Virtual hosts")
	b.click("button", "Add virtual host")
	b.fill("Name", "staging")
	b.submit()
	b.see("td", "staging")
}

func allAreReplayed(t *testing.T, b *browser, s *stack) {
	b.visit("#/dead", "Dead letters")
	b.click("button", "Replay all")
	b.see("h3", "No dead letters")
	wait.Until(t, "the jobs to be done", func() bool { return strings.HasPrefix(s.done.Load().(string), "order") })
}

func importedQueueIsDeleted(t *testing.T, b *browser, _ *stack) {
	const name = "a/b?c#d %2F é"
	file := filepath.Join(t.TempDir(), "definitions.json")
	asPowerShellSaves := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	definitions, err := asPowerShellSaves.String(`{"queues": [{"vhost": "staging", "name": "` + name + `", "durable": true}]}`)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(file, []byte(definitions), 0o600); err != nil {
		t.Fatal(err)
	}
	b.visit("#/definitions", "Definitions")
	b.click("button", "Choose a file")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{file}))
	b.submit()

	b.visit("#/queues", "Queues")
	b.until(`find("a.name", %s)?.click() ?? find("h1", %s)`, name, name)
	b.click("button", "Delete")
	b.submit()
	b.until(`find("a.name", "emails") && !find("a.name", %s)`, name)
}

func connectionIsClosed(t *testing.T, b *browser, s *stack) {
	conn, err := amqp.DialConfig(s.URL(), amqp.Config{Properties: amqp.Table{"connection_name": markup}})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	b.visit("#/connections", "Connections")
	b.click("a.name", markup)
	b.click("button", "Disconnect")
	b.submit()
	wait.Until(t, "the connection to close", conn.IsClosed)
}

func newUserLogsIn(_ *testing.T, b *browser, _ *stack) {
	b.visit("#/users", "Users")
	b.click("button", "Add user")
	b.fill("Name", "guest")
	b.fill("Password", "pässword & more")
	b.press("\r")
	b.see(".problem", "exists already")
	b.photograph("add-user")
	b.fill("Name", "ada")
	b.submit()

	// A change of role keeps the password.
	b.until(`find("tr", "adaAMQP only")?.querySelector("button").click() ?? find("h2", "Edit ada")`)
	b.until(`find("label", "Role").control.value = "management"`)
	b.submit()

	b.click("button", "Log out")
	b.logIn("ada", "pässword & more")
	b.see("h3", "cannot be shown")
	b.visit("#/", "Overview")
	b.until(`find(".who", "ada") && find("a.name", "emails") && !find("nav a", "Admin")`)
}

func outageIsAnnounced(_ *testing.T, b *browser, s *stack) {
	s.process.Kill()
	b.see(".notice", "out of date")
	b.see("a.name", "emails")
}

func depth(t *testing.T, s *stack, name string) int {
	t.Helper()
	queue, err := s.Channel(t).QueueDeclarePassive(name, true, false, false, false, nil)
	if err != nil {
		t.Fatal(err)
	}
	return queue.Messages
}
