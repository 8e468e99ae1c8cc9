package store

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/harelane/harelane/broker/internal/disk"
)

// anyFolder is the identity of a folder whose manifest is lost: it takes the blocks of any folder.
const anyFolder = 0

// Namer tells Salvage what to call these lanes in its report. It may change the settings, to give
// a home to a lane whose own were lost.
type Namer func(settings map[string][]byte, lanes []uint64) map[uint64]string

// salvager holds what is known of a damaged folder.
type salvager struct {
	store    *Store // never opened; it lends its readers, writers and settings
	names    []string
	blind    bool // the manifest is lost
	misfit   bool // a record did not fit those before it
	lanes    map[uint64]*wreck
	problems []string // those that belong to no one lane
}

// Salvage copies all that is readable in a damaged folder to new files, and keeps the old ones under
// a prefix. It reports what it could not read. A sound folder is left as it is, and an interrupted
// run can be repeated.
func Salvage(fs disk.FS, name Namer, report io.Writer) error {
	s, err := newStore(fs, Options{Manual: true})
	if err != nil {
		return err
	}
	defer s.log.close()
	v := &salvager{store: s, lanes: map[uint64]*wreck{}}
	if err := v.survey(name); err != nil {
		return err
	}
	text, damaged := v.describe()
	if !damaged {
		_, err := fmt.Fprintf(report, "%sFound no damage in %s, and changed nothing.\n", text, fs.Path(""))
		return err
	}
	if _, err := io.WriteString(report, text); err != nil {
		return err
	}
	prefix := v.unusedPrefix()
	if err := v.rebuild(prefix); disk.IsFull(err) {
		return fmt.Errorf("%w; salvage copies every message, so it needs about %s free: make room, or move the folder to a larger disk, and run it again",
			err, humanize.IBytes(uint64(v.bytes()+s.budget.log)))
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprintf(report, "The broker can be started. The original files are %s*; delete them once you no longer need them.\n",
		fs.Path(prefix))
	return err
}

// survey reads the whole folder and changes nothing.
func (v *salvager) survey(name Namer) (err error) {
	s := v.store
	if v.names, err = s.fs.List(); err != nil {
		return err
	}
	if !slices.ContainsFunc(v.names, isDataFile) {
		return fmt.Errorf("%s holds no Harelane data; set BROKER_DATA_DIR to the broker's data folder", s.fs.Path(""))
	}
	m, err := v.readManifest()
	if err != nil {
		return err
	}
	if err := v.readLog(m); err != nil {
		return err
	}
	if v.blind {
		if err := v.findExtents(); err != nil {
			return err
		}
	}
	for _, w := range v.sortedLanes() {
		if err := v.count(w); err != nil {
			return err
		}
		if w.found == 0 && !w.damaged() {
			delete(v.lanes, w.id)
		}
	}
	for id, title := range name(s.settings, slices.Sorted(maps.Keys(v.lanes))) {
		v.lanes[id].name = title
	}
	return nil
}

func isDataFile(name string) bool {
	_, isSegment := segmentNumber(name)
	return isSegment || name == manifestName || slices.Contains(logNames[:], name)
}

// note adds damage to a list, and returns any other error.
func note(problems *[]string, err error) error {
	var damage *DamageError
	if !errors.As(err, &damage) {
		return err
	}
	line := fmt.Sprintf("%s, offset %d: %s", damage.Path, damage.Offset, damage.Cause)
	if n := len(*problems); n == 0 || (*problems)[n-1] != line {
		*problems = append(*problems, line)
	}
	return nil
}

func (v *salvager) readManifest() (*manifest, error) {
	s := v.store
	m, err := s.readManifest()
	if err != nil {
		v.blind = true
		return &manifest{}, note(&v.problems, err)
	}
	s.folder, s.settings = m.folder, m.settings
	for _, l := range m.lanes {
		v.lanes[l.id] = &wreck{savedLane: l, logged: map[uint64]Message{}}
	}
	return m, nil
}

func (v *salvager) sortedLanes() []*wreck {
	var lanes []*wreck
	for _, id := range slices.Sorted(maps.Keys(v.lanes)) {
		lanes = append(lanes, v.lanes[id])
	}
	return lanes
}

func (v *salvager) bytes() (total int64) {
	for _, w := range v.lanes {
		total += w.size
	}
	return total
}

func (v *salvager) describe() (text string, damaged bool) {
	lines := slices.Clone(v.problems)
	if v.blind {
		lines = append(lines, "Without the manifest, most definitions are lost, and acknowledged messages may come back.")
	} else if len(lines) > 0 {
		lines = append(lines, "Messages, acknowledgements and definitions in the unreadable part of the log are lost, whatever their queue.")
	}
	damaged = len(lines) > 0
	for _, w := range v.sortedLanes() {
		line := fmt.Sprintf("%s: %s readable", w.name, humanize.Comma(int64(w.found)))
		if w.lost > 0 {
			line += fmt.Sprintf(", %s lost", humanize.Comma(int64(w.lost)))
		}
		lines = append(lines, strings.Join(append([]string{line}, w.problems...), "\n  "))
		damaged = damaged || w.damaged()
	}
	return strings.Join(append(lines, ""), "\n"), damaged
}

func (v *salvager) unusedPrefix() string {
	for n := 1; ; n++ {
		prefix := fmt.Sprintf("original-%d-", n)
		if !slices.ContainsFunc(v.names, func(name string) bool { return strings.HasPrefix(name, prefix) }) {
			return prefix
		}
	}
}

// rebuild takes effect with the new manifest. Until then the old files are as they were.
func (v *salvager) rebuild(prefix string) error {
	s := v.store
	m := &manifest{folder: s.folder, start: logPlace{salt: random()}, settings: s.settings}
	if v.blind {
		m.folder = random()
	}
	for _, name := range v.names {
		if number, ok := segmentNumber(name); ok {
			s.nextSegment = max(s.nextSegment, number+1)
		}
	}
	for _, w := range v.lanes {
		for _, e := range w.extents { // A missing file's number must not be used again either.
			s.nextSegment = max(s.nextSegment, e.segment.number+1)
		}
	}
	out := &segmentWriter{store: s, folder: m.folder}
	if err := v.copyLanes(out, m); err != nil {
		out.abandon()
		return err
	}
	if err := v.copyManifest(prefix); err != nil {
		out.abandon()
		return err
	}
	if err := s.syncDir(); err != nil {
		return err
	}
	if err := s.writeManifest(m); err != nil {
		return err
	}
	return v.setAside(prefix)
}

// copyLanes numbers each lane's messages anew, which closes the gaps.
func (v *salvager) copyLanes(out *segmentWriter, m *manifest) error {
	for _, w := range v.sortedLanes() {
		l := savedLane{id: w.id, returns: map[uint64]uint32{}}
		_, err := v.each(w, func(seq uint64, message Message) error {
			if returns := w.returns[seq]; returns > 0 {
				l.returns[l.live.next] = returns
			}
			l.bytes += int64(len(message.Body()))
			l.expiring = l.expiring || message.TTL() != NoTTL
			l.live.next++
			return out.add(l.id, l.live.next-1, message)
		})
		if err != nil {
			return err
		}
		if l.extents, err = out.endLane(); err != nil {
			return err
		}
		m.lanes = append(m.lanes, l)
	}
	return out.endFile()
}

func (v *salvager) copyManifest(prefix string) error {
	content, err := v.store.manifestBytes()
	if err != nil {
		return note(new([]string), err)
	}
	f, err := v.store.fs.Create(prefix + manifestName)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(content, 0)
	return errors.Join(err, f.Sync(), f.Close())
}

// setAside renames the old segments and logs, and starts empty logs.
func (v *salvager) setAside(prefix string) error {
	s := v.store
	for _, name := range v.names {
		if isDataFile(name) && name != manifestName {
			if err := s.fs.Rename(name, prefix+name); err != nil {
				return err
			}
		}
	}
	if err := s.syncDir(); err != nil {
		return err
	}
	for _, name := range logNames {
		f, err := s.fs.Create(name)
		if err != nil {
			return err
		}
		if err := f.Close(); err != nil {
			return err
		}
	}
	return s.syncDir()
}
