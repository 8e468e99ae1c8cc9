package vhost

import (
	"fmt"
	"io"
	"strings"

	"github.com/harelane/harelane/broker/internal/disk"
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/wire"
)

// Salvage rebuilds a damaged data folder from what is readable, and reports the rest by queue.
// Messages whose queue's definition is lost get a queue named salvaged-N in the virtual host "/".
func Salvage(fs disk.FS, report io.Writer) error { return store.Salvage(fs, nameLanes, report) }

func nameLanes(settings map[string][]byte, lanes []uint64) map[uint64]string {
	owners := savedQueues(settings)
	names := map[uint64]string{}
	for _, lane := range lanes {
		if lane == dedupLane {
			names[lane] = "de-duplication keys"
			continue
		}
		id, priority := lane>>8, uint8(lane)
		if owners[id] == nil {
			home := &liveQueue{
				Name: fmt.Sprint("salvaged-", id), vhost: &VHost{name: "/"}, id: id,
			}
			owners[id] = home.fields()
			for taken(owners, id) {
				home.Name += "-again"
				owners[id] = home.fields()
			}
			settings[home.key()] = owners[id].Encode()
		}
		names[lane] = describeQueue(owners[id])
		if priority > 0 {
			names[lane] += fmt.Sprint(", priority ", priority)
		}
	}
	return names
}

// savedQueues returns the queues' definitions by id. Where a lost deletion has left two of one name,
// it removes the older from the settings.
func savedQueues(settings map[string][]byte) map[uint64]wire.Table {
	queues := map[uint64]wire.Table{}
	newest := map[string]uint64{}
	for key, value := range settings {
		if strings.HasPrefix(key, queuePrefix) {
			t := wire.RawTable(value).Decode()
			id := uint64(field[int64](t, "id"))
			queues[id] = t
			newest[describeQueue(t)] = max(newest[describeQueue(t)], id)
		}
	}
	for id, t := range queues {
		if id != newest[describeQueue(t)] {
			delete(queues, id)
			delete(settings, (&liveQueue{id: id}).key())
		}
	}
	return queues
}

// taken reports whether another queue has the name of this one.
func taken(queues map[uint64]wire.Table, id uint64) bool {
	for other, t := range queues {
		if other != id && t["name"] == queues[id]["name"] && t["vhost"] == queues[id]["vhost"] {
			return true
		}
	}
	return false
}

func describeQueue(t wire.Table) string {
	return fmt.Sprintf("queue %q in vhost %q", field[string](t, "name"), field[string](t, "vhost"))
}
