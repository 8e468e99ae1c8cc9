package store_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
)

const smallLog = 64 << 10

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// folder is an open store on a fake disk, with a model of what it should hold.
type folder struct {
	*store.Store
	t        testing.TB
	disk     *disktest.Disk
	options  store.Options
	want     model
	messages int64
}

func newFolder(t testing.TB, seed uint64) *folder {
	return openFolder(t, disktest.New(seed), store.Options{Manual: true, LogSize: smallLog})
}

func openFolder(t testing.TB, d *disktest.Disk, options store.Options) *folder {
	t.Helper()
	f := &folder{t: t, disk: d, options: options, want: newModel()}
	f.reopen()
	return f
}

func (f *folder) reopen() {
	f.t.Helper()
	var err error
	f.Store, err = store.Open(f.disk.Mount(), f.options)
	must(f.t, err)
}

func (f *folder) losePower() {
	f.t.Helper()
	f.disk.PowerLoss()
	f.reopen()
}

// publish returns the position that confirms the messages.
func (f *folder) publish(lane uint64, count, size int) uint64 {
	f.Lock()
	defer f.Unlock()
	for range count {
		f.messages++
		l, m := f.Lane(lane, durable(lane)), message(f.messages, size)
		f.want.lanes[lane] = append(f.want.lanes[lane], entry{seq: l.Next(), message: m})
		l.Append(m)
	}
	return f.Position()
}

// ack removes count messages, passing over the first spare.
func (f *folder) ack(lane uint64, spare, count int) {
	f.Lock()
	defer f.Unlock()
	entries := f.want.lanes[lane]
	for _, e := range entries[spare : spare+count] {
		f.Lane(lane, durable(lane)).Remove(e.seq, len(e.message.Body()))
	}
	f.want.set(lane, append(entries[:spare:spare], entries[spare+count:]...))
}

func (f *folder) put(key, value string) {
	f.Lock()
	defer f.Unlock()
	f.Put(key, []byte(value))
	f.want.settings[key] = value
}

func (f *folder) check() {
	f.t.Helper()
	got, err := readAll(f.Store)
	must(f.t, err)
	if !got.equal(f.want) {
		f.t.Fatalf("the store holds\n%v\nwant\n%v", got, f.want)
	}
}

func (f *folder) lowOnSpace() bool {
	f.Lock()
	defer f.Unlock()
	_, _, low := f.Space()
	return low
}

func openFiles(files map[string][]byte) (*store.Store, error) {
	return store.Open(disktest.Load(1, files).Mount(), store.Options{Manual: true, LogSize: smallLog})
}

func nameLanes(_ map[string][]byte, lanes []uint64) map[uint64]string {
	names := map[uint64]string{}
	for _, lane := range lanes {
		names[lane] = fmt.Sprint("lane ", lane)
	}
	return names
}

// salvage returns the report, and all that the folder holds afterwards.
func salvage(t testing.TB, d *disktest.Disk) (string, model) {
	t.Helper()
	var report strings.Builder
	must(t, store.Salvage(d.Mount(), nameLanes, &report))
	d.PowerLoss()
	s, err := openFiles(d.Files())
	must(t, err)
	got, err := readAll(s)
	must(t, err)
	return report.String(), got
}

// sample is a killed folder with every kind of file and record, and a log that goes on in a second lap.
func sample(t testing.TB) (map[string][]byte, model) {
	f := newFolder(t, 1)
	f.put("old", "setting")
	f.publish(2, 24, 60)
	f.publish(4, 6, 30)
	f.publish(6, 6, 30)
	must(t, f.Checkpoint())
	f.ack(2, 1, 3)
	f.publish(2, 3, 60)
	must(t, f.Commit())
	f.put("new", "setting")
	f.publish(8, 2, 10)
	f.disk.SetFault(failing(disktest.Create, "segment-", errBusy))
	if f.Checkpoint() == nil {
		t.Fatal("the checkpoint should have failed")
	}
	f.ack(4, 0, 1)
	f.publish(4, 2, 30)
	must(t, f.Commit())
	f.publish(2, 1, 60)
	must(t, f.Commit())
	must(t, f.Mark())
	files := f.disk.Files()
	files["reserve"] = make([]byte, 16)
	return files, f.want
}

var errBusy = errors.New("busy")

func failing(op disktest.Op, prefix string, err error) disktest.Fault {
	return func(called disktest.Op, name string) error {
		if called == op && strings.HasPrefix(name, prefix) {
			return err
		}
		return nil
	}
}
