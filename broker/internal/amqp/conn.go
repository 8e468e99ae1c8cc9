package amqp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// idleAfter is how long a silent connection keeps the buffers of a busy one.
const idleAfter = time.Second

// errClientClosed ends a connection whose client sent connection.close.
var errClientClosed = errors.New("closed by the client")

// hangUp ends a connection whose client cannot be told why.
type hangUp struct{ reason error }

func (h hangUp) Error() string { return h.reason.Error() }

// conn is one connection. Apart from out, kill and the atomics, it belongs to
// the reading goroutine.
type conn struct {
	server *Server
	node   *vhost.Node
	socket net.Conn
	name   string
	out    *outbox

	ctx  context.Context // done once the connection is to end; its cause says why
	kill context.CancelCauseFunc

	received atomic.Uint64
	gated    atomic.Bool // waiting for the node to take messages
	blocked  atomic.Bool // the same, because of an alarm

	// Settled by the handshake.
	abilities  abilities
	channelMax int
	heartbeat  time.Duration
	user       string
	vhost      *vhost.VHost
	client     *vhost.Client
	grant      *access.Grant

	frames   *wire.Reader
	channels map[uint16]*channel
	recent   *channel // the last one looked up
	batch    batch
	assembly assembly
}

// serve runs a connection from its first byte to its last.
func (s *Server) serve(socket net.Conn) {
	c := &conn{
		server:   s,
		node:     s.cfg.Node,
		socket:   socket,
		name:     fmt.Sprintf("%v -> %v", socket.RemoteAddr(), socket.LocalAddr()),
		out:      newOutbox(s.cfg.Node, &s.limits),
		frames:   wire.NewReader(socket, handshakeFrameMax),
		channels: map[uint16]*channel{},
	}
	c.ctx, c.kill = context.WithCancelCause(s.ctx)
	defer c.kill(nil)

	var writer sync.WaitGroup
	writer.Go(func() {
		if err := c.out.writeTo(socket); err != nil {
			c.kill(err)
		}
	})
	err := c.run()
	c.log(err)
	c.release()
	c.sayGoodbye(err)
	c.out.finish()
	writer.Wait()
	c.linger(err)
	_ = socket.Close()
}

// run reads until the connection must end, and returns the reason.
func (c *conn) run() error {
	_ = c.socket.SetDeadline(time.Now().Add(c.server.limits.handshake))
	interrupted := make(chan struct{})
	stop := context.AfterFunc(c.ctx, func() {
		defer close(interrupted)
		_ = c.socket.SetReadDeadline(time.Now())
	})
	err := c.handshake()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = hangUp{fmt.Errorf("the handshake took longer than %v", c.server.limits.handshake)}
	}
	if err == nil {
		_ = c.socket.SetDeadline(time.Time{})
		c.server.cfg.Logger.Debug("AMQP connection opened", c.fields()...)
		err = c.readFrames()
	}
	if !stop() {
		<-interrupted
		return context.Cause(c.ctx)
	}
	return err
}

func (c *conn) readFrames() error {
	for {
		if err := c.handleBuffered(); err != nil {
			return err
		}
		if err := c.awaitInput(); err != nil {
			return err
		}
	}
}

// handleBuffered handles the frames that have been read, and leaves no view
// into them behind.
func (c *conn) handleBuffered() error {
	for {
		frame, ok, err := c.frames.Next()
		if err != nil {
			err = malformed(err)
		} else if ok {
			if err = c.handle(frame); err == nil {
				continue
			}
		}
		// What came before a bad frame still counts.
		if err := c.flush(); err != nil {
			return err
		}
		c.assembly.detach()
		return err
	}
}

