package manage

import (
	"context"
	"maps"
	"math"
	"sync"
	"time"

	"github.com/harelane/harelane/broker/internal/vhost"
)

// How far back figures reach, in ticks of one second.
const (
	rateWindow   = 5
	queueHistory = 120
	nodeHistory  = 300
)

type subjectKind uint8

const (
	ofNode subjectKind = iota
	ofChurn
	ofQueue
	ofExchange
	ofConnection
	ofChannel
)

// subject names something that has a series.
type subject struct {
	kind        subjectKind
	number      uint64
	vhost, name string
}

func queueSubject(id uint64) subject { return subject{kind: ofQueue, number: id} }

func exchangeSubject(x vhost.ExchangeInfo) subject {
	return subject{kind: ofExchange, vhost: x.VHost, name: x.Name}
}

func connectionSubject(name string) subject { return subject{kind: ofConnection, name: name} }

func channelSubject(connection string, number uint16) subject {
	return subject{kind: ofChannel, name: connection, number: uint64(number)}
}

func (s subject) keep() int32 {
	switch s.kind {
	case ofNode:
		return nodeHistory
	case ofQueue:
		return queueHistory
	default:
		return rateWindow
	}
}

type sample struct {
	subject subject
	reading reading
}

// sampler reads the node's counters once a second, for rates and charts.
type sampler struct {
	node    *vhost.Node
	scratch []sample

	mu     sync.RWMutex
	tick   int32                      // of the last sample; the first is 0
	times  [nodeHistory + 1]time.Time // a ring, by tick
	series map[subject]*series
}

func newSampler(node *vhost.Node) *sampler {
	s := &sampler{node: node, tick: -1, series: map[subject]*series{}}
	s.record(time.Now(), s.read())
	return s
}

func (s *sampler) run(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.record(time.Now(), s.read())
		}
	}
}

// read only copies, since Node.Sample holds up every publisher meanwhile.
func (s *sampler) read() []sample {
	status := s.node.Status()
	all := s.scratch[:0]
	all = append(all,
		sample{subject{kind: ofNode}, flowReading(status.Ready, status.Unacked, &status.Counters)},
		sample{subject{kind: ofChurn}, churnReading(status.Churn)})
	s.node.Sample(func(id uint64, depth, held int, c *vhost.Counters) {
		if depth+held > 0 || *c != (vhost.Counters{}) {
			all = append(all, sample{queueSubject(id), flowReading(depth, held, c)})
		} else if s.series[queueSubject(id)] != nil { // only this goroutine writes the map
			all = append(all, sample{subject: queueSubject(id)})
		}
	})
	for _, v := range s.node.VHosts() {
		for _, x := range v.Exchanges() {
			all = append(all, sample{exchangeSubject(x), reading{in: x.In, out: x.Out}})
		}
	}
	for _, client := range s.node.Clients() {
		bytes, _ := traffic(client)
		all = append(all, sample{connectionSubject(client.Name), bytes})
		for _, channel := range client.Sessions {
			all = append(all, sample{channelSubject(client.Name, channel.Number), flowReading(0, channel.Unacked, &channel.Counters)})
		}
	}
	s.scratch = all
	return all
}

func (s *sampler) record(now time.Time, samples []sample) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tick++
	s.times[int(s.tick)%len(s.times)] = now
	for i := range samples {
		subject := samples[i].subject
		kept := s.series[subject]
		if kept == nil {
			kept = &series{}
			s.series[subject] = kept
		}
		kept.record(s.tick, &samples[i].reading, subject.keep())
	}
	maps.DeleteFunc(s.series, func(_ subject, kept *series) bool { return kept.seen != s.tick })
}

func (s *sampler) timeOf(tick int32) time.Time {
	return s.times[int(tick)%len(s.times)]
}

// perSecond divides by the time that really passed: a busy machine ticks late.
func (s *sampler) perSecond(growth float64, from, to int32) float64 {
	return math.Round(growth/s.timeOf(to).Sub(s.timeOf(from)).Seconds()*10) / 10
}

// rates returns the subjects' joint change per second over the last rateWindow.
func (s *sampler) rates(subjects ...subject) (sum rates) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	from := max(s.tick-rateWindow, 0)
	for _, subject := range subjects {
		kept := s.series[subject]
		if kept == nil || kept.points[len(kept.points)-1].tick <= from {
			continue
		}
		for tick := from + 1; tick <= s.tick; tick++ {
			sum.add(kept.growth(tick))
		}
	}
	for i, growth := range sum {
		if growth != 0 {
			sum[i] = s.perSecond(growth, from, s.tick)
		}
	}
	return sum
}

// history returns the subjects' joint depths and rates for each recent second.
func (s *sampler) history(seconds int, subjects ...subject) object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	n := min(seconds, int(s.tick))
	first := s.tick - int32(n) + 1
	depth, held, growth := make([]uint64, n), make([]uint64, n), make([]rates, n)
	for _, subject := range subjects {
		kept := s.series[subject]
		for i, tick := 0, first; kept != nil && i < n; i, tick = i+1, tick+1 {
			figures := kept.at(tick)
			depth[i] += uint64(figures[ready])
			held[i] += uint64(figures[unacked])
			growth[i].add(kept.growth(tick))
		}
	}
	line := func(figure func(*rates) float64) []float64 {
		values := make([]float64, n)
		for i, tick := 0, first; i < n; i, tick = i+1, tick+1 {
			values[i] = s.perSecond(max(figure(&growth[i]), 0), tick-1, tick)
		}
		return values
	}
	return object{
		"time": s.timeOf(s.tick).UnixMilli(), "interval": 1,
		"messages_ready": depth, "messages_unacknowledged": held,
		"publish":   line(func(g *rates) float64 { return g[published] }),
		"deliver":   line(func(g *rates) float64 { return sent(*g) }),
		"ack":       line(func(g *rates) float64 { return g[acked] }),
		"redeliver": line(func(g *rates) float64 { return g[redelivered] }),
	}
}
