// Package store keeps the broker's messages and settings on disk.
//
// Messages stand in lanes: numbered sequences that grow at one end. Every change is a record in one
// shared log, which is synced in batches. A checkpoint moves the messages that are still alive from
// memory into immutable segment files and writes a manifest, after which the log can be overwritten.
// docs/storage.md has the byte format.
//
// One mutex guards the store and, by extension, whatever its user builds on it. All changes made
// between one Lock and Unlock land in the same checksummed batch, so they survive a crash together
// or not at all. Methods of Store and Lane need that lock unless they say otherwise.
//
// Lock order: checkpointing, then committing, then reserving, then mu.
package store

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"sync"
	"sync/atomic"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/disk"
)

// Options tunes a Store. The zero value is right for a broker.
type Options struct {
	Logger *zap.Logger
	// LogSize is how much log is written between checkpoints; the other budgets derive from it.
	// The default is 64 MiB, or less on a small file system.
	LogSize int64
	// Manual starts no goroutines: the caller runs Commit, Checkpoint and Maintain.
	Manual bool
}

// Store is an open data folder.
type Store struct {
	fs      disk.FS
	logger  *zap.Logger
	budget  budget
	manual  bool
	folder  uint64 // random identity of the folder, which every block bears
	durable atomic.Uint64

	commitNow, commitSoon, checkpointNow chan struct{}
	stop, failed                         chan struct{}
	workers                              sync.WaitGroup
	closeOnce                            sync.Once

	checkpointing sync.Mutex
	nextSegment   uint64
	savedLap      uint64 // the lap of the log at which the manifest on disk starts

	committing sync.Mutex
	log        *logWriter
	sealed     batch // being written; it stays here while the disk has no room for it

	reserving sync.Mutex
	reserved  int64 // the size of the reserve file

	mu         sync.Mutex
	changed    *sync.Cond
	onChange   func()
	settings   map[string][]byte
	lanes      map[uint64]*Lane
	segments   map[uint64]*segment
	cache      blockCache
	open       batch // collects records until the next commit
	urgent     bool  // somebody may be waiting for the open batch
	unsaved    int64 // memory held by messages that no segment has yet
	logUsed    int64
	noRoom     uint64 // counts the writes to the log that found no room
	untidy     bool   // the last Maintain failed
	lowOnSpace bool
	freeSpace  int64
	err        error
}

// Open recovers the folder, or starts a new one. It does not take over closing fs.
func Open(fs disk.FS, opt Options) (*Store, error) {
	s, err := newStore(fs, opt)
	if err != nil {
		return nil, err
	}
	if err := s.recover(); err != nil {
		s.log.close()
		if disk.IsFull(err) {
			err = fmt.Errorf("the disk is too full to start: %w; nothing is lost: free %s beside %s and start again",
				err, humanize.IBytes(uint64(s.unsaved+s.budget.log)), fs.Path(""))
		}
		return nil, err
	}
	if !s.manual {
		s.workers.Go(s.commitLoop)
		s.workers.Go(s.maintainLoop)
	}
	return s, nil
}

func newStore(fs disk.FS, opt Options) (*Store, error) {
	_, total, err := fs.Space()
	if err != nil {
		return nil, err
	}
	if opt.Logger == nil {
		opt.Logger = zap.NewNop()
	}
	s := &Store{
		fs: fs, logger: opt.Logger, budget: newBudget(opt.LogSize, total), manual: opt.Manual,
		commitNow: make(chan struct{}, 1), commitSoon: make(chan struct{}, 1), checkpointNow: make(chan struct{}, 1),
		stop: make(chan struct{}), failed: make(chan struct{}),
		log:      &logWriter{},
		onChange: func() {},
		settings: map[string][]byte{}, lanes: map[uint64]*Lane{}, segments: map[uint64]*segment{},
		open: batch{position: 1},
	}
	s.changed = sync.NewCond(&s.mu)
	return s, nil
}

// Close saves everything and marks the stop as clean. It returns the failure that stopped the store,
// if one did. Call it without the lock.
func (s *Store) Close() error {
	var err error
	s.closeOnce.Do(func() {
		close(s.stop)
		s.workers.Wait()
		if err = s.checkpoint(true); disk.IsFull(err) {
			// The log still has it all, so the next start only takes longer.
			err = s.Commit()
		}
		s.committing.Lock()
		defer s.committing.Unlock()
		s.log.close()
		s.fail(ErrClosed) //nolint:errcheck // Only wakes those who wait.
	})
	return err
}

// Lock starts an atomic group of changes.
func (s *Store) Lock() { s.mu.Lock() }

// Unlock ends the group and sets the background work going that it calls for.
func (s *Store) Unlock() {
	urgent, lazy, due := s.urgent, !s.open.empty(), s.checkpointDue()
	s.mu.Unlock()
	if urgent {
		signal(s.commitNow)
	} else if lazy {
		signal(s.commitSoon)
	}
	if due {
		signal(s.checkpointNow)
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// OnChange sets the function to call, under the lock, when Durable, Crowded, Stuck or Space may have changed.
func (s *Store) OnChange(f func()) { s.onChange = f }

// Failed is closed once the store has stopped for good; Err says why. It needs no lock.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// Err is the reason why the store has stopped, or nil.
func (s *Store) Err() error { return s.err }

// fail stops all further writing. A failed sync is never retried: the kernel may have dropped the
// pages, and would report success the next time.
func (s *Store) fail(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
		if !errors.Is(err, ErrClosed) {
			s.logger.Error("storage failed; nothing more will be confirmed", zap.Error(err))
		}
		close(s.failed)
		s.changed.Broadcast()
	}
	return s.err
}

// Put sets a setting, or deletes it if value is nil. The store keeps value.
func (s *Store) Put(key string, value []byte) {
	s.open.put(key, value)
	s.urgent = true
	s.put(key, value)
}

func (s *Store) put(key string, value []byte) {
	if value == nil {
		delete(s.settings, key)
	} else {
		s.settings[key] = value
	}
}

// Setting returns one value, or nil. It must not be changed.
func (s *Store) Setting(key string) []byte { return s.settings[key] }

// Settings yields every setting, in no order. The values must not be changed.
func (s *Store) Settings() iter.Seq2[string, []byte] { return maps.All(s.settings) }

// Lane returns the lane with this id, which is empty if it is new. A lane that is not durable
// bypasses the log: it spills to segments like any other, but is gone after a restart.
func (s *Store) Lane(id uint64, durable bool) *Lane {
	l := s.lanes[id]
	if l == nil {
		l = &Lane{store: s, durable: durable, id: id}
		s.lanes[id] = l
	}
	return l
}

// Lanes yields every lane with its id, in no order.
func (s *Store) Lanes() iter.Seq2[uint64, *Lane] { return maps.All(s.lanes) }