// awaitInput reads once. Meanwhile it watches for the client's heartbeats, and
// frees what an idle connection does not need.
func (c *conn) awaitInput() error {
	if err := c.out.awaitRoom(c.ctx); err != nil {
		return err
	}
	if c.frames.Grown() {
		if err := c.fillWithin(idleAfter); !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		c.frames.Shrink()
		c.batch = batch{}
	}
	err := c.fillWithin(2 * c.heartbeat)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return hangUp{fmt.Errorf("missed heartbeats from the client, timeout: %v", c.heartbeat)}
	}
	return err
}

// fillWithin reads with a time limit, or with none if it is 0.
func (c *conn) fillWithin(limit time.Duration) error {
	var deadline time.Time
	if limit > 0 {
		deadline = time.Now().Add(limit)
	}
	_ = c.socket.SetReadDeadline(deadline)
	return c.fill()
}

func (c *conn) fill() error {
	// A kill interrupts reads with a deadline, which may just have been replaced.
	if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	n, err := c.frames.Fill()
	c.received.Add(uint64(n))
	return err
}

// release gives back all that the connection holds: its deliveries are
// requeued and its exclusive queues deleted. Confirms that are owed go first,
// so that the client need not publish those messages again.
func (c *conn) release() {
	for _, ch := range c.channels {
		c.abandonMessage(ch)
	}
	if c.client != nil {
		c.out.awaitConfirms()
		c.out.detach()
		c.client.Close()
	}
}

func (c *conn) sayGoodbye(reason error) {
	deadline := time.Now().Add(c.server.limits.goodbye)
	if f, ok := errors.AsType[*fault](reason); ok {
		c.out.send(0, &wire.ConnectionClose{ReplyCode: f.code, ReplyText: f.text(), Cause: f.cause})
	} else if errors.Is(reason, errClientClosed) {
		c.out.send(0, &wire.ConnectionCloseOk{})
	}
	_ = c.socket.SetDeadline(deadline)
}

// linger lets the client read the last words. Hanging up with input unread
// would reset the socket, and the client might never see them.
func (c *conn) linger(reason error) {
	_, told := errors.AsType[*fault](reason)
	_, hungUp := errors.AsType[hangUp](reason)
	switch {
	case errors.Is(reason, errClientClosed):
		// The client hangs up first: some report an error if the socket ends before they have acted on close-ok.
	case hungUp, told && !c.awaitCloseOk():
		if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	default:
		return
	}
	_, _ = io.Copy(io.Discard, c.socket)
}

// awaitCloseOk reports whether the client answered connection.close in time,
// and in frames that can be told apart.
func (c *conn) awaitCloseOk() bool {
	for {
		frame, err := c.frames.Read()
		if err != nil {
			return false
		}
		if frame.Type != wire.FrameMethod || frame.Channel != 0 {
			continue
		}
		switch id, _ := wire.SplitMethod(frame.Payload); id {
		case wire.IDConnectionClose:
			_, _ = c.socket.Write(new(wire.ConnectionCloseOk).Append(nil, 0))
			return true
		case wire.IDConnectionCloseOk:
			return true
		}
	}
}

func (c *conn) log(reason error) {
	level := zap.WarnLevel
	f, told := errors.AsType[*fault](reason)
	_, hungUp := errors.AsType[hangUp](reason)
	switch {
	case errors.Is(reason, errClientClosed), c.server.ctx.Err() != nil:
		level = zap.DebugLevel
	case c.client == nil && errors.Is(reason, io.EOF): // a health check
		level = zap.DebugLevel
	case told && f.code == wire.ConnectionForced, !told && !hungUp && c.client != nil:
		level = zap.InfoLevel
	}
	if entry := c.server.cfg.Logger.Check(level, "AMQP connection closed"); entry != nil {
		entry.Write(append(c.fields(), zap.String("reason", reason.Error()))...)
	}
}

func (c *conn) fields() []zap.Field {
	fields := []zap.Field{zap.String("connection", c.name)}
	if c.user != "" {
		fields = append(fields, zap.String("user", c.user))
	}
	if c.vhost != nil {
		fields = append(fields, zap.String("vhost", c.vhost.Name()))
	}
	return fields
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }
