package store_test

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
)

// Each reader is fuzzed two ways. A patch over a real file must be harmless or reported. Content
// under checksums that are made to fit, which gets to the decoders, must not crash or hang them.

var le = binary.LittleEndian

// fixedSample is the same in every process of the fuzzer, down to its salt.
func fixedSample(f *testing.F) (map[string][]byte, model) {
	defer func(usual io.Reader) { rand.Reader = usual }(rand.Reader)
	rand.Reader = mathrand.NewChaCha8([32]byte{})
	return sample(f)
}

func checksum(parts ...[]byte) uint32 {
	return crc32.Checksum(slices.Concat(parts...), crc32.MakeTable(crc32.Castagnoli))
}

func patched(files map[string][]byte, name string, offset uint16, patch []byte) map[string][]byte {
	content := slices.Clone(files[name])
	copy(content[int(offset)%len(content):], patch)
	return with(files, name, content)
}

// survive reads what it can of a folder, which may hold anything at all.
func survive(t *testing.T, files map[string][]byte) {
	s, err := openFiles(files)
	if err != nil {
		if !errors.As(err, new(*store.DamageError)) && !strings.Contains(err.Error(), "newer release") {
			t.Fatal(err)
		}
		return
	}
	s.Lock()
	for _, lane := range s.Lanes() {
		seqs, floor := lane.Live()
		for seq := floor; seq < lane.Next() && seq-floor < 100; seq++ {
			seqs = append(seqs, seq)
		}
		for _, seq := range seqs {
			if lane.Load(seq) == nil {
				m := lane.Get(seq)
				_, _, _, _ = m.Exchange(), m.RoutingKey(), m.Properties(), slices.Collect(m.Keys())
				lane.Remove(seq, len(m.Body()))
			}
		}
	}
	s.Unlock()
	must(t, errors.Join(s.Maintain(), s.Maintain(), s.Close()))
}

func FuzzLog(f *testing.F) {
	files, want := fixedSample(f)
	const header, mark = 40, 2 * 4096 // The sample's log ends with a mark at this offset of log-0.
	for _, name := range []string{"log-0", "log-1"} {
		for _, batch := range [][]byte{files[name], files[name][4096:]} {
			f.Add(uint16(0), batch[header:][:le.Uint32(batch[28:])])
		}
	}
	f.Add(uint16(4100), []byte{5, 2, 24, 9, 4, 2, 0, 6, 6, 8, 3, 'o', 'l', 'd'})
	f.Fuzz(func(t *testing.T, offset uint16, data []byte) {
		// A patch that takes the last batch and its mark together is a torn write, so it stays short.
		for _, name := range []string{"log-0", "log-1"} {
			damaged := patched(files, name, offset, data[:min(len(data), 2048)])
			if inspect(t, damaged, want) != nil {
				_, got := salvage(t, disktest.Load(1, damaged))
				missing(t, got, want)
			}
		}

		head := le.AppendUint32(slices.Clone(files["log-0"][mark:][:28]), uint32(len(data)))
		head = le.AppendUint32(head, checksum(data))
		log := slices.Concat(files["log-0"][:mark], le.AppendUint32(head, checksum(head)), data, make([]byte, 16<<10))
		survive(t, with(files, "log-0", log))
	})
}

func FuzzSegment(f *testing.F) {
	files, want := fixedSample(f)
	const name, header = "segment-000000000000", 48
	f.Add(uint16(12), files[name][12:header+100])
	f.Add(uint16(header), []byte{1})
	f.Add(uint16(1000), []byte("HRLS"))
	f.Fuzz(func(t *testing.T, offset uint16, data []byte) {
		damaged := patched(files, name, offset, data)
		if inspect(t, damaged, want) != nil {
			_, got := salvage(t, disktest.Load(1, damaged))
			missing(t, got, want)
		}

		segment := damaged[name]
		for at := 0; at+header <= len(segment); {
			head := segment[at : at+header]
			payload := segment[at+header : min(len(segment), at+header+int(le.Uint32(head[36:])))]
			le.PutUint32(head[40:], checksum(payload))
			le.PutUint32(head[44:], checksum(make([]byte, 8), le.AppendUint64(nil, uint64(at)), head[:44]))
			at += header + len(payload)
		}
		survive(t, damaged)
	})
}

func FuzzManifest(f *testing.F) {
	files, want := fixedSample(f)
	manifest := files["manifest"]
	f.Add(uint16(0), manifest[:len(manifest)/2-4])
	f.Fuzz(func(t *testing.T, offset uint16, data []byte) {
		_ = inspect(t, patched(files, "manifest", offset, data), want) // It may hit both copies.
		survive(t, with(files, "manifest", bytes.Repeat(le.AppendUint32(slices.Clone(data), checksum(data)), 2)))
	})
}
