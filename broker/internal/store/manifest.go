package store

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"math/bits"
	"slices"

	"go.uber.org/zap"
)

// The manifest file is two equal copies, so that one damaged spot loses nothing. Each is
//
//	"harelane" | format u32 | payload | CRC u32 of all before it
const (
	manifestName    = "manifest"
	newManifestName = "manifest.new"
	manifestMagic   = "harelane"
	formatVersion   = 1
)

// manifest is the state at a cut through the log.
type manifest struct {
	folder   uint64
	clean    bool // written by Close
	start    logPlace
	logSizes [2]int64 // the files are at least this long
	settings map[string][]byte
	lanes    []savedLane
}

type savedLane struct {
	laneState
	extents []*extent
}

func flag(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}

func (m *manifest) encode() []byte {
	b := le.AppendUint32([]byte(manifestMagic), formatVersion)
	b = appendNumbers(b, m.folder, flag(m.clean), m.start.salt, m.start.lap, m.start.number, uint64(m.start.offset),
		uint64(m.logSizes[0]), uint64(m.logSizes[1]), uint64(len(m.settings)))
	for _, key := range slices.Sorted(maps.Keys(m.settings)) {
		b = appendBytes(appendBytes(b, key), m.settings[key])
	}
	slices.SortFunc(m.lanes, func(a, b savedLane) int { return cmp.Compare(a.id, b.id) })
	b = appendNumbers(b, uint64(len(m.lanes)))
	for _, l := range m.lanes {
		b = appendNumbers(b, l.id, l.live.floor, l.live.next, uint64(l.bytes), l.seen, flag(l.expiring))
		b = appendPairs(appendPairs(b, l.live.stragglers), l.returns)
		b = appendNumbers(b, uint64(len(l.extents)))
		for _, e := range l.extents {
			b = appendNumbers(b, e.segment.number, uint64(e.segment.size), uint64(e.offset), uint64(e.size),
				e.first, e.end, uint64(e.count), uint64(e.time))
		}
	}
	return le.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

func appendPairs[V uint32 | uint64](b []byte, pairs map[uint64]V) []byte {
	b = appendNumbers(b, uint64(len(pairs)))
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		b = appendNumbers(b, key, uint64(pairs[key]))
	}
	return b
}

func decodePairs[V uint32 | uint64](d *decoder) map[uint64]V {
	n := d.count()
	if n == 0 {
		return nil
	}
	pairs := make(map[uint64]V, n)
	for range n {
		key := d.number()
		pairs[key] = V(d.number())
	}
	return pairs
}

var errBadManifest = errors.New("it fails its checksum")

// decodeManifest reads one copy.
func decodeManifest(b []byte) (*manifest, error) {
	const head = len(manifestMagic) + 4
	end := len(b) - 4
	if end < head || string(b[:len(manifestMagic)]) != manifestMagic || le.Uint32(b[end:]) != crc32.Checksum(b[:end], castagnoli) {
		return nil, errBadManifest
	}
	if version := le.Uint32(b[len(manifestMagic):]); version > formatVersion {
		return nil, fmt.Errorf("the data folder has format %d, and this Harelane knows only up to %d: run a newer release",
			version, formatVersion)
	}
	d := &decoder{rest: b[head:end]}
	m := &manifest{
		folder: d.number(), clean: d.number() == 1,
		start:    logPlace{salt: d.number(), lap: d.number(), number: d.number(), offset: int64(d.number())},
		logSizes: [2]int64{int64(d.number()), int64(d.number())},
		settings: map[string][]byte{},
	}
	for range d.count() {
		key := string(d.bytes())
		m.settings[key] = append([]byte{}, d.bytes()...)
	}
	segments := map[uint64]*segment{}
	for range d.count() {
		m.lanes = append(m.lanes, decodeLane(d, segments))
		if d.bad {
			break
		}
	}
	if d.bad || len(d.rest) > 0 || m.start.offset < 0 {
		return nil, errBadManifest
	}
	return m, nil
}

func decodeLane(d *decoder, segments map[uint64]*segment) savedLane {
	l := savedLane{
		id: d.number(), live: liveSet{floor: d.number(), next: d.number()},
		bytes: int64(d.number()), seen: d.number(), expiring: d.number() == 1,
	}
	l.live.stragglers, l.returns = decodePairs[uint64](d), decodePairs[uint32](d)
	for _, word := range l.live.stragglers {
		l.live.straggling += bits.OnesCount64(word)
	}
	for range d.count() {
		g := &segment{number: d.number(), size: int64(d.number())}
		g = cmp.Or(segments[g.number], g)
		segments[g.number] = g
		e := &extent{
			segment: g, offset: int64(d.number()), size: int64(d.number()),
			first: d.number(), end: d.number(), count: int(d.number()), time: int64(d.number()),
		}
		if d.bad = d.bad || e.count <= 0 || e.offset < 0; d.bad {
			break
		}
		l.extents = append(l.extents, e)
	}
	return l
}

func (s *Store) writeManifest(m *manifest) error {
	f, err := s.fs.Create(newManifestName)
	if err != nil {
		return err
	}
	defer f.Close()
	encoded := m.encode()
	for _, offset := range []int{0, len(encoded)} {
		if _, err := f.WriteAt(encoded, int64(offset)); err != nil {
			return err
		}
	}
	if err := f.Sync(); err != nil {
		return s.failSync(newManifestName, err)
	}
	if err := s.fs.Rename(newManifestName, manifestName); err != nil {
		return err
	}
	return s.syncDir()
}

// manifestBytes returns the file, with zeros for a copy that the drive cannot read.
func (s *Store) manifestBytes() ([]byte, error) {
	f, err := s.fs.Open(manifestName)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, s.damage(manifestName, 0, "the file is missing")
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	b := make([]byte, size)
	for _, half := range [][2]int64{{0, size / 2}, {size / 2, size}} {
		if _, err := f.ReadAt(b[half[0]:half[1]], half[0]); err != nil && !unreadable(err) {
			return nil, err
		}
	}
	return b, nil
}

func (s *Store) readManifest() (*manifest, error) {
	b, err := s.manifestBytes()
	if err != nil {
		return nil, err
	}
	m, err := decodeManifest(b[:len(b)/2])
	if !errors.Is(err, errBadManifest) {
		return m, err
	}
	if m, err = decodeManifest(b[len(b)/2:]); errors.Is(err, errBadManifest) {
		return nil, s.damage(manifestName, 0, "both of its copies fail their checksums")
	}
	s.logger.Warn("the manifest's first copy is damaged, so its second is used; check the disk",
		zap.String("file", s.fs.Path(manifestName)))
	return m, err
}
