// Package disktest is a disk in memory that keeps only the promises of
// package disk. Killing a process leaves the page cache intact and so proves
// little; here a power loss drops, tears and reorders whatever was not synced.
// The same seed and calls give the same outcome.
package disktest

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
)

// Op is a kind of call.
type Op string

// The calls of disk.FS and disk.File.
const (
	Create   Op = "create"
	Open     Op = "open"
	Remove   Op = "remove"
	Rename   Op = "rename"
	List     Op = "list"
	SyncDir  Op = "syncdir"
	Space    Op = "space"
	Read     Op = "read"
	Write    Op = "write"
	Sync     Op = "sync"
	Size     Op = "size"
	Truncate Op = "truncate"
	Allocate Op = "allocate"
)

// Changes reports whether the call alters the disk or its cache.
func (op Op) Changes() bool {
	return !slices.Contains([]Op{Open, List, Space, Read, Size}, op)
}

var (
	// ErrCrashed is the answer to every call of a process that has crashed.
	// A Fault returns it to crash the process at that call.
	ErrCrashed = errors.New("the process has crashed")
	// ErrIgnore, from a Fault, makes a Sync or SyncDir succeed and do nothing.
	ErrIgnore = errors.New("ignore this sync")
)

// Fault decides the fate of a call before it is made: nil lets it pass, and an
// error fails it. It may block, and must not call the Disk's mounts.
// The name of a file is the one by which it was opened.
type Fault func(op Op, name string) error

// Stats counts what reached the disk.
type Stats struct {
	Syncs, DirSyncs int
	Written, Read   int64
}

// Disk is the hardware and the page cache: what outlives a process.
type Disk struct {
	mu       sync.Mutex
	random   *rand.Rand
	names    map[string]*inode // as processes see them
	durable  map[string]*inode // as of the last SyncDir
	pending  []dirChange
	handles  map[*file]struct{}
	process  *mount // the only mount that works
	fault    Fault
	fuse     int // changing calls left until a crash; 0 for none
	capacity int64
	stats    Stats
}

// dirChange is a creation (no from), a removal (no to) or a rename.
type dirChange struct {
	from, to string
	node     *inode
}

func (c dirChange) apply(names map[string]*inode) {
	if names[c.from] == c.node {
		delete(names, c.from)
	}
	if c.to != "" {
		names[c.to] = c.node
	}
}

// New returns an empty disk of one terabyte.
func New(seed uint64) *Disk {
	return &Disk{
		random:   rand.New(rand.NewPCG(seed, seed)), //nolint:gosec // must be repeatable
		names:    map[string]*inode{},
		durable:  map[string]*inode{},
		handles:  map[*file]struct{}{},
		capacity: 1 << 40,
	}
}

// SetFault installs the judge of all later calls; nil removes it.
func (d *Disk) SetFault(fault Fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault = fault
}

// SetCapacity resizes the volume. Less than is used stands for another writer
// that has filled it.
func (d *Disk) SetCapacity(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = bytes
}

// CrashAt kills the process at its nth changing call from now; 0 calls that
// off. Follow the crash with PowerLoss to lose the cache as well.
func (d *Disk) CrashAt(n int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fuse = n
}

// Crashed reports whether no process is running on the disk.
func (d *Disk) Crashed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.process == nil
}

// Kill ends the process as kill -9 does. What it wrote stays in the cache,
// where the next process sees it and a later power loss can still undo it.
func (d *Disk) Kill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.kill()
}

func (d *Disk) kill() {
	d.process, d.fuse = nil, 0
	clear(d.handles)
}

// PowerLoss ends the process and keeps any part of what was not synced: sector
// by sector, and one change of the folder regardless of the others.
func (d *Disk) PowerLoss() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.kill()
	survives := d.luck()
	for _, change := range d.pending {
		if survives() {
			change.apply(d.durable)
		}
	}
	d.pending = nil
	d.names = map[string]*inode{}
	for _, name := range slices.Sorted(maps.Keys(d.durable)) {
		d.durable[name].flush(d.luck())
	}
	for name, node := range d.durable {
		// Two renames can leave one file under two names: part them.
		d.names[name] = &inode{cache: slices.Clone(node.platter), platter: slices.Clone(node.platter)}
	}
	d.durable = maps.Clone(d.names)
}

// luck draws the odds anew, so that "all", "none" and "all but one" are common.
func (d *Disk) luck() func() bool {
	odds := []float64{0, 0.1, 0.5, 0.9, 1}
	chance := odds[d.random.IntN(len(odds))]
	return func() bool { return d.random.Float64() < chance }
}

// Files returns a copy of every file, as a process would read it.
func (d *Disk) Files() map[string][]byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	files := make(map[string][]byte, len(d.names))
	for name, node := range d.names {
		files[name] = slices.Clone(node.cache)
	}
	return files
}

// Load returns a disk that holds these files, all synced.
func Load(seed uint64, files map[string][]byte) *Disk {
	d := New(seed)
	for name, data := range files {
		d.names[name] = &inode{cache: slices.Clone(data), platter: slices.Clone(data)}
	}
	d.durable = maps.Clone(d.names)
	return d
}

// Flip inverts the bits of mask in one byte of a file, as rot would.
func (d *Disk) Flip(name string, offset int64, mask byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	node := d.names[name]
	node.cache[offset] ^= mask
	if offset < int64(len(node.platter)) {
		node.platter[offset] ^= mask
	}
}

// Stats returns the counts since New.
func (d *Disk) Stats() Stats {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.stats
}

// OpenFiles returns the names by which the open files were opened, sorted.
func (d *Disk) OpenFiles() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	var names []string
	for handle := range d.handles {
		names = append(names, handle.name)
	}
	slices.Sort(names)
	return names
}

// Used returns the bytes in all files. A removed file counts while it is open.
func (d *Disk) Used() int64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.used()
}

func (d *Disk) used() int64 {
	nodes := map[*inode]struct{}{}
	for _, node := range d.names {
		nodes[node] = struct{}{}
	}
	for handle := range d.handles {
		nodes[handle.node] = struct{}{}
	}
	var total int64
	for node := range nodes {
		total += int64(len(node.cache))
	}
	return total
}

func (d *Disk) free() int64 { return max(0, d.capacity-d.used()) }
