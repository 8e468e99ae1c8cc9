package manage

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/harelane/harelane/broker/internal/vhost"
)

// clients returns the connections that the route names and the caller may see:
// without the monitoring tag, only the caller's own.
func (c *call) clients() []vhost.ClientInfo {
	name, owner, seesAll := c.param("connection"), c.param("user"), c.user.Is(monitor)
	return slices.DeleteFunc(c.node.Clients(), func(client vhost.ClientInfo) bool {
		switch {
		case name != "" && client.Name != name, owner != "" && client.User != owner:
			return true
		case c.vhost != nil && client.VHost != c.vhost.Name():
			return true
		default:
			return !seesAll && client.User != c.user.Name
		}
	})
}

func (c *call) client() (vhost.ClientInfo, error) {
	found := c.clients()
	if len(found) == 0 {
		return vhost.ClientInfo{}, errNotFound
	}
	return found[0], nil
}

func traffic(client vhost.ClientInfo) (bytes reading, blocked bool) {
	if client.Traffic != nil {
		bytes[in], bytes[out], blocked = client.Traffic()
	}
	return bytes, blocked
}

func (s *Server) connectionObject(client vhost.ClientInfo) object {
	host, port := hostPort(client.Local)
	peerHost, peerPort := hostPort(client.Remote)
	o := object{
		"name": client.Name, "vhost": client.VHost, "user": client.User, "node": s.nodeName,
		"type": "network", "state": "running", "protocol": client.Protocol, "auth_mechanism": client.Mechanism,
		"host": host, "port": port, "peer_host": peerHost, "peer_port": peerPort, "ssl": client.TLS,
		"timeout": client.Heartbeat, "frame_max": client.FrameMax, "channel_max": client.ChannelMax,
		"channels": len(client.Sessions), "connected_at": client.Connected.UnixMilli(),
		"client_properties": tableObject(client.Properties),
	}
	if name, ok := client.Properties["connection_name"].(string); ok {
		o["user_provided_name"] = name
	}
	bytes, blocked := traffic(client)
	if blocked {
		o["state"] = "blocked"
	}
	r := s.sampler.rates(connectionSubject(client.Name))
	o.count("recv_oct", bytes[in], counterRate(r[in]))
	o.count("send_oct", bytes[out], counterRate(r[out]))
	return o
}

func listConnections(c *call) (any, error) {
	var rows []object
	for _, client := range c.clients() {
		rows = append(rows, c.connectionObject(client))
	}
	return list(c, rows)
}

func getConnection(c *call) (any, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	return one(c, c.connectionObject(client))
}

func (c *call) disconnect(match func(vhost.Peer) bool) change {
	c.node.Disconnect(match, cmp.Or(c.r.Header.Get("X-Reason"), "Closed via management plugin"))
	return changed
}

func closeConnection(c *call) (any, error) {
	client, err := c.client()
	if err != nil {
		return nil, err
	}
	if client.User != c.user.Name {
		if err := needTag(c.user, admin); err != nil {
			return nil, err
		}
	}
	return c.disconnect(func(p vhost.Peer) bool { return p.Name == client.Name }), nil
}

func closeUserConnections(c *call) (any, error) {
	name := c.param("user")
	return c.disconnect(func(p vhost.Peer) bool { return p.User == name }), nil
}

func channelName(connection string, number uint16) string {
	return fmt.Sprintf("%s (%d)", connection, number)
}

func (s *Server) channelObject(client vhost.ClientInfo, channel vhost.SessionInfo) object {
	peerHost, peerPort := hostPort(client.Remote)
	now := flowReading(0, channel.Unacked, &channel.Counters)
	o := object{
		"name": channelName(client.Name, channel.Number), "number": channel.Number,
		"vhost": client.VHost, "user": client.User, "node": s.nodeName, "state": "running",
		"connection_details": object{"name": client.Name, "peer_host": peerHost, "peer_port": peerPort},
		"confirm":            channel.Confirm, "transactional": channel.Transactional,
		"prefetch_count": channel.Prefetch, "global_prefetch_count": channel.GlobalPrefetch,
		"consumer_count": channel.Consumers, "messages_unacknowledged": channel.Unacked,
		"message_stats": messageStats(now, s.sampler.rates(channelSubject(client.Name, channel.Number)), dropped),
	}
	if client.Unconfirmed != nil {
		o["messages_unconfirmed"] = client.Unconfirmed(channel.Number)
	}
	if _, blocked := traffic(client); blocked {
		o["state"] = "blocked"
	}
	return o
}

func listChannels(c *call) (any, error) {
	clients := c.clients()
	if c.param("connection") != "" && len(clients) == 0 {
		return nil, errNotFound
	}
	var rows []object
	for _, client := range clients {
		for _, channel := range client.Sessions {
			rows = append(rows, c.channelObject(client, channel))
		}
	}
	return list(c, rows)
}

func getChannel(c *call) (any, error) {
	name := c.param("channel")
	for _, client := range c.clients() {
		for _, channel := range client.Sessions {
			if channelName(client.Name, channel.Number) != name {
				continue
			}
			o := c.channelObject(client, channel)
			o["consumer_details"] = c.consumerObjects(func(consumer vhost.ConsumerInfo) bool {
				return consumer.Client == client.Name && consumer.Session == channel.Number
			})
			return one(c, o)
		}
	}
	return nil, errNotFound
}

func (s *Server) consumerObjects(wanted func(vhost.ConsumerInfo) bool) []object {
	clients := map[string]vhost.ClientInfo{}
	for _, client := range s.node.Clients() {
		clients[client.Name] = client
	}
	rows := []object{}
	for _, consumer := range s.node.Consumers() {
		if client, ok := clients[consumer.Client]; ok && wanted(consumer) {
			rows = append(rows, s.consumerObject(client, consumer))
		}
	}
	return rows
}

func (s *Server) consumerObject(client vhost.ClientInfo, consumer vhost.ConsumerInfo) object {
	peerHost, peerPort := hostPort(client.Remote)
	activity := "up"
	if !consumer.Active {
		activity = "waiting"
	}
	return object{
		"consumer_tag": consumer.Tag, "queue": object{"name": consumer.Queue, "vhost": consumer.VHost},
		"ack_required": !consumer.NoAck, "exclusive": consumer.Exclusive, "prefetch_count": consumer.Prefetch,
		"active": consumer.Active, "activity_status": activity,
		"arguments": tableObject(consumer.Args), "consumer_timeout": consumer.Timeout.Milliseconds(),
		"channel_details": object{
			"name": channelName(client.Name, consumer.Session), "number": consumer.Session, "connection_name": client.Name,
			"node": s.nodeName, "user": client.User, "peer_host": peerHost, "peer_port": peerPort,
		},
	}
}

func listConsumers(c *call) (any, error) {
	return list(c, c.consumerObjects(func(consumer vhost.ConsumerInfo) bool {
		return c.sees(consumer.VHost) && (c.vhost == nil || consumer.VHost == c.vhost.Name())
	}))
}
