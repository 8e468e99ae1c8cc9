package wire

import (
	"encoding/binary"
	"fmt"
)

// ProtocolHeader opens a connection.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// The frame types.
const (
	FrameMethod    = 1
	FrameHeader    = 2
	FrameBody      = 3
	FrameHeartbeat = 8
)

const (
	// MinFrameMax is the smallest frame_max that peers may agree on.
	MinFrameMax = 4096
	// FrameOverhead is the size of a frame with no payload.
	FrameOverhead = frameHead + 1
	// HeaderOverhead is the size of a content header frame, less its properties.
	HeaderOverhead = FrameOverhead + headerFixed
	// FrameEnd is the last byte of every frame.
	FrameEnd = 0xCE

	frameHead   = 7
	headerFixed = 12
)

// Frame is a view of one frame:
//
//	type (1) | channel (2) | payload size (4) | payload | 0xCE
type Frame struct {
	Type    uint8
	Channel uint16
	Payload []byte
}

// CutFrame parses the frame at the start of b and returns its size. A size
// beyond len(b) means that the frame is not all there, and at least so many
// bytes are needed. A bad type or a payload over maxPayload is an error as soon
// as the frame's head shows it.
func CutFrame(b []byte, maxPayload int) (frame Frame, size int, err error) {
	if len(b) < frameHead {
		return Frame{}, FrameOverhead, nil
	}
	typ, length := b[0], binary.BigEndian.Uint32(b[3:])
	if (typ < FrameMethod || typ > FrameBody) && typ != FrameHeartbeat {
		return Frame{}, 0, fmt.Errorf("unknown frame type %d", typ)
	}
	if int64(length) > int64(maxPayload) {
		return Frame{}, 0, fmt.Errorf("frame of %d bytes is larger than the agreed limit of %d", length, maxPayload)
	}
	end := frameHead + int(length)
	if len(b) <= end {
		return Frame{}, end + 1, nil
	}
	if b[end] != FrameEnd {
		return Frame{}, 0, fmt.Errorf("frame ends in 0x%02X, not 0x%02X", b[end], FrameEnd)
	}
	return Frame{Type: typ, Channel: binary.BigEndian.Uint16(b[1:]), Payload: b[frameHead:end:end]}, end + 1, nil
}

// Append writes the frame.
func (f Frame) Append(dst []byte) []byte {
	return closeFrame(append(openFrame(dst, f.Type, f.Channel), f.Payload...), len(dst))
}

func openFrame(dst []byte, typ uint8, channel uint16) []byte {
	return append(dst, typ, byte(channel>>8), byte(channel), 0, 0, 0, 0)
}

// closeFrame ends the frame that was opened at start.
func closeFrame(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start+3:], uint32(len(dst)-start-frameHead))
	return append(dst, FrameEnd)
}

// Header is a view of a content header frame's payload:
//
//	class (2) | weight (2) | body size (8) | flags and property list
type Header struct {
	Class      uint16
	BodySize   uint64
	Properties []byte // for Properties.Parse
}

// ParseHeader splits a content header frame's payload.
func ParseHeader(payload []byte) (Header, error) {
	if len(payload) < headerFixed {
		return Header{}, fmt.Errorf("malformed content header: %w", errTruncated)
	}
	return Header{
		Class:      binary.BigEndian.Uint16(payload),
		BodySize:   binary.BigEndian.Uint64(payload[4:]),
		Properties: payload[headerFixed:],
	}, nil
}

// AppendHeader writes a content header frame of the basic class. properties
// is the flags and the property list.
func AppendHeader(dst []byte, channel uint16, properties []byte, bodySize uint64) []byte {
	start := len(dst)
	dst = append(openFrame(dst, FrameHeader, channel), 0, ClassBasic, 0, 0)
	dst = binary.BigEndian.AppendUint64(dst, bodySize)
	return closeFrame(append(dst, properties...), start)
}

// AppendBodyHead begins a body frame, for a caller that sends the size bytes
// of payload and FrameEnd by other means.
func AppendBodyHead(dst []byte, channel uint16, size int) []byte {
	return binary.BigEndian.AppendUint32(append(dst, FrameBody, byte(channel>>8), byte(channel)), uint32(size))
}

// AppendContent writes what follows a method that carries a message: the
// header frame, then the body in frames of at most frameMax bytes.
func AppendContent(dst []byte, channel uint16, properties, body []byte, frameMax int) []byte {
	dst = AppendHeader(dst, channel, properties, uint64(len(body)))
	for len(body) > 0 {
		n := min(len(body), frameMax-FrameOverhead)
		dst = Frame{Type: FrameBody, Channel: channel, Payload: body[:n]}.Append(dst)
		body = body[n:]
	}
	return dst
}
