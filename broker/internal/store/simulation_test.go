package store_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"pgregory.net/rapid"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
)

// script is the life of one data folder.
type script struct {
	Seed    uint64
	LogSize int64
	Largest int // body
	Steps   []step
}

// step is an action and the numbers that it takes its choices from.
type step struct {
	Action string
	A, B   int
	// Meanwhile are changes that clients make while the action waits for the disk, one per call.
	Meanwhile []step
}

var (
	changes = []string{
		"publish", "publish", "publish", "publish", "fan out", "ack", "ack", "ack most", "ack any", "requeue", "move",
		"publish large", "publish large", "fan out large", "lend", "lend", "purge", "delete", "declare", "deliver",
	}
	chores = []string{"commit", "commit", "mark", "checkpoint", "checkpoint", "maintain", "maintain"}
	woes   = []string{
		"lose power", "kill", "stop", "stop idle", "crash soon", "crash in checkpoint", "crash in checkpoint",
		"fail soon", "fill disk", "free disk",
	}
	// largest has bodies that outgrow a block, a segment, a lap and the log's buffer.
	largest = []int{10 << 10, 10 << 10, 20 << 10, 20 << 10, 20 << 10, 40 << 10, 40 << 10, 200 << 10}
)

// scatter, as a factor, undoes rapid's liking for small numbers.
const scatter = 2654435761

func steps(actions []string, meanwhile *rapid.Generator[[]step]) *rapid.Generator[step] {
	return rapid.Custom(func(t *rapid.T) step {
		action := actions[rapid.Uint32().Draw(t, "action")*scatter>>8%uint32(len(actions))]
		s := step{Action: action, A: rapid.IntRange(0, 9999).Draw(t, "a"), B: rapid.IntRange(0, 9999).Draw(t, "b")}
		if action == "stop" || action == "crash in checkpoint" || slices.Contains(chores, action) {
			s.Meanwhile = meanwhile.Draw(t, "meanwhile")
		}
		s.Action = strings.TrimSuffix(action, " idle")
		return s
	})
}

var scripts = rapid.Custom(func(t *rapid.T) script {
	meanwhile := rapid.SliceOfN(steps(changes, nil), 0, 12)
	all := steps(slices.Concat(changes, changes, chores, chores, woes), meanwhile)
	return script{
		Seed:    rapid.Uint64().Draw(t, "seed"),
		LogSize: rapid.SampledFrom([]int64{16 << 10, 64 << 10, 512 << 10}).Draw(t, "log size"),
		Largest: largest[rapid.Uint32().Draw(t, "largest")*scatter>>8%uint32(len(largest))],
		Steps:   slices.Concat(rapid.SliceOfN(rapid.SliceOfN(all, 1, 40), 1, 40).Draw(t, "steps")...),
	}
})

// simulation runs a script on a store and on a model. After any crash, the store must hold exactly
// what the model held after some atomic change, no earlier than the last one that was confirmed.
type simulation struct {
	script
	disk     *disktest.Disk
	store    *store.Store
	sabotage disktest.Fault

	now       model
	history   []moment // from the last confirmed one on
	delivered map[uint64]uint64
	ids       [4]uint64 // the lanes in use; the last is transient
	messages  int64
	crashes   int

	meanwhile []step
	failIn    int
	failOn    disktest.Op // "" for any
	failWith  error
	full      bool
	reading   bool
	stopping  bool
	err       error
}

// An ending is how the next start must judge the end of the last process.
type ending int

const (
	crashed ending = iota
	stopped
	either // a stop that was disturbed
)

type moment struct {
	position uint64
	state    model
}

// simulate returns the number of crashes, and the first broken promise.
func simulate(s script, sabotage disktest.Fault) (crashes int, err error) {
	sim := run(s, sabotage)
	if sim.err != nil {
		return sim.crashes, sim.err
	}
	return sim.crashes, sim.drain()
}

// run plays a script and a last power loss, and leaves the disk in good health.
func run(s script, sabotage disktest.Fault) *simulation {
	sim := &simulation{
		script: s, disk: disktest.New(s.Seed), sabotage: sabotage, ids: [4]uint64{2, 4, 6, 1},
		history: []moment{{state: newModel()}}, delivered: map[uint64]uint64{},
	}
	sim.disk.SetFault(sim.onCall)
	sim.start(step{A: int(s.Seed % 1000), B: int(s.Seed >> 10 % 1000)}, crashed)
	for i, step := range append(slices.Clip(s.Steps), step{Action: "lose power"}) {
		if sim.err != nil {
			sim.err = fmt.Errorf("before step %d: %w", i, sim.err)
			break
		}
		sim.do(step)
	}
	sim.failIn = 0
	sim.freeDisk()
	return sim
}

func (sim *simulation) onCall(op disktest.Op, name string) error {
	if sim.reading {
		return nil
	}
	if len(sim.meanwhile) > 0 {
		next := sim.meanwhile[0]
		sim.meanwhile = sim.meanwhile[1:]
		sim.change(next)
	}
	if sim.failOn == "" || sim.failOn == op {
		if sim.failIn--; sim.failIn == 0 {
			return sim.failWith
		}
	}
	if sim.sabotage != nil {
		return sim.sabotage(op, name)
	}
	return nil
}

