package amqp

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/harelane/harelane/broker/internal/amqp/amqptest"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/wait"
)

func TestRefusedHandshakeNamesTheCause(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	bystander := b.connect()
	for text, test := range map[string]struct {
		login amqptest.Login
		code  wire.ReplyCode
	}{
		"wrong user name or password":      {amqptest.Login{Password: "s3cret-typo"}, wire.AccessRefused},
		"Login was refused":                {amqptest.Login{User: "s3cret-misplaced"}, wire.AccessRefused},
		"unknown authentication mechanism": {amqptest.Login{Mechanism: "EXTERNAL"}, wire.CommandInvalid},
		"no user name and password":        {amqptest.Login{Response: "s3cret-typo"}, wire.SyntaxError},
		"vhost elsewhere not found":        {amqptest.Login{VHost: "elsewhere"}, wire.NotAllowed},
		"frame_max = 4095 is lower":        {amqptest.Login{FrameMax: 4095}, wire.NotAllowed},
		"frame_max = 131073 is higher":     {amqptest.Login{FrameMax: frameMax + 1}, wire.NotAllowed},
		"channel_max = 2048 is higher":     {amqptest.Login{ChannelMax: channelMax + 1}, wire.NotAllowed},
	} {
		_, err := amqptest.Open(b.socket(), test.login)
		if closed, ok := errors.AsType[*amqptest.ClosedError](err); !ok || closed.ReplyCode != test.code || !strings.Contains(closed.ReplyText, text) {
			t.Errorf("got %v, want %v and %q", err, test.code, text)
		}
	}
	bystander.roundTrip()
	if logged := fmt.Sprint(b.logs.AllUntimed()); strings.Contains(logged, "s3cret") || !strings.Contains(logged, "Login was refused") {
		t.Errorf("the log should have the refusal and no password: %s", logged)
	}
}

func TestClientThatCannotTakeALoginFailureIsHungUpOn(t *testing.T) {
	t.Parallel()
	_, err := amqptest.Open(startBroker(t).socket(), amqptest.Login{Password: "wrong", Properties: wire.Table{}})
	if !errors.Is(err, io.EOF) {
		t.Fatalf("got %v", err)
	}
}

func TestAMQPlainLogsIn(t *testing.T) {
	t.Parallel()
	response := wire.Table{"LOGIN": "guest", "PASSWORD": "guest"}.Encode()
	startBroker(t).connectAs(amqptest.Login{Mechanism: "AMQPLAIN", Response: string(response)}).roundTrip()
}

func TestOtherProtocolsAreAnsweredWithOurHeader(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	for _, greeting := range []string{"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n", "AMQP\x00\x01\x00\x00"} {
		socket := b.socket()
		_, err := io.WriteString(socket, greeting)
		must(t, err)
		if answer, err := io.ReadAll(socket); string(answer) != wire.ProtocolHeader || err != nil {
			t.Errorf("%q was answered by %q, %v", greeting, answer, err)
		}
	}
}

func TestUnfinishedHandshakeTimesOut(t *testing.T) {
	t.Parallel()
	b := startBroker(t, func(l *limits) { l.handshake = 20 * time.Millisecond })
	socket := b.socket()
	_, err := io.WriteString(socket, "AMQP")
	must(t, err)
	if answer, err := io.ReadAll(socket); len(answer) > 0 {
		t.Fatalf("got %q, %v", answer, err)
	}
	if logged := fmt.Sprint(b.logs.AllUntimed()); !strings.Contains(logged, "handshake took longer") {
		t.Fatalf("logged %s", logged)
	}
}

func TestConnectionsPastTheLimitAreRefusedUntilOneEnds(t *testing.T) {
	t.Parallel()
	b := startBroker(t, func(l *limits) { l.connections = 1 })
	first := b.connect()
	if _, err := amqptest.Open(b.socket(), amqptest.Login{}); err == nil {
		t.Fatal("a second connection was served")
	}
	first.Socket.Close()
	wait.Until(t, "room for a connection", func() bool {
		_, err := amqptest.Open(b.socket(), amqptest.Login{})
		return err == nil
	})
}

func TestClientThatClosesHangsUpFirst(t *testing.T) {
	t.Parallel()
	c := startBroker(t).connect()
	c.call(0, &wire.ConnectionClose{})
	must(t, c.Socket.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	if _, err := c.Socket.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("after close-ok: %v", err)
	}
}

func TestTLSCarriesLargeMessages(t *testing.T) {
	t.Parallel()
	b, certificate := startBroker(t), loopback.NewCertificate(t)
	addr := b.listen(func(l net.Listener) net.Listener { return tls.NewListener(l, certificate.ServerConfig()) })
	socket, err := tls.Dial("tcp", addr, certificate.ClientConfig())
	must(t, err)
	defer socket.Close()
	c, body := b.open(socket, amqptest.Login{}), strings.Repeat("0123456789", 50_000)
	c.declare("q", nil)
	c.write(c.message("q", body))
	if _, r := c.get("q"); string(r.Body) != body {
		t.Fatalf("got %d bytes back", len(r.Body))
	}
	if clients := b.cfg.Node.Clients(); len(clients) != 1 || !clients[0].TLS {
		t.Fatalf("listed as %+v", clients)
	}
}

func TestSilentClientIsDroppedAndItsDeliveriesReturn(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b := newBroker(t, func(l *limits) { l.goodbye = time.Millisecond })
		other := b.connectByPipe(amqptest.Login{})
		other.declare("q", nil)
		other.write(other.message("q", "job"))
		other.depth("q")
		silent := b.connectByPipe(amqptest.Login{Heartbeat: 10})
		silent.get("q")
		began := time.Now()
		r, err := silent.Receive()
		if took := time.Since(began).Round(time.Second); !errors.Is(err, io.EOF) || silent.Heartbeats < 2 || took != 20*time.Second {
			t.Fatalf("got %+v, %v, after %d heartbeats and %v", r, err, silent.Heartbeats, took)
		}
		if got, _ := other.get("q"); !got.Redelivered {
			t.Fatal("not marked as redelivered")
		}
	})
}

func TestClientsAreToldOfAForcedClose(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	c := b.connect()
	b.cfg.Node.Disconnect(func(vhost.Peer) bool { return true }, "closed by an operator")
	c.expectConnectionClose(wire.ConnectionForced, "closed by an operator")

	c = b.connect()
	go b.Close()
	c.expectConnectionClose(wire.ConnectionForced, "shutdown")
}
