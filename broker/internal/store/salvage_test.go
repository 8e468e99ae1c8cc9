package store_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
)

// numbers lists which of the test's messages a lane holds, and fails on one that is altered.
func numbers(t testing.TB, entries []entry) []int64 {
	t.Helper()
	var all []int64
	for _, e := range entries {
		if !bytes.Equal(e.message, message(e.message.Time(), len(e.message.Body()))) {
			t.Fatalf("altered message %q", e.message)
		}
		all = append(all, e.message.Time())
	}
	return all
}

// missing lists the messages of want that got lacks.
func missing(t testing.TB, got, want model) []int64 {
	t.Helper()
	var lost []int64
	for id, entries := range want.lanes {
		have := numbers(t, got.lanes[id])
		for _, number := range numbers(t, entries) {
			if !slices.Contains(have, number) {
				lost = append(lost, number)
			}
		}
	}
	slices.Sort(lost)
	return lost
}

func mustContain(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func TestSalvageLeavesASoundFolderAlone(t *testing.T) {
	t.Parallel()
	files, want := sample(t)
	d := disktest.Load(1, files)
	report, got := salvage(t, d)
	mustContain(t, report, "lane 2: 25 readable\n", "Found no damage")
	if !got.equal(want) || !maps.EqualFunc(d.Files(), files, bytes.Equal) {
		t.Error("the folder was changed")
	}
}

func TestSalvageRefusesAFolderWithoutData(t *testing.T) {
	t.Parallel()
	err := store.Salvage(disktest.New(1).Mount(), nameLanes, new(strings.Builder))
	mustContain(t, fmt.Sprint(err), "holds no Harelane data", "BROKER_DATA_DIR")
}

func TestSalvageLosesOnlyTheDamagedBlockAndKeepsTheOriginals(t *testing.T) {
	t.Parallel()
	files, want := sample(t)
	const name, blockSize = "segment-000000000000", 48 + 3*(2+24+4+2+60)
	for _, offset := range []int{2 * blockSize, 2*blockSize + 37, 3*blockSize - 1} {
		damaged := flipped(files, name, offset)
		d := disktest.Load(1, damaged)
		report, got := salvage(t, d)
		mustContain(t, report, fmt.Sprintf("lane 2: 22 readable, 3 lost\n  /data/%s, offset %d:", name, 2*blockSize), "/data/original-1-*")
		if lost := missing(t, got, want); !slices.Equal(lost, []int64{7, 8, 9}) || len(got.lanes[2]) != 22 {
			t.Errorf("lost %v of %v", lost, got)
		}
		for name, content := range with(damaged, "reserve", nil) {
			if !bytes.Equal(d.Files()["original-1-"+name], content) {
				t.Errorf("the original %s is not kept", name)
			}
		}
	}
}

func TestSalvageGoesOnBehindADamagedBatch(t *testing.T) {
	t.Parallel()
	files, want := sample(t)
	for _, offset := range []int{5, 60} {
		report, got := salvage(t, disktest.Load(1, flipped(files, "log-1", offset)))
		mustContain(t, report, "/data/log-1, offset 0: a synced batch is unreadable", "lane 2: 25 readable, 3 lost")
		if lost := missing(t, got, want); !slices.Equal(lost, []int64{37, 38, 39}) || !maps.Equal(got.settings, want.settings) {
			t.Errorf("lost %v of %v", lost, got)
		}
	}
}

func TestSalvageFindsEveryMessageWithoutAManifest(t *testing.T) {
	t.Parallel()
	files, want := sample(t)
	for _, manifest := range [][]byte{nil, []byte("overwritten")} {
		report, got := salvage(t, disktest.Load(1, with(files, "manifest", manifest)))
		mustContain(t, report, "/data/manifest, offset 0:", "may come back")
		if lost := missing(t, got, want); len(lost) > 0 || got.settings["new"] != "setting" {
			t.Errorf("lost %v of %v", lost, got)
		}
	}
}

func TestInterruptedSalvageCanBeRepeated(t *testing.T) {
	t.Parallel()
	files, want := sample(t)
	files = flipped(files, "segment-000000000000", 700)
	for call := 1; ; call++ {
		for seed := range uint64(8) {
			d := disktest.Load(seed, files)
			fs := d.Mount()
			d.CrashAt(call)
			if store.Salvage(fs, nameLanes, new(strings.Builder)) == nil {
				return
			}
			d.PowerLoss()
			if _, got := salvage(t, d); len(missing(t, got, want)) != 3 {
				t.Fatalf("after a crash at call %d: %v", call, got)
			}
		}
	}
}

func TestSalvageOnAFullDiskSaysHowMuchItNeedsAndChangesNothing(t *testing.T) {
	t.Parallel()
	files, _ := sample(t)
	files = flipped(files, "segment-000000000000", 700)
	d := disktest.Load(1, files)
	d.SetCapacity(d.Used() + 100)
	mustContain(t, fmt.Sprint(store.Salvage(d.Mount(), nameLanes, new(strings.Builder))), "no space", "needs about")
	if !maps.EqualFunc(d.Files(), files, bytes.Equal) {
		t.Error("the folder was changed")
	}
}

func TestSalvageOfAnyWreckOpensAndInventsNothing(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(r *rapid.T) {
		sim := run(scripts.Draw(r, "script"), nil)
		must(t, sim.err)
		sim.change(step{Action: "fan out"})
		must(t, sim.store.Commit())
		must(t, sim.store.Mark())
		files, want := sim.disk.Files(), sim.now.lasting()
		spoiled := map[string]bool{}
		for range rapid.IntRange(1, 3).Draw(r, "faults") {
			name := rapid.SampledFrom(slices.Sorted(maps.Keys(files))).Draw(r, "file")
			if len(files[name]) == 0 {
				continue
			}
			at := int(rapid.Uint32().Draw(r, "offset")*scatter>>4) % len(files[name])
			files = []map[string][]byte{
				flipped(files, name, at), with(files, name, files[name][:at]), with(files, name, nil),
			}[rapid.IntRange(0, 2).Draw(r, "fault")]
			spoiled[strings.Split(name, "-")[0]] = true
		}
		if !slices.ContainsFunc([]string{"manifest", "log-0", "log-1"}, func(name string) bool { return files[name] != nil }) {
			return
		}
		report, got := salvage(t, disktest.Load(1, files))
		lost := missing(t, got, want)
		switch {
		case len(lost) == 0, spoiled["log"]: // What was cut from a log's end may have left no trace.
		case !spoiled["segment"]:
			r.Fatalf("lost %v without need:\n%s", lost, report)
		case !spoiled["manifest"] && !strings.Contains(report, " lost\n"):
			r.Fatalf("lost %v without a word:\n%s", lost, report)
		}
	})
}

func TestBadSectorInTheLogIsDamageThatSalvageMends(t *testing.T) {
	t.Parallel()
	files, want := sample(t)
	d := disktest.Load(1, files)
	d.SetFault(failing(disktest.Read, "log-1", syscall.EIO))
	_, err := store.Open(d.Mount(), store.Options{})
	mustContain(t, fmt.Sprint(err), "/data/log-1 is damaged at offset 0: the drive cannot read it", "harelane salvage")
	report, got := salvage(t, d)
	mustContain(t, report, "/data/log-1, offset 4096: the drive cannot read it")
	if lost := missing(t, got, want); !slices.Equal(lost, []int64{37, 38, 39, 40, 41}) {
		t.Errorf("lost %v", lost)
	}
}
