package manage

import (
	"cmp"
	"encoding/base64"
	"math"
	"net/http"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
)

const (
	// maxPublishBody leaves room for the largest message in base64.
	maxPublishBody = 2 * vhost.MaxMessageSize
	// A get stops early at either limit, and leaves the rest in the queue.
	maxGetBytes = 32 << 20
	maxGetCount = 10_000

	maxPeekOffset = 10_000

	// maxReaders is how many gets and peeks hold their messages in memory at once.
	maxReaders = 4
)

var ackModes = map[string]vhost.Action{
	"ack_requeue_true": vhost.Requeue, "reject_requeue_true": vhost.Requeue,
	"ack_requeue_false": vhost.Ack, "reject_requeue_false": vhost.Reject,
}

// connect opens an unlisted connection for one request, so that messages take
// the same path as over AMQP.
func (c *call) connect() (*vhost.Client, error) {
	return c.vhost.Connect(vhost.Peer{
		Name: "management " + c.r.RemoteAddr, User: c.user.Name, Hidden: true,
		Impersonator: c.user.Is(access.Impersonator), Kill: func(string) {}, // it ends with the request
	})
}

type publishRequest struct {
	RoutingKey string  `json:"routing_key"`
	Payload    *string `json:"payload"`
	Encoding   string  `json:"payload_encoding"`
	Properties table   `json:"properties"`
}

func (p publishRequest) body() ([]byte, error) {
	if p.Payload == nil {
		return nil, badRequest("payload is missing")
	}
	var body []byte
	switch p.Encoding {
	case "", "string":
		body = []byte(*p.Payload)
	case "base64":
		var err error
		if body, err = base64.StdEncoding.DecodeString(*p.Payload); err != nil {
			return nil, badRequest("payload: %v", err)
		}
	default:
		return nil, badRequest("payload_encoding is %q; expected string or base64", p.Encoding)
	}
	if len(body) > vhost.MaxMessageSize {
		return nil, badRequest("message size %d is larger than configured max size %d", len(body), vhost.MaxMessageSize)
	}
	return body, nil
}

func publishMessage(c *call) (any, error) {
	exchange := c.exchangeParam("exchange")
	if err := c.permitExchange(access.Write, exchange); err != nil {
		return nil, err
	}
	done, err := c.takeTurn()
	if err != nil {
		return nil, err
	}
	defer done()
	var request publishRequest
	if err := c.decodeUpTo(maxPublishBody, &request); err != nil {
		return nil, err
	}
	key := request.RoutingKey
	body, bodyErr := request.body()
	properties, propertiesErr := encodeProperties(request.Properties)
	message := vhost.Publishing{Exchange: []byte(exchange), RoutingKey: []byte(key), Properties: properties, Body: body, Mandatory: true}
	permitErr := c.permitRouting(access.Write, exchange, message.Keys()...)
	if err := cmp.Or(permitErr, checkShort("routing_key", key), bodyErr, propertiesErr); err != nil {
		return nil, err
	}

	outcome, err := c.publish(message)
	if err != nil {
		return nil, err
	}
	if outcome == vhost.Refused {
		return nil, &failure{http.StatusBadRequest, "rejected", "a queue refused the message, because it is full"}
	}
	return object{"routed": outcome == vhost.Accepted}, nil
}

// publish returns once the message is on disk.
func (c *call) publish(p vhost.Publishing) (vhost.Outcome, error) {
	if err := c.passGate(); err != nil {
		return 0, err
	}
	client, err := c.connect()
	if err != nil {
		return 0, err
	}
	defer client.Close()
	session := client.Open(1)
	if err := session.Confirm(); err != nil {
		return 0, err
	}
	batch := []vhost.Publishing{p}
	_, position, err := session.Publish(batch)
	if err != nil {
		return 0, err
	}
	return batch[0].Outcome, c.node.WaitDurable(position)
}

// passGate waits out brief back-pressure, but not an alarm.
func (c *call) passGate() error {
	for {
		wait, alarm := c.node.Gate()
		if wait == nil {
			return nil
		}
		if alarm != "" {
			return &failure{http.StatusServiceUnavailable, "blocked", "the broker is " + alarm + ", and stored nothing"}
		}
		select {
		case <-wait:
		case <-c.r.Context().Done():
			return c.r.Context().Err()
		}
	}
}

// getMessages is basic.get: even when requeued, a message counts as delivered.
func getMessages(c *call) (any, error) {
	q, err := c.permittedQueue(access.Read)
	if err != nil {
		return nil, err
	}
	request := struct {
		Count, Truncate   integer
		AckMode, Encoding string
	}{Count: 1, Truncate: math.MaxInt32}
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	action, ok := ackModes[request.AckMode]
	if !ok {
		return nil, badRequest("ackmode is %q; expected ack_requeue_true, ack_requeue_false, "+
			"reject_requeue_true or reject_requeue_false", request.AckMode)
	}
	if request.Truncate < 0 {
		return nil, badRequest("truncate cannot be negative")
	}

	done, err := c.await(c.readers)
	if err != nil {
		return nil, err
	}
	defer done()
	client, err := c.connect()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	session := client.Open(1)
	events, err := take(client, session, q.Name, min(int(request.Count), maxGetCount))
	if err != nil {
		return nil, err
	}
	messages := make([]object, len(events))
	for i, e := range events {
		messages[i] = messageObject(e.Message, int(request.Truncate), request.Encoding == "base64")
		messages[i]["redelivered"], messages[i]["message_count"] = e.Redelivered, e.Remaining
	}
	// Messages that could not be sent are not settled, so closing requeues them.
	if writeJSON(c.w, http.StatusOK, messages) == nil && c.r.Context().Err() == nil && len(events) > 0 {
		_, _ = session.Settle([]vhost.Settlement{{Tag: events[len(events)-1].Tag, Multiple: true, Action: action}})
	}
	return nil, nil
}

