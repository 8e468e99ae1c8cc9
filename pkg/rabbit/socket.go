package rabbit

import (
	"bufio"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const chunkSize = 64 << 10

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// A socket is the stream under one amqp091-go connection.
//
// The library writes once per message, under its locks. Here a write only
// appends to memory, and one goroutine sends all that has piled up: an idle
// connection sends at once, a busy one batches by itself, and a broker that has
// stopped reading holds nobody up. Callers bound what they write.
//
// A socket also notices a silent peer. It has no SetReadDeadline on purpose,
// for which the library would wake a goroutine at every frame.
type socket struct {
	conn    net.Conn
	reader  *bufio.Reader
	silence atomic.Int64 // the time.Duration that a read may take
	wake    chan struct{}
	closed  chan struct{}

	mu      sync.Mutex
	pending [][]byte // every chunk but the last is full
	holds   int
	err     error // why the socket is closed
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func newSocket(conn net.Conn, silence time.Duration) *socket {
	s := &socket{conn: conn, wake: make(chan struct{}, 1), closed: make(chan struct{})}
	s.reader = bufio.NewReaderSize(readerFunc(s.receive), chunkSize)
	s.silence.Store(int64(silence))
	go s.send()
	return s
}

func (s *socket) Read(p []byte) (int, error) { return s.reader.Read(p) }

func (s *socket) receive(p []byte) (int, error) {
	_ = s.conn.SetReadDeadline(time.Now().Add(time.Duration(s.silence.Load())))
	n, err := s.conn.Read(p)
	if err != nil {
		s.abort(err)
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return 0, s.err
	}
	wasEmpty := len(s.pending) == 0
	for rest := p; len(rest) > 0; {
		last := len(s.pending) - 1
		if last < 0 || len(s.pending[last]) == chunkSize {
			s.pending = append(s.pending, chunks.Get().(*[chunkSize]byte)[:0])
			continue
		}
		n := min(len(rest), chunkSize-len(s.pending[last]))
		s.pending[last] = append(s.pending[last], rest[:n]...)
		rest = rest[n:]
	}
	if wasEmpty && s.holds == 0 || len(s.pending) > 1 {
		s.flush()
	}
	return len(p), nil
}

// hold keeps back anything less than a chunk until release, for a caller that
// is about to write many messages.
func (s *socket) hold() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds++
}

func (s *socket) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds--
	s.flush()
}

func (s *socket) flush() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *socket) send() {
	var burst [][]byte
	for {
		select {
		case <-s.wake:
		case <-s.closed:
			return
		}
		runtime.Gosched() // Goroutines that are ready to run may add to this burst.
		s.mu.Lock()
		burst, s.pending = s.pending, burst[:0]
		s.mu.Unlock()

		for _, chunk := range burst {
			if _, err := s.conn.Write(chunk); err != nil {
				s.abort(err)
				return
			}
			chunks.Put((*[chunkSize]byte)(chunk[:chunkSize]))
		}
		clear(burst)
	}
}

// Close drops what is unsent: a clean AMQP close has waited for the broker's answer by now.
func (s *socket) Close() error {
	s.abort(net.ErrClosed)
	return nil
}

// abort closes the socket, which fails everything that waits on the connection.
func (s *socket) abort(cause error) {
	s.mu.Lock()
	first := s.err == nil
	if first {
		s.err, s.pending = cause, nil
	}
	s.mu.Unlock()
	if !first {
		return
	}
	close(s.closed)
	conn := s.conn
	if secure, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secure.NetConn() // Closing TLS would write, and could wait.
	}
	_ = conn.Close()
}

// cause returns why the socket is closed, or nil.
func (s *socket) cause() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.err
}
