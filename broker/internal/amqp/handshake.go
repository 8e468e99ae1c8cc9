package amqp

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"runtime"
	"strings"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// What the server proposes in connection.tune.
const (
	frameMax         = 128 << 10
	channelMax       = 2047
	heartbeatSeconds = 60
)

// handshakeFrameMax bounds frames until frame_max is agreed.
const handshakeFrameMax = 8192

func serverProperties(version string) wire.RawTable {
	return wire.Table{
		"product":      "Harelane",
		"version":      version,
		"cluster_name": "harelane",
		"platform":     runtime.Version(),
		"information":  "An AMQP 0-9-1 broker that stands in for one RabbitMQ node.",
		"capabilities": wire.Table{
			"publisher_confirms":           true,
			"exchange_exchange_bindings":   true,
			"basic.nack":                   true,
			"consumer_cancel_notify":       true,
			"connection.blocked":           true,
			"consumer_priorities":          true,
			"authentication_failure_close": true,
			"per_consumer_qos":             true,
			"direct_reply_to":              true,
		},
	}.Encode()
}

// abilities are what a client says of itself that changes how it is served.
type abilities struct {
	cancelNotify bool
	blocked      bool
	loginFailure bool
	// liveQos is for Celery's client. Unless the broker is called RabbitMQ, it
	// raises a running consumer's prefetch with a per-consumer basic.qos, and
	// stalls if that applies to later consumers only.
	liveQos bool
}

func abilitiesOf(properties wire.Table) abilities {
	capabilities, _ := properties["capabilities"].(wire.Table)
	has := func(name string) bool { return wire.Equal(capabilities[name], true) }
	return abilities{
		cancelNotify: has("consumer_cancel_notify"),
		blocked:      has("connection.blocked"),
		loginFailure: has("authentication_failure_close"),
		liveQos:      wire.Equal(properties["product"], "py-amqp"),
	}
}

// handshake takes the connection from its first byte to connection.open-ok.
func (c *conn) handshake() error {
	_, secure := c.socket.(*tls.Conn)
	peer := vhost.Peer{
		Name:     c.name,
		Protocol: "AMQP 0-9-1",
		Local:    c.socket.LocalAddr(),
		Remote:   c.socket.RemoteAddr(),
		TLS:      secure,
		Wake:     c.out.wake,
		Kill:     func(reason string) { c.kill(faultf(wire.ConnectionForced, "%s", reason)) },
		Traffic:  func() (in, out uint64, blocked bool) { return c.received.Load(), c.out.sent.Load(), c.blocked.Load() },

		Unconfirmed: c.out.unconfirmed,
	}
	for _, step := range []func(*vhost.Peer) error{c.greet, c.login, c.tune, c.open} {
		if err := step(&peer); err != nil {
			return err
		}
	}
	return nil
}

func (c *conn) greet(*vhost.Peer) error {
	header := make([]byte, len(wire.ProtocolHeader))
	if _, err := io.ReadFull(c.socket, header); err != nil {
		return err
	}
	if string(header) != wire.ProtocolHeader {
		_, _ = io.WriteString(c.socket, wire.ProtocolHeader)
		return hangUp{fmt.Errorf("the client began with %q, which is not AMQP 0-9-1: check its port, protocol and TLS settings", header)}
	}
	c.out.send(0, &wire.ConnectionStart{
		VersionMinor:     9,
		ServerProperties: c.server.properties,
		Mechanisms:       "PLAIN AMQPLAIN",
		Locales:          "en_US",
	})
	return nil
}

func (c *conn) login(peer *vhost.Peer) error {
	var start wire.ConnectionStartOk
	if err := c.expect(&start); err != nil {
		return err
	}
	peer.Properties, peer.Mechanism = start.ClientProperties.Decode(), start.Mechanism
	c.abilities = abilitiesOf(peer.Properties)
	name, password, err := credentials(start.Mechanism, start.Response)
	if err != nil {
		return blame(start.ID(), err)
	}
	from, _ := netip.ParseAddrPort(c.socket.RemoteAddr().String())
	user, err := c.server.cfg.Access.Login(name, password, access.Origin{Protocol: "amqp", Addr: from.Addr().Unmap()})
	if err != nil {
		// Only a known name is logged: any other may be a misplaced password.
		if _, known := c.server.cfg.Access.User(name); known {
			c.user = name
		}
		refusal := faultf(wire.AccessRefused, "Login was refused using authentication mechanism %s. Reason: %v", start.Mechanism, err)
		if !c.abilities.loginFailure {
			return hangUp{refusal}
		}
		return refusal
	}
	peer.User, peer.Impersonator = user.Name, user.Is(access.Impersonator)
	return nil
}

