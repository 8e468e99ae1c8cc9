//go:build !race

package tcp

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Conn is a TCP connection.
type Conn struct {
	*net.TCPConn
	in, out direction
}

// A direction is reading or writing. It holds the state of the call under way,
// which a closure would have to allocate each time.
type direction struct {
	name        string
	trap, flags uintptr
	poll        func(try func(fd uintptr) bool) error
	try         func(fd uintptr) bool

	mu     sync.Mutex
	buffer []byte
	moved  uintptr
	errno  syscall.Errno
}

// Wrap takes over conn, which must be a *net.TCPConn.
func Wrap(conn net.Conn) *Conn {
	c := &Conn{TCPConn: conn.(*net.TCPConn)}
	raw, _ := c.SyscallConn() // It fails only for a nil connection.
	c.in = direction{name: "read", trap: unix.SYS_RECVFROM, poll: raw.Read, try: c.in.call}
	c.out = direction{name: "write", trap: unix.SYS_SENDTO, flags: unix.MSG_NOSIGNAL, poll: raw.Write, try: c.out.call}
	return c
}

func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return c.TCPConn.Read(p)
	}
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	n, err := c.move(&c.in, p)
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *Conn) Write(p []byte) (int, error) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	for written := 0; written < len(p); {
		n, err := c.move(&c.out, p[written:])
		if err != nil {
			return written, err
		}
		written += n
	}
	return len(p), nil
}

// move waits until some of p can be moved. Its errors are those of a net.TCPConn, which net/http looks into.
func (c *Conn) move(d *direction, p []byte) (int, error) {
	d.buffer = p
	err := d.poll(d.try)
	d.buffer = nil
	switch {
	case err != nil:
		err = errors.Unwrap(err)
	case d.errno != 0:
		err = os.NewSyscallError(d.name, d.errno)
	default:
		return int(d.moved), nil
	}
	return 0, &net.OpError{Op: d.name, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

// call reports false if the socket is not ready.
func (d *direction) call(fd uintptr) bool {
	for {
		//nolint:gosec // The kernel uses the buffer only during the call.
		d.moved, _, d.errno = unix.RawSyscall6(d.trap, fd, uintptr(unsafe.Pointer(&d.buffer[0])), uintptr(len(d.buffer)), d.flags, 0, 0)
		if d.errno != unix.EINTR {
			return d.errno != unix.EAGAIN
		}
	}
}
