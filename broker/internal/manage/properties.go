package manage

import (
	"fmt"
	"math"
	"strconv"

	"github.com/harelane/harelane/broker/internal/wire"
)

type textProperty struct {
	flag  uint16
	value *[]byte
}

// textProperties returns p's text fields by their names in JSON.
func textProperties(p *wire.Properties) map[string]textProperty {
	return map[string]textProperty{
		"content_type":     {wire.FlagContentType, &p.ContentType},
		"content_encoding": {wire.FlagContentEncoding, &p.ContentEncoding},
		"correlation_id":   {wire.FlagCorrelationID, &p.CorrelationID},
		"reply_to":         {wire.FlagReplyTo, &p.ReplyTo},
		"expiration":       {wire.FlagExpiration, &p.Expiration},
		"message_id":       {wire.FlagMessageID, &p.MessageID},
		"type":             {wire.FlagType, &p.Type},
		"user_id":          {wire.FlagUserID, &p.UserID},
		"app_id":           {wire.FlagAppID, &p.AppID},
		"cluster_id":       {wire.FlagClusterID, &p.ClusterID},
	}
}

func propertiesObject(encoded []byte) object {
	var p wire.Properties
	_ = p.Parse(encoded) // checked when the message was published
	o := object{}
	for name, text := range textProperties(&p) {
		if p.Has(text.flag) {
			o[name] = toJSON(*text.value)
		}
	}
	if p.Has(wire.FlagHeaders) {
		o["headers"] = tableObject(p.Headers.Decode())
	}
	if p.Has(wire.FlagDeliveryMode) {
		o["delivery_mode"] = p.DeliveryMode
	}
	if p.Has(wire.FlagPriority) {
		o["priority"] = p.Priority
	}
	if p.Has(wire.FlagTimestamp) {
		o["timestamp"] = p.Timestamp
	}
	return o
}

// encodeProperties turns a publish request's properties into a content header's.
func encodeProperties(given table) ([]byte, error) {
	var p wire.Properties
	texts := textProperties(&p)
	for name, value := range given {
		if value == nil {
			continue
		}
		var err error
		switch text, isText := texts[name]; {
		case isText:
			p.Flags |= text.flag
			*text.value, err = shortText(name, value)
		case name == "headers":
			p.Flags |= wire.FlagHeaders
			p.Headers, err = headerTable(value)
		case name == "delivery_mode":
			p.Flags |= wire.FlagDeliveryMode
			p.DeliveryMode, err = unsigned[uint8](name, value, wire.Persistent)
		case name == "priority":
			p.Flags |= wire.FlagPriority
			p.Priority, err = unsigned[uint8](name, value, math.MaxUint8)
		case name == "timestamp":
			p.Flags |= wire.FlagTimestamp
			p.Timestamp, err = unsigned[uint64](name, value, math.MaxInt64)
		default:
			err = badRequest("%q is not an AMQP property; put it under headers", name)
		}
		if err != nil {
			return nil, err
		}
	}
	return p.Append(nil), nil
}

func shortText(name string, value any) ([]byte, error) {
	switch v := value.(type) {
	case int64: // such as an expiration
		return strconv.AppendInt(nil, v, 10), nil
	case string:
		return []byte(v), checkShort("property "+name, v)
	}
	return nil, badRequest("property %s must be a string", name)
}

func headerTable(value any) (wire.RawTable, error) {
	if list, ok := value.([]any); ok && len(list) == 0 {
		return nil, nil
	}
	headers, ok := value.(wire.Table)
	if !ok {
		return nil, badRequest("property headers must be a JSON object")
	}
	return headers.Encode(), nil
}

func unsigned[T uint8 | uint64](name string, value any, limit int64) (T, error) {
	n, err := strconv.ParseInt(fmt.Sprint(value), 10, 64)
	if err != nil || n < 0 || n > limit {
		return 0, badRequest("property %s must be a whole number from 0 to %d", name, limit)
	}
	return T(n), nil
}