func credentials(mechanism, response string) (name, password string, err error) {
	switch mechanism {
	case "PLAIN":
		if parts := strings.SplitN(response, "\x00", 3); len(parts) == 3 {
			return parts[1], parts[2], nil
		}
	case "AMQPLAIN":
		if table := wire.RawTable(response); table.Validate() == nil {
			login, hasLogin := table.Find("LOGIN").Text()
			secret, hasSecret := table.Find("PASSWORD").Text()
			if hasLogin && hasSecret {
				return string(login), string(secret), nil
			}
		}
	default:
		return "", "", faultf(wire.CommandInvalid, "unknown authentication mechanism '%s': use PLAIN or AMQPLAIN", mechanism)
	}
	return "", "", faultf(wire.SyntaxError, "the response holds no user name and password in the form of %s", mechanism)
}

func (c *conn) tune(peer *vhost.Peer) error {
	c.out.send(0, &wire.ConnectionTune{ChannelMax: channelMax, FrameMax: frameMax, Heartbeat: heartbeatSeconds})
	var tuned wire.ConnectionTuneOk
	if err := c.expect(&tuned); err != nil {
		return err
	}
	var errFrames, errChannels error
	peer.FrameMax, errFrames = negotiate("frame_max", int(tuned.FrameMax), wire.MinFrameMax, frameMax)
	peer.ChannelMax, errChannels = negotiate("channel_max", int(tuned.ChannelMax), 1, channelMax)
	peer.Heartbeat = int(tuned.Heartbeat)
	if err := errors.Join(errFrames, errChannels); err != nil {
		return blame(tuned.ID(), err)
	}
	// Some clients leave the frame's own eight bytes out of frame_max.
	c.frames.MaxPayload = peer.FrameMax
	c.channelMax, c.heartbeat = peer.ChannelMax, seconds(peer.Heartbeat)
	return nil
}

// negotiate checks the client's choice, where 0 leaves it to the server.
func negotiate(name string, chosen, least, most int) (int, error) {
	switch {
	case chosen == 0:
		return most, nil
	case chosen < least:
		return 0, faultf(wire.NotAllowed, "negotiated %s = %d is lower than the minimum allowed value (%d)", name, chosen, least)
	case chosen > most:
		return 0, faultf(wire.NotAllowed, "negotiated %s = %d is higher than the maximum allowed value (%d)", name, chosen, most)
	}
	return chosen, nil
}

func (c *conn) open(peer *vhost.Peer) (err error) {
	var open wire.ConnectionOpen
	if err := c.expect(&open); err != nil {
		return err
	}
	var found bool
	if c.vhost, found = c.node.VHost(open.VirtualHost); !found {
		return blame(open.ID(), faultf(wire.NotAllowed, "vhost %s not found", open.VirtualHost))
	}
	if c.client, err = c.vhost.Connect(*peer); err != nil {
		return blame(open.ID(), faultf(wire.NotAllowed, "%v", err))
	}
	// Asked after connecting, so that a user who is being removed is either
	// refused here or found among the connections to end.
	if c.grant, err = c.server.cfg.Access.Grant(peer.User, open.VirtualHost); err != nil {
		return blame(open.ID(), faultf(wire.NotAllowed, "%v", err))
	}
	c.user = peer.User
	c.out.attach(c.client, peer.FrameMax, c.heartbeat, c.abilities.cancelNotify)
	c.out.send(0, &wire.ConnectionOpenOk{})
	return nil
}

// expect reads the handshake's next method into want.
func (c *conn) expect(want wire.Method) error {
	for {
		frame, ok, err := c.frames.Next()
		if err != nil {
			return malformed(err)
		}
		if !ok {
			if err := c.fill(); err != nil {
				return err
			}
			continue
		}
		id, args := wire.SplitMethod(frame.Payload)
		switch {
		case frame.Type == wire.FrameHeartbeat:
			continue
		case frame.Type != wire.FrameMethod || frame.Channel != 0:
			return faultf(wire.UnexpectedFrame, "expected '%v' on channel 0", want.ID())
		case id == wire.IDConnectionClose:
			return errClientClosed
		case id != want.ID():
			return blame(id, faultf(wire.CommandInvalid, "expected '%v', not '%v'", want.ID(), id))
		}
		if err := want.Parse(args); err != nil {
			return blame(id, malformed(err))
		}
		return nil
	}
}
