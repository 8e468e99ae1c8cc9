package queue

import (
	"cmp"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/harelane/harelane/broker/internal/disk/disktest"
	"github.com/harelane/harelane/broker/internal/store"
	"github.com/harelane/harelane/broker/internal/wire"
)

func TestQueueDeliversByPriorityThenArrival(t *testing.T) {
	type item struct {
		priority uint8
		arrival  int64
		size     int
	}
	rapid.Check(t, func(t *rapid.T) {
		s, err := store.Open(disktest.New(1).Mount(), store.Options{Manual: true, LogSize: 1 << 20})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		s.Lock()
		defer s.Unlock()

		var q Queue
		var ready, heldItems []item
		var held []Held
		var arrivals int64
		settle := func(t *rapid.T) (Held, item) {
			if len(held) == 0 {
				t.Skip()
			}
			i := rapid.IntRange(0, len(held)-1).Draw(t, "held")
			h, it := held[i], heldItems[i]
			held, heldItems = slices.Delete(held, i, i+1), slices.Delete(heldItems, i, i+1)
			return h, it
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				arrivals++
				it := item{rapid.Uint8Range(0, 2).Draw(t, "priority"), arrivals, rapid.IntRange(0, 9).Draw(t, "size")}
				lane := q.Lane(it.priority)
				if lane == nil {
					lane = q.AddLane(it.priority, s.Lane(uint64(it.priority), true))
				}
				lane.Push((&store.Content{Time: it.arrival, TTL: store.NoTTL, Body: make([]byte, it.size)}).Message())
				ready = append(ready, it)
			},
			"take": func(t *rapid.T) {
				if len(ready) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(ready)-1).Draw(t, "position")
				p, ok := q.Find(q.First(i + 1)[i].ID())
				if !ok {
					t.Fatal("a listed message is not found")
				}
				held, heldItems = append(held, p.Take(p.Message())), append(heldItems, ready[i])
				ready = slices.Delete(ready, i, i+1)
				if _, ok := q.Find(p.ID()); ok {
					t.Fatal("a held message is found")
				}
			},
			"remove": func(t *rapid.T) {
				h, _ := settle(t)
				h.Remove()
			},
			"return": func(t *rapid.T) {
				h, it := settle(t)
				h.Return()
				ready = append(ready, it)
			},
			"purge": func(t *rapid.T) {
				if n := q.Purge(); n != len(ready) {
					t.Fatalf("purged %d of %d", n, len(ready))
				}
				ready = nil
			},
			"": func(t *rapid.T) {
				slices.SortFunc(ready, func(a, b item) int {
					return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.arrival, b.arrival))
				})
				head, ok := q.Head()
				if ok != (len(ready) > 0) || ok && head.Time() != ready[0].arrival {
					t.Fatalf("the head is wrong for %v", ready)
				}
				var bytes, stored int64
				for i, p := range q.First(len(ready) + 1) {
					if p.Time() != ready[i].arrival {
						t.Fatalf("position %d holds arrival %d, want %v", i, p.Time(), ready)
					}
					bytes += int64(ready[i].size)
				}
				for _, lane := range s.Lanes() {
					stored += lane.Bytes()
				}
				for _, it := range heldItems {
					stored -= int64(it.size)
				}
				if q.Ready() != len(ready) || q.ReadyBytes() != bytes || stored != bytes {
					t.Fatalf("counts %d messages, %d bytes, %d stored; want %d and %d", q.Ready(), q.ReadyBytes(), stored, len(ready), bytes)
				}
			},
		})
	})
}

func TestOnlyAQueueWithSomewhereToPutThemGivesUpMessagesByDefault(t *testing.T) {
	for _, c := range []struct {
		args, policy wire.Table
		want         int64
	}{
		{nil, nil, None},
		{wire.Table{"x-dead-letter-exchange": ""}, nil, 20},
		{wire.Table{"x-dead-letter-exchange": "", "x-delivery-limit": int32(-1)}, nil, None},
		{wire.Table{"x-delivery-limit": int8(9)}, wire.Table{"delivery-limit": int64(4)}, 4},
	} {
		if got := NewRules(true, c.args, c.policy).DeliveryLimit; got != c.want {
			t.Errorf("arguments %v, policy %v: limit %d, want %d", c.args, c.policy, got, c.want)
		}
	}
}
