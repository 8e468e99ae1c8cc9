package wire

import "io"

const (
	idleBuffer = 2 << 10
	busyBuffer = 256 << 10
)

// Reader parses frames out of a stream, as many for each read as it brought.
// Its buffer starts small and grows only with the bytes that arrive.
//
// Frames are views into the buffer, valid until the next Fill or Shrink.
type Reader struct {
	// MaxPayload is the largest frame payload that is accepted.
	MaxPayload int

	source     io.Reader
	buf        []byte
	start, end int // what is read, and not yet parsed
}

// NewReader returns a Reader of the frames that follow the protocol header.
func NewReader(source io.Reader, maxPayload int) *Reader {
	return &Reader{MaxPayload: maxPayload, source: source, buf: make([]byte, idleBuffer)}
}

// Next returns the next frame that has already been read. When ok is false
// and there is no error, Fill must bring more.
func (r *Reader) Next() (frame Frame, ok bool, err error) {
	frame, size, err := CutFrame(r.buf[r.start:r.end], r.MaxPayload)
	if err != nil || size > r.end-r.start {
		return Frame{}, false, err
	}
	r.start += size
	return frame, true, nil
}

// Fill reads from the stream once, and returns how many bytes came. After an
// error such as a timeout, it may be called again.
func (r *Reader) Fill() (int, error) {
	size := len(r.buf)
	if r.end == size && (size < busyBuffer || r.start == 0) {
		size *= 2
	}
	r.moveTo(size)
	n, err := r.source.Read(r.buf[r.end:])
	r.end += n
	if n > 0 {
		return n, nil
	}
	return 0, err
}

// Read returns the next frame, and waits for it if need be.
func (r *Reader) Read() (Frame, error) {
	for {
		if frame, ok, err := r.Next(); ok || err != nil {
			return frame, err
		}
		if _, err := r.Fill(); err != nil {
			return Frame{}, err
		}
	}
}

// Grown reports whether the buffer is larger than an idle stream needs.
func (r *Reader) Grown() bool { return len(r.buf) > idleBuffer }

// Shrink gives up the space that a busy stream needed.
func (r *Reader) Shrink() { r.moveTo(max(idleBuffer, r.end-r.start)) }

// moveTo puts the unparsed bytes at the front of a buffer of the given size.
func (r *Reader) moveTo(size int) {
	rest := r.buf[r.start:r.end]
	if size != len(r.buf) {
		r.buf = make([]byte, size)
	} else if r.start == 0 {
		return
	}
	r.start, r.end = 0, copy(r.buf, rest)
}