func (sim *simulation) do(s step) {
	sim.meanwhile, sim.stopping = s.Meanwhile, s.Action == "stop"
	var err error
	end := crashed
	switch s.Action {
	case "commit":
		position := sim.history[len(sim.history)-1].position
		if err = sim.store.Commit(); err == nil && sim.store.Durable() < position {
			sim.err = errors.New("a commit left changes behind")
		}
	case "mark":
		err = sim.store.Mark()
	case "checkpoint":
		err = sim.store.Checkpoint()
	case "crash in checkpoint":
		// Counting one kind of call gives the rare kinds their share of crashes.
		kinds := []disktest.Op{disktest.Write, disktest.Sync, disktest.SyncDir, disktest.SyncDir, disktest.Remove}
		choice := int(uint32(s.B) * scatter >> 8)
		sim.failIn, sim.failOn, sim.failWith = 1+choice%2, kinds[choice/2%len(kinds)], disktest.ErrCrashed
		err = sim.store.Checkpoint()
	case "maintain":
		err = cmp.Or(sim.store.Maintain(), sim.store.Maintain()) // Compaction takes two looks.
	case "stop":
		before := len(sim.history) - 1
		calm := len(s.Meanwhile) == 0 && sim.failIn <= 0 && !sim.full
		end = either
		if err = sim.store.Close(); err == nil {
			sim.history = sim.history[before:]
			if calm {
				end = stopped
			}
		}
	case "lose power", "kill":
		sim.disk.Kill()
	case "crash soon":
		sim.disk.CrashAt(1 + s.A%24)
	case "fail soon":
		sim.failIn, sim.failOn, sim.failWith = 1+s.A%24, "", []error{syscall.EIO, syscall.ENOSPC, syscall.EMFILE}[s.B%3]
	case "fill disk":
		sim.full = true
		sim.disk.SetCapacity(sim.disk.Used() + int64(s.A))
	case "free disk":
		sim.freeDisk()
	default:
		sim.change(s)
	}
	sim.meanwhile = nil
	if damage := new(store.DamageError); errors.As(err, &damage) {
		sim.err = err
	}
	for len(sim.history) > 1 && sim.history[1].position <= sim.store.Durable() {
		sim.history = sim.history[1:]
	}
	select {
	case <-sim.store.Failed():
	default:
		if !sim.disk.Crashed() {
			return
		}
	}
	if s.Action != "stop" {
		sim.crashes++
	}
	if s.Action == "lose power" || s.Action != "kill" && s.A%3 > 0 {
		sim.disk.PowerLoss()
	}
	sim.start(s, end)
}

func (sim *simulation) freeDisk() {
	sim.full = false
	sim.disk.SetCapacity(1 << 40)
}

// start recovers the folder, after up to two attempts that crash.
func (sim *simulation) start(s step, end ending) {
	open := func() (err error) {
		sim.store, err = store.Open(sim.disk.Mount(), store.Options{Manual: true, LogSize: sim.LogSize})
		return err
	}
	for attempt := range s.B % 3 {
		fs := sim.disk.Mount()
		sim.disk.CrashAt(1 + (s.A+attempt*s.B)%20)
		_, _ = store.Open(fs, store.Options{Manual: true, LogSize: sim.LogSize})
		if sim.crashes++; (s.B/3+attempt)%3 > 0 {
			sim.disk.PowerLoss()
		}
	}
	if open() != nil {
		sim.failIn = 0
		sim.freeDisk()
		if err := open(); err != nil {
			sim.err = fmt.Errorf("recovery: %w", err)
			return
		}
	}
	sim.err = cmp.Or(sim.err, sim.compare(end))
}

func (sim *simulation) compare(end ending) error {
	sim.reading = true
	defer func() { sim.reading = false }()
	got, err := readAll(sim.store)
	if err != nil {
		return err
	}
	fits := func(m moment) bool {
		return end != stopped && m.state.restarted(true).equal(got) || end != crashed && m.state.restarted(false).equal(got)
	}
	if !slices.ContainsFunc(sim.history, fits) {
		return fmt.Errorf("recovered\n%v\nbut confirmed was\n%v\nand the latest\n%v", got, sim.history[0].state, sim.now)
	}
	sim.store.Lock()
	defer sim.store.Unlock()
	for id, entries := range got.lanes {
		for _, e := range entries {
			if e.seq < sim.delivered[id] && !sim.store.Lane(id, true).Seen(e.seq) {
				return fmt.Errorf("message %d of lane %d was delivered, and is not marked so", e.seq, id)
			}
		}
	}
	for id := range sim.delivered {
		if !durable(id) || got.lanes[id] == nil {
			delete(sim.delivered, id)
		} else {
			sim.delivered[id] = min(sim.delivered[id], sim.store.Lane(id, true).Next())
		}
	}
	sim.now, sim.history = got, []moment{{state: got.lasting()}}
	return nil
}

// drain checks that all space and every file come back.
func (sim *simulation) drain() error {
	sim.store.Lock()
	for id := range sim.now.lanes {
		sim.ack(id, func(int) bool { return true })
	}
	sim.store.Unlock()
	if err := cmp.Or(sim.store.Maintain(), sim.store.Close()); err != nil {
		return err
	}
	if names := segmentNames(sim.disk); len(names) > 0 || len(sim.disk.OpenFiles()) > 0 {
		return fmt.Errorf("drained and closed, yet %q exist and %q are open", names, sim.disk.OpenFiles())
	}
	return nil
}

func segmentNames(d *disktest.Disk) []string {
	var names []string
	for name := range d.Files() {
		if strings.HasPrefix(name, "segment-") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
