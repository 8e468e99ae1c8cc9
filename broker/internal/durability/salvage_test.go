package durability

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/vhost"
)

// spoil flips the first byte of text in the first of the files with this prefix that holds it.
func spoil(t *testing.T, d *disktest.Disk, prefix, text string) (name string) {
	t.Helper()
	for name, content := range d.Files() {
		if at := bytes.Index(content, []byte(text)); at >= 0 && strings.HasPrefix(name, prefix) {
			d.Flip(name, int64(at), 0xff)
			return name
		}
	}
	t.Fatalf("no %s holds %q", prefix, text)
	return ""
}

func fill(n *node, queue string, count int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, fmt.Sprintf("%s %03d %0200d", queue, i, 0))
		n.publish(n.session, "", queue, bodies[i], nil)
	}
	must(n.t, n.store.Commit())
	return bodies
}

// salvage checks that the folder serves again, and returns its node and the report.
func salvage(t *testing.T, d *disktest.Disk) (*node, string) {
	t.Helper()
	var report strings.Builder
	must(t, vhost.Salvage(d.Mount(), &report))
	n := openNode(t, d)
	t.Cleanup(func() { must(t, n.stop()) })
	n.declare("new", nil)
	if bodies := fill(n, "new", 1); !slices.Equal(n.bodies("new"), bodies) {
		t.Fatalf("a new queue holds %q", n.bodies("new"))
	}
	return n, report.String()
}

func crash(d *disktest.Disk, n *node) {
	must(n.t, n.store.Mark())
	d.PowerLoss()
	_ = n.stop()
}

func TestDamagedQueueIsFlaggedWhileOthersServeAndSalvageFreesIt(t *testing.T) {
	t.Parallel()
	d := disktest.New(1)
	n := openNode(t, d)
	n.declare("orders", nil)
	n.declare("mail", nil)
	orders, mail := fill(n, "orders", 50), fill(n, "mail", 50)
	must(t, n.stop())
	segment := spoil(t, d, "segment-", "orders 020")

	n = openNode(t, d)
	for _, want := range orders[:20] {
		if got := n.take(n.session, "orders", vhost.Ack); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
	_, err := n.session.Get("orders", false)
	info, _ := n.Queue("orders")
	for _, text := range []string{fmt.Sprint(err), info.Damage} {
		mustContain(t, text, segment+" is damaged at offset", "harelane salvage")
	}
	if n.Status().Damaged != 1 || !slices.Equal(n.bodies("mail"), mail) {
		t.Fatalf("%d queues are flagged, and the other holds %q", n.Status().Damaged, n.bodies("mail"))
	}
	must(t, n.stop())

	n, report := salvage(t, d)
	mustContain(t, report, `queue "orders" in vhost "/": 29 readable, 1 lost`, segment+", offset", `queue "mail" in vhost "/": 50 readable`)
	if !slices.Equal(n.bodies("orders"), orders[21:]) || !slices.Equal(n.bodies("mail"), mail) {
		t.Fatalf("orders holds %.10q", n.bodies("orders"))
	}
}

func TestMessagesWhoseDeclarationIsLostGetAQueue(t *testing.T) {
	t.Parallel()
	d := disktest.New(1)
	n := openNode(t, d)
	n.declare("salvaged-2", nil)
	must(t, n.Sync())
	n.declare("orders", nil)
	must(t, n.Bind(nil, vhost.Binding{Source: "amq.fanout", Destination: "orders"}))
	must(t, n.Sync())
	orders := fill(n, "orders", 5)
	crash(d, n)
	spoil(t, d, "log-", "amq.fanout")
	if _, err := store.Open(d.Mount(), store.Options{}); !errors.As(err, new(*store.DamageError)) {
		t.Fatalf("a damaged log gave: %v", err)
	}

	n, report := salvage(t, d)
	mustContain(t, report, "/data/log-0, offset 4096", `queue "salvaged-2-again" in vhost "/": 5 readable`)
	if got := n.bodies("salvaged-2-again"); !slices.Equal(got, orders) {
		t.Fatalf("it holds %.10q", got)
	}
}

func TestLostDeletionDoesNotHideTheQueueThatTookTheName(t *testing.T) {
	t.Parallel()
	d := disktest.New(1)
	n := openNode(t, d)
	for i := range 8 { // The old queue's id then sorts after the new one's.
		n.declare(fmt.Sprint("other ", i), nil)
	}
	n.declare("orders", nil)
	must(t, n.Sync())
	_, err := n.DeleteQueue(nil, "orders", false, false)
	must(t, errors.Join(err, n.PutSettings(map[string][]byte{"beside the deletion": {}})))
	n.declare("orders", nil)
	orders := fill(n, "orders", 5)
	crash(d, n)
	spoil(t, d, "log-", "beside the deletion")
	if n, _ = salvage(t, d); !slices.Equal(n.bodies("orders"), orders) {
		t.Fatalf("it holds %.10q", n.bodies("orders"))
	}
}

func TestMessagesOutliveTheManifest(t *testing.T) {
	t.Parallel()
	d := disktest.New(1)
	n := openNode(t, d)
	n.declare("orders", nil)
	var orders []string
	for range 5 {
		orders = append(orders, fill(n, "orders", 100)...)
		must(t, n.store.Checkpoint())
	}
	orders = append(orders, fill(n, "orders", 3)...)
	crash(d, n)
	must(t, d.Mount().Remove("manifest"))
	if n, report := salvage(t, d); !slices.Equal(n.bodies("salvaged-1"), orders) {
		t.Fatalf("it holds %d of %d messages:\n%s", len(n.bodies("salvaged-1")), len(orders), report)
	}
}
