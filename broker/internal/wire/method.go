package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

//go:generate go run ./gen

// Method is the payload of a method frame. Calls on a concrete type allocate
// nothing beyond its string fields.
type Method interface {
	// ID returns the method's class and number.
	ID() MethodID
	// Parse reads the arguments, as SplitMethod returns them. Byte-slice
	// fields and tables are views into args; tables are validated.
	Parse(args []byte) error
	// Append writes the method as a whole frame.
	Append(dst []byte, channel uint16) []byte
}

// MethodID holds a class id in its high half and a method id in its low half.
type MethodID uint32

// ClassBasic is the only class whose methods carry content.
const ClassBasic = 60

// Class returns the class id.
func (id MethodID) Class() uint16 { return uint16(id >> 16) }

// String returns the method's name in the specification, such as queue.bind.
func (id MethodID) String() string {
	if method, ok := methods[id]; ok {
		return method.name
	}
	return fmt.Sprintf("%d.%d", id.Class(), uint16(id))
}

// ErrUnknownMethod is wrapped by ParseMethod's error for an id that the
// protocol does not have.
var ErrUnknownMethod = errors.New("unknown method")

// SplitMethod splits a method frame's payload. The id is 0, which no method
// has, if the payload is too short to hold one.
func SplitMethod(payload []byte) (id MethodID, args []byte) {
	if len(payload) < 4 {
		return 0, nil
	}
	return MethodID(binary.BigEndian.Uint32(payload)), payload[4:]
}

// ParseMethod decodes a method frame's payload, whichever method it holds.
func ParseMethod(payload []byte) (Method, error) {
	id, args := SplitMethod(payload)
	known, ok := methods[id]
	if !ok {
		return nil, fmt.Errorf("%w %v", ErrUnknownMethod, id)
	}
	method := known.zero()
	if err := method.Parse(args); err != nil {
		return nil, err
	}
	return method, nil
}

func openMethod(dst []byte, channel uint16, id MethodID) []byte {
	return binary.BigEndian.AppendUint32(openFrame(dst, FrameMethod, channel), uint32(id))
}

func (d *decoder) finishMethod(id MethodID) error {
	if err := d.finish(); err != nil {
		return fmt.Errorf("malformed %v: %w", id, err)
	}
	return nil
}
