package store_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
)

func TestMessagesThatEndNearABoundaryComeBackInOrder(t *testing.T) {
	t.Parallel()
	// The sizes sweep the end of a message across the end of a block, a page, a segment and a write.
	for boundary, logSize := range map[int]int64{256: smallLog, 4096: smallLog, smallLog / 2: smallLog, 1 << 20: 4 << 20} {
		for size := boundary - 120; size <= boundary-40; size += 1 + boundary>>17 {
			f := openFolder(t, disktest.New(1), store.Options{Manual: true, LogSize: logSize})
			f.publish(2, 1, size)
			must(t, f.Commit())
			f.publish(2, 1, 1)
			must(t, f.Commit())
			f.losePower()
			f.check()
		}
	}
}

func TestCommitCostsOneSyncAndOnePageHoweverManyLanes(t *testing.T) {
	t.Parallel()
	for _, lanes := range []uint64{1, 100} {
		f := openFolder(t, disktest.New(1), store.Options{Manual: true, LogSize: 1 << 20})
		const commits = 1000
		var before disktest.Stats
		for i := range uint64(2 * commits) {
			if i == commits { // By now the log's files have their full length.
				before = f.disk.Stats()
			}
			f.publish(2+i%lanes*2, 1, 100)
			must(t, f.Commit())
			must(t, f.Maintain())
		}
		after := f.disk.Stats()
		syncs := after.Syncs + after.DirSyncs - before.Syncs - before.DirSyncs
		if written := after.Written - before.Written; syncs > commits*103/100 || written > commits*4500 {
			t.Errorf("%d lanes: %d commits took %d syncs and %d bytes", lanes, commits, syncs, written)
		}
	}
}

func TestLaneWhoseConsumerKeepsUpWritesNoSegment(t *testing.T) {
	t.Parallel()
	f := newFolder(t, 1)
	f.disk.SetFault(failing(disktest.Create, "segment-", errBusy))
	for range 200 {
		f.publish(2, 10, 200)
		must(t, f.Commit())
		f.ack(2, 0, 10)
		must(t, f.Maintain())
	}
}

func TestSpaceComesBackWithoutARestart(t *testing.T) {
	t.Parallel()
	for name, empty := range map[string]func(*folder, *store.Lane){
		"drain": func(f *folder, lane *store.Lane) {
			for _, seq := range liveSeqs(lane) {
				must(f.t, lane.Load(seq))
				lane.Remove(seq, 200)
			}
		},
		"purge":  func(_ *folder, lane *store.Lane) { lane.Truncate(0, lane.Bytes()) },
		"delete": func(_ *folder, lane *store.Lane) { lane.Drop() },
	} {
		for _, id := range []uint64{1, 2} {
			f := newFolder(t, 1)
			for range 100 {
				f.publish(id, 50, 200)
				must(t, f.Maintain())
			}
			if len(segmentNames(f.disk)) < 20 {
				t.Fatalf("lane %d did not spill", id)
			}
			f.Lock()
			empty(f, f.Lane(id, durable(id)))
			f.Unlock()
			must(t, f.Maintain())
			if left, open := segmentNames(f.disk), f.disk.OpenFiles(); len(left) > 0 || !slices.Equal(open, []string{"log-0", "log-1"}) {
				t.Errorf("%s of lane %d left %q, with %q open", name, id, left, open)
			}
		}
	}
}

func TestStuckMessagesHoldLittleDisk(t *testing.T) {
	t.Parallel()
	f := newFolder(t, 1)
	stuck := 0
	for round := range 1000 {
		f.publish(2, 100, 200)
		must(t, f.Maintain())
		if round%50 == 0 {
			stuck++
		}
		f.ack(2, stuck, len(f.want.lanes[2])-stuck)
		if used := f.disk.Used(); used > 7*smallLog {
			t.Fatalf("%d bytes on disk after %d rounds", used, round)
		}
	}
	must(t, f.Commit())
	f.losePower()
	f.check()
}

func TestFullDiskRaisesTheAlarmAndDrainingClearsIt(t *testing.T) {
	t.Parallel()
	d := disktest.New(1)
	d.SetCapacity(32 * smallLog)
	f := openFolder(t, d, store.Options{Manual: true, LogSize: smallLog})
	for range 3 {
		for !f.lowOnSpace() {
			f.publish(2, 50, 200)
			must(t, f.Commit())
			must(t, f.Maintain())
		}
		f.check()
		for f.lowOnSpace() {
			f.ack(2, 0, 50)
			must(t, f.Maintain())
		}
	}
}

func TestDrainAndRestartWorkWhileAnotherWriterTakesAllFreeSpace(t *testing.T) {
	t.Parallel()
	d := disktest.New(1)
	d.SetCapacity(64 * smallLog)
	f := openFolder(t, d, store.Options{Manual: true, LogSize: smallLog})
	for range 51 {
		f.publish(2, 50, 200)
		must(t, f.Commit())
		must(t, f.Maintain())
	}
	for len(f.want.lanes[2]) > 0 {
		d.SetCapacity(d.Used())
		if len(f.want.lanes[2]) > 2400 {
			f.losePower()
			f.check()
		}
		f.ack(2, 0, 50)
		must(t, f.Commit())
		must(t, f.Maintain())
		if !f.lowOnSpace() {
			t.Fatal("no alarm on a full disk")
		}
	}
	d.SetCapacity(64 * smallLog)
	if must(t, f.Maintain()); f.lowOnSpace() || len(segmentNames(d)) > 0 {
		t.Fatalf("the alarm is still raised, or %q are left", segmentNames(d))
	}
}

