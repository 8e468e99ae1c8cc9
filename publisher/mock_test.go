package publisher_test

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/harelane/harelane/internal/testbed/rabbitmq"
	"github.com/harelane/harelane/internal/testbed/wait"
)

// A mock is a broker that agrees to everything, and leaves the answer to each publish to its test.
type mock struct {
	endpoint  rabbitmq.Endpoint
	published chan published
	// mute makes it answer nothing after the handshake.
	mute        atomic.Bool
	connections atomic.Int32
}

// A published is a message that a mock has received.
type published struct {
	conn    net.Conn
	channel uint16
	tag     uint64
	body    string
}

// AMQP methods, as class<<16 | method.
const (
	connectionStart, connectionStartOk = 10<<16 | 10, 10<<16 | 11
	connectionTune                     = 10<<16 | 30
	connectionOpen                     = 10<<16 | 40
	connectionClose                    = 10<<16 | 50
	connectionBlocked                  = 10<<16 | 60
	connectionUnblocked                = 10<<16 | 61
	channelOpen, channelClose          = 20<<16 | 10, 20<<16 | 40
	queueDeclare                       = 50<<16 | 10
	basicAck, basicNack                = 60<<16 | 80, 60<<16 | 120
	confirmSelect                      = 85<<16 | 10
)

// okArguments holds the arguments of each request's reply, which is the next method of its class.
var okArguments = map[uint32][]byte{
	connectionOpen: {0}, connectionClose: nil, channelOpen: {0, 0, 0, 0}, channelClose: nil,
	queueDeclare: make([]byte, 9), confirmSelect: nil,
}

func startMock(t *testing.T) *mock {
	t.Helper()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	m := &mock{endpoint: rabbitmq.Guest(listener.Addr().String(), ""), published: make(chan published, 1<<13)}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			m.connections.Add(1)
			go m.serve(conn)
		}
	}()
	return m
}

func (m *mock) serve(conn net.Conn) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	_, _ = in.Discard(len("AMQP0091"))
	sendMethod(conn, 0, connectionStart, []byte("\x00\x09\x00\x00\x00\x00\x00\x00\x00\x05PLAIN\x00\x00\x00\x05en_US"))
	tags := map[uint16]uint64{}
	for {
		var head struct {
			Type    uint8
			Channel uint16
			Size    uint32
		}
		if binary.Read(in, binary.BigEndian, &head) != nil {
			return
		}
		payload := make([]byte, head.Size+1)
		if _, err := io.ReadFull(in, payload); err != nil {
			return
		}
		switch head.Type {
		case 1:
			method := binary.BigEndian.Uint32(payload)
			if method == channelOpen {
				tags[head.Channel] = 0
			}
			if arguments, ok := okArguments[method]; ok && (head.Channel == 0 || !m.mute.Load()) {
				sendMethod(conn, head.Channel, method+1, arguments)
			} else if method == connectionStartOk {
				sendMethod(conn, 0, connectionTune, []byte{0, 0, 0, 2, 0, 0, 0, 0})
			}
		case 3: // A body; the tests' all fit one frame.
			tags[head.Channel]++
			m.published <- published{conn, head.Channel, tags[head.Channel], string(payload[:head.Size])}
		}
	}
}

func sendMethod(conn net.Conn, channel uint16, method uint32, arguments []byte) {
	frame := binary.BigEndian.AppendUint16([]byte{1}, channel)
	frame = binary.BigEndian.AppendUint32(frame, uint32(4+len(arguments)))
	frame = binary.BigEndian.AppendUint32(frame, method)
	_, _ = conn.Write(append(append(frame, arguments...), 0xCE))
}

func (m *mock) next(t *testing.T) published {
	t.Helper()
	return wait.Receive(t, "a publish", m.published)
}

// last waits for count publishes, and returns the last.
func (m *mock) last(t *testing.T, count int) (last published) {
	t.Helper()
	for range count {
		last = m.next(t)
	}
	return last
}

func (p published) ackUpTo(tag uint64) {
	sendMethod(p.conn, p.channel, basicAck, append(binary.BigEndian.AppendUint64(nil, tag), 1))
}

func (p published) nack(tag uint64) {
	sendMethod(p.conn, p.channel, basicNack, append(binary.BigEndian.AppendUint64(nil, tag), 0))
}

func (p published) closeChannel(code uint16, reason string) {
	arguments := append(binary.BigEndian.AppendUint16(nil, code), byte(len(reason)))
	sendMethod(p.conn, p.channel, channelClose, append(append(arguments, reason...), 0, 60, 0, 40))
}

func (p published) block(reason string) {
	sendMethod(p.conn, 0, connectionBlocked, append([]byte{byte(len(reason))}, reason...))
}

func (p published) unblock() { sendMethod(p.conn, 0, connectionUnblocked, nil) }
