package store_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
)

// inspect opens the files. They must hold exactly want, or report damage and deliver nothing wrong.
func inspect(t testing.TB, files map[string][]byte, want model) *store.DamageError {
	t.Helper()
	got := newModel()
	s, err := openFiles(files)
	if err == nil {
		got, err = readAll(s)
	}
	var damage *store.DamageError
	if !errors.As(err, &damage) {
		if must(t, err); !got.equal(want) {
			t.Fatalf("no damage is reported, yet the store holds\n%v\nwant\n%v", got, want)
		}
		return nil
	}
	for id, entries := range got.lanes {
		for i, e := range entries {
			if i >= len(want.lanes[id]) || !bytes.Equal(e.message, want.lanes[id][i].message) {
				t.Fatalf("lane %d delivered a wrong message at %d: %q", id, i, e.message)
			}
		}
	}
	return damage
}

func with(files map[string][]byte, name string, content []byte) map[string][]byte {
	changed := maps.Clone(files)
	if changed[name] = content; content == nil {
		delete(changed, name)
	}
	return changed
}

func flipped(files map[string][]byte, name string, offsets ...int) map[string][]byte {
	content := slices.Clone(files[name])
	for _, offset := range offsets {
		content[offset] ^= 1 << (offset % 8)
	}
	return with(files, name, content)
}

// telling lists the offsets of a file, but few of those deep in a run of zeros.
func telling(content []byte) []int {
	var offsets []int
	zeros := 0
	for offset, b := range content {
		if zeros++; b != 0 {
			zeros = 0
		}
		if zeros < 32 || offset%509 == 0 {
			offsets = append(offsets, offset)
		}
	}
	return offsets
}

func TestFlippedByteIsHarmlessOrReportedWithFileAndOffset(t *testing.T) {
	t.Parallel()
	files, want := sample(t)
	for name, content := range files {
		harmless, reported := 0, 0
		for _, offset := range telling(content) {
			damage := inspect(t, flipped(files, name, offset), want)
			if damage == nil {
				harmless++
				continue
			}
			reported++
			here := damage.Path == "/data/"+name && damage.Offset <= int64(offset) && int64(offset) < damage.Offset+4096
			if !here && !strings.HasSuffix(damage.Cause, "of "+name) {
				t.Fatalf("a flip in %s at %d is reported as: %v", name, offset, damage)
			}
		}
		t.Logf("%s: %d flips harmless, %d reported", name, harmless, reported)
		if name == "manifest" && reported > 0 {
			t.Error("the manifest's other copy should have served")
		}
	}
}

func TestMissingOrEmptiedFileIsReported(t *testing.T) {
	t.Parallel()
	files, want := sample(t)
	for name := range with(files, "reserve", nil) {
		for _, content := range [][]byte{nil, {}} {
			if damage := inspect(t, with(files, name, content), want); damage == nil || damage.Path != "/data/"+name {
				t.Errorf("without the content of %s: %v", name, damage)
			}
		}
	}
}

func TestDamagedSegmentTroublesOnlyItsLane(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*disktest.Disk, string){
		"overwritten": func(d *disktest.Disk, segment string) { d.Flip(segment, 100, 0xff) },
		"bad sector":  func(d *disktest.Disk, segment string) { d.SetFault(failing(disktest.Read, segment, syscall.EIO)) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t, 1)
			f.publish(2, 100, 100)
			must(t, f.Checkpoint())
			spoil(f.disk, segmentNames(f.disk)[0])

			// Compaction meets the damage first, and must not stall the checkpoints of other lanes.
			f.ack(2, 1, 98)
			for range 5 {
				f.publish(4, 200, 100)
				must(t, f.Maintain())
			}
			f.losePower()
			got, err := readAll(f.Store)
			if damage := new(store.DamageError); !errors.As(err, &damage) || len(got.lanes[2]) > 0 {
				t.Fatalf("the damaged lane delivered %d messages: %v", len(got.lanes[2]), err)
			}
			f.ack(2, 0, 2)
			f.check()
		})
	}
}

func TestSegmentOfAnotherFolderIsNotDelivered(t *testing.T) {
	t.Parallel()
	ours, want := sample(t)
	theirs, _ := sample(t)
	const name = "segment-000000000000"
	if damage := inspect(t, with(ours, name, theirs[name]), want); damage == nil {
		t.Fatal("it went unnoticed")
	}
}

func TestWriteCutAtAnyByteLosesOnlyItselfAndIsLogged(t *testing.T) {
	t.Parallel()
	f := newFolder(t, 1)
	f.put("queue", "confirmed")
	f.publish(2, 3, 50)
	must(t, f.Commit())
	before, confirmed := f.disk.Files(), f.want.lasting()
	f.put("binding", "cut short")
	f.publish(2, 1, 50)
	must(t, f.Commit())

	const start, header = 4096, 40
	written := bytes.TrimRight(f.disk.Files()["log-0"], "\x00")
	for end := start; end < len(written); end++ {
		log := slices.Concat(written[:end], before["log-0"][end:])
		core, logs := observer.New(zap.WarnLevel)
		options := f.options
		options.Logger = zap.New(core)
		again := openFolder(t, disktest.Load(1, with(before, "log-0", log)), options)
		again.want = confirmed.lasting()
		again.check()
		if warned := logs.FilterField(zap.Int64("offset", start)).Len(); end >= start+header && warned != 1 {
			t.Fatalf("cut at %d: logged %v", end, logs.All())
		}

		// What is confirmed after the repair must not hide behind the torn write.
		again.publish(2, 2, 50)
		must(t, again.Commit())
		again.losePower()
		again.check()
	}
}

func TestNewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	files, _ := sample(t)
	future := binary.LittleEndian.AppendUint32([]byte("harelane"), 2)
	future = append(future, "who knows"...)
	future = binary.LittleEndian.AppendUint32(future, crc32.Checksum(future, crc32.MakeTable(crc32.Castagnoli)))
	files = with(files, "manifest", slices.Concat(future, future))
	d := disktest.Load(1, files)
	_, openErr := store.Open(d.Mount(), store.Options{})
	for _, err := range []error{openErr, store.Salvage(d.Mount(), nameLanes, new(strings.Builder))} {
		if err == nil || !strings.Contains(err.Error(), "format 2") || !strings.Contains(err.Error(), "newer release") {
			t.Errorf("got %v", err)
		}
	}
	if !maps.EqualFunc(d.Files(), files, bytes.Equal) {
		t.Error("the folder was changed")
	}
}