func TestStartWithNoSpaceAtAllSaysSoAndLosesNothing(t *testing.T) {
	t.Parallel()
	files, want := sample(t)
	d := disktest.Load(1, with(files, "reserve", nil))
	d.SetCapacity(d.Used())
	_, err := store.Open(d.Mount(), store.Options{})
	mustContain(t, fmt.Sprint(err), "too full to start", "nothing is lost")
	if damage := inspect(t, d.Files(), want); damage != nil {
		t.Fatal(damage)
	}
}

func TestFailedSyncConfirmsNothingMore(t *testing.T) {
	t.Parallel()
	for _, fault := range []disktest.Fault{
		failing(disktest.Sync, "log-", syscall.EIO), failing(disktest.Sync, "log-", syscall.ENOSPC),
		failing(disktest.Sync, "segment-", syscall.EIO), failing(disktest.Sync, "manifest", syscall.EIO),
		failing(disktest.SyncDir, "", syscall.EIO),
	} {
		f := openFolder(t, disktest.New(1), store.Options{LogSize: smallLog})
		must(t, f.WaitDurable(f.publish(2, 5, 100)))
		confirmed := f.want.lasting()
		f.disk.SetFault(fault)
		f.publish(4, 200, 100)
		<-f.Failed()
		f.disk.SetFault(nil) // The next sync would succeed, as it does on Linux.

		position := f.publish(2, 1, 100)
		for _, err := range []error{f.WaitDurable(position), f.Commit(), f.Checkpoint(), f.Close()} {
			mustContain(t, fmt.Sprint(err), "syncing /data/", "check the disk")
		}
		if f.Durable() >= position {
			t.Fatal("a message was confirmed after the failure")
		}
		f.options.Manual = true
		f.losePower()
		got, err := readAll(f.Store)
		if must(t, err); len(missing(t, got, confirmed)) > 0 {
			t.Fatalf("recovered %v", got)
		}
	}
}

func TestIdleStoreSavesAcksAndVouchesForItsLastBatch(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := openFolder(t, disktest.New(1), store.Options{LogSize: smallLog})
		must(t, f.WaitDurable(f.publish(2, 5, 100)))
		f.ack(2, 0, 2)
		time.Sleep(time.Second)
		files, quiet := f.disk.Files(), f.disk.Stats()
		if inspect(t, files, f.want) != nil || inspect(t, flipped(files, "log-0", 4096+41), f.want) == nil {
			t.Error("rot in the last batch passed for a torn write")
		}
		if time.Sleep(time.Minute); f.disk.Stats() != quiet {
			t.Errorf("an idle store went from %+v to %+v", quiet, f.disk.Stats())
		}
		must(t, f.Close())
	})
}

func TestCleanStopKeepsApartWhatWasDelivered(t *testing.T) {
	t.Parallel()
	f := newFolder(t, 1)
	f.publish(2, 2, 10)
	f.Lock()
	f.Lane(2, true).MarkSeen(0)
	f.Unlock()
	must(t, f.Close())
	f.losePower()
	if lane := f.Lane(2, true); !lane.Seen(0) || lane.Seen(1) {
		t.Errorf("seen: %t and %t", lane.Seen(0), lane.Seen(1))
	}
}

func TestStopThatDeletesASegmentIsClean(t *testing.T) {
	t.Parallel()
	f := newFolder(t, 1)
	f.publish(2, 2, 10)
	must(t, f.Checkpoint())
	f.ack(2, 0, 2)
	f.publish(4, 1, 10)
	must(t, f.Close())
	f.losePower()
	if f.Lane(4, true).Seen(0) {
		t.Error("a message that was never delivered is marked as redelivered")
	}
}

// TestPowerLossUnderConcurrentLoad runs the store's own goroutines, which the simulation leaves out.
func TestPowerLossUnderConcurrentLoad(t *testing.T) {
	t.Parallel()
	d := disktest.New(1)
	var confirmed, acked [4]uint64 // how many of each lane
	for round := range 20 {
		s, err := store.Open(d.Mount(), store.Options{LogSize: smallLog})
		must(t, err)
		got, err := readAll(s)
		must(t, err)
		d.CrashAt(100 + 37*round)
		var clients sync.WaitGroup
		for i := range confirmed {
			id := uint64(2 * i)
			s.Lock()
			lane := s.Lane(id, true)
			_, floor := lane.Live()
			if lane.Next() < confirmed[i] || floor > acked[i] {
				t.Fatalf("lane %d holds %d to %d; %d were confirmed and %d acked", id, floor, lane.Next(), confirmed[i], acked[i])
			}
			s.Unlock()
			numbers(t, got.lanes[id])
			acked[i] = floor
			clients.Go(func() {
				for work(t, s, lane, i, &acked[i], &confirmed[i]) {
				}
			})
		}
		<-s.Failed()
		_ = s.Close()
		clients.Wait()
		d.PowerLoss()
	}
}

// work publishes three messages, consumes up to some, and reports whether the store still runs.
func work(t *testing.T, s *store.Store, lane *store.Lane, some int, acked, confirmed *uint64) bool {
	s.Lock()
	for range 3 {
		lane.Append(message(int64(lane.Next()), 150))
	}
	next, position := lane.Next(), s.Position()
	for range some {
		if err := lane.Load(*acked); err != nil {
			if !errors.Is(err, disktest.ErrCrashed) {
				t.Error(err)
			}
			break
		}
		if got := lane.Get(*acked).Time(); got != int64(*acked) {
			t.Errorf("message %d came in the place of %d", got, *acked)
		}
		lane.MarkSeen(*acked) // Checkpoints then wait for this consumer.
		lane.Remove(*acked, 150)
		*acked++
	}
	s.Unlock()
	if s.WaitDurable(position) != nil {
		return false
	}
	*confirmed = next
	return true
}