func take(client *vhost.Client, session *vhost.Session, queue string, count int) ([]vhost.Event, error) {
	var taken []vhost.Event
	for size := 0; len(taken) < count && size < maxGetBytes; {
		if found, err := session.Get(queue, false); !found {
			return taken, err
		}
		for _, e := range client.Drain(nil) {
			if e.Kind == vhost.Got {
				taken = append(taken, e)
				size += len(e.Message.Properties()) + len(e.Message.Body())
			}
		}
	}
	return taken, nil
}

func messageObject(m vhost.Message, truncate int, forceBase64 bool) object {
	body := m.Body()
	o := object{
		"exchange": string(m.Exchange()), "routing_key": string(m.RoutingKey()),
		"properties": propertiesObject(m.Properties()), "payload_bytes": len(body),
	}
	end := min(len(body), truncate)
	if forceBase64 || !utf8.Valid(body) {
		o["payload"], o["payload_encoding"] = base64.StdEncoding.EncodeToString(body[:end]), "base64"
		return o
	}
	for end < len(body) && !utf8.RuneStart(body[end]) {
		end--
	}
	o["payload"], o["payload_encoding"] = string(body[:end]), "string"
	return o
}

// peekMessages shows ready messages and changes nothing.
func peekMessages(c *call) (any, error) {
	q, err := c.permittedQueue(access.Read)
	offset, offsetErr := c.number("offset", 0, 0, maxPeekOffset)
	count, countErr := c.number("count", 20, 1, maxPageSize)
	truncate, truncateErr := c.number("truncate", 50_000, 0, math.MaxInt32)
	if err := cmp.Or(err, offsetErr, countErr, truncateErr); err != nil {
		return nil, err
	}
	done, err := c.await(c.readers)
	if err != nil {
		return nil, err
	}
	defer done()
	peeked, err := c.vhost.Peek(q.Name, offset, count)
	if err != nil {
		return nil, err
	}
	items := []object{}
	for _, p := range peeked {
		o := messageObject(p.Message, truncate, false)
		o["id"], o["enqueued_at"] = strconv.FormatUint(p.ID, 10), p.Message.Time()
		o["redelivered"], o["delivery_count"] = p.Redelivered, p.Returns
		items = append(items, o)
	}
	_ = writeJSON(c.w, http.StatusOK, object{"total": max(q.Ready, len(peeked)), "items": items}) // within the turn
	return nil, nil
}

type moveRequest struct {
	Destination   string    `json:"destination"`
	Count         *integer  `json:"count"`
	IDs           *[]string `json:"ids"`
	RemoveHeaders []string  `json:"remove_headers"`
}

// options refuses an empty choice, which Move would take to mean everything.
func (m moveRequest) options() (vhost.MoveOptions, error) {
	options := vhost.MoveOptions{RemoveHeaders: m.RemoveHeaders}
	if m.Count != nil {
		if options.Limit = int(*m.Count); options.Limit < 1 {
			return options, badRequest("count must be at least 1; leave it out to move every message")
		}
	}
	if m.IDs == nil {
		return options, nil
	}
	if len(*m.IDs) == 0 {
		return options, badRequest("ids is empty; leave it out to move every message")
	}
	for _, text := range *m.IDs {
		id, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return options, badRequest("%q is not the id of a message in a queue", text)
		}
		options.IDs = append(options.IDs, id)
	}
	return options, nil
}

func moveMessages(c *call) (any, error) {
	q, err := c.permittedQueue(access.Read)
	if err := cmp.Or(err, c.permitExchange(access.Write, "")); err != nil {
		return nil, err
	}
	var request moveRequest
	if err := c.decode(&request); err != nil {
		return nil, err
	}
	if request.Destination == "" || request.Destination == q.Name {
		return nil, badRequest("destination must name another queue")
	}
	options, err := request.options()
	if err := cmp.Or(err, checkName("destination", request.Destination), c.passGate()); err != nil {
		return nil, err
	}

	// A long backlog may outlast the server's limit, and its count must still arrive.
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Time{})
	moved, moveErr := c.vhost.Move(c.r.Context(), q.Name, request.Destination, options)
	if err := c.node.Sync(); err != nil {
		return nil, err
	}
	c.audit()
	if moveErr == nil {
		return object{"moved": moved}, nil
	}
	f := asFailure(moveErr)
	if f.status == http.StatusBadRequest {
		f.status, f.Code = http.StatusConflict, "conflict"
	}
	return reply{f.status, object{"error": f.Code, "reason": f.Reason, "moved": moved}}, nil
}
