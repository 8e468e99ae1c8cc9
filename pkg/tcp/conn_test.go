package tcp_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/harelane/harelane/pkg/tcp"
)

func connect(t *testing.T) (near, far *tcp.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = dialled.Close() })
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = accepted.Close() })
	return tcp.Wrap(dialled), tcp.Wrap(accepted)
}

// overfull is more than a connection's buffers hold.
const overfull = 48 << 20

func TestBytesArriveWholeAndInOrder(t *testing.T) {
	near, far := connect(t)
	sent := make([]byte, overfull)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		defer near.Close()
		sizes := rand.New(rand.NewPCG(1, 1))
		for rest := sent; len(rest) > 0; {
			size := min(len(rest), sizes.IntN(1<<sizes.IntN(25)))
			if n, err := near.Write(rest[:size]); n != size || err != nil {
				t.Errorf("wrote %d of %d bytes: %v", n, size, err)
				return
			}
			rest = rest[size:]
		}
	}()
	if n, err := far.Read(nil); n != 0 || err != nil {
		t.Errorf("an empty read gave %d, %v", n, err)
	}
	if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes, which are not the %d sent: %v", len(got), len(sent), err)
	}
}

func TestWritesAtOnceDoNotMix(t *testing.T) {
	near, far := connect(t)
	const size = overfull / 4
	for _, letter := range []string{"a", "b"} {
		go func() { _, _ = near.Write([]byte(strings.Repeat(letter, size))) }()
	}
	got := make([]byte, size)
	for range 2 {
		if _, err := io.ReadFull(far, got); err != nil || bytes.Count(got, got[:1]) != size {
			t.Fatalf("%d of %d bytes are from one write: %v", bytes.Count(got, got[:1]), size, err)
		}
	}
}

func TestAnInterruptedWriteCountsWhatItSent(t *testing.T) {
	near, far := connect(t)
	received := make(chan int64)
	interrupted := make(chan struct{})
	go func() {
		first, _ := io.CopyN(io.Discard, far, 1)
		_ = near.SetWriteDeadline(time.Now())
		<-interrupted
		rest, _ := io.Copy(io.Discard, far)
		received <- first + rest
	}()
	n, err := near.Write(make([]byte, overfull))
	close(interrupted)
	_ = near.Close()
	if got := <-received; got != int64(n) || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("%d bytes arrived, and Write gave %d, %v", got, n, err)
	}
}

func TestErrorsAreThoseOfAnOrdinaryConnection(t *testing.T) {
	for _, c := range []struct {
		disturb     func(near, far *tcp.Conn)
		read, write error
	}{
		{func(near, _ *tcp.Conn) { _ = near.SetDeadline(time.Now()) }, os.ErrDeadlineExceeded, os.ErrDeadlineExceeded},
		{func(near, _ *tcp.Conn) { _ = near.Close() }, net.ErrClosed, net.ErrClosed},
		{
			func(_, far *tcp.Conn) { _, _ = far.SetLinger(0), far.Close() },
			os.NewSyscallError("read", syscall.ECONNRESET), os.NewSyscallError("write", syscall.EPIPE),
		},
	} {
		near, far := connect(t)
		check := func(op string, call func([]byte) (int, error), cause error) {
			want := &net.OpError{Op: op, Net: "tcp", Source: near.LocalAddr(), Addr: near.RemoteAddr(), Err: cause}
			if n, err := call(make([]byte, 1)); n != 0 || !reflect.DeepEqual(err, want) {
				t.Errorf("got %d, %v; want %v", n, err, want)
			}
		}
		go c.disturb(near, far)
		check("read", near.Read, c.read)
		check("write", near.Write, c.write)
	}
}
