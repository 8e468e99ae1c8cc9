package wire

import (
	"encoding/binary"
	"fmt"
)

// The bits of Properties.Flags, in the order of the fields on the wire.
const (
	FlagContentType uint16 = 1 << (15 - iota)
	FlagContentEncoding
	FlagHeaders
	FlagDeliveryMode
	FlagPriority
	FlagCorrelationID
	FlagReplyTo
	FlagExpiration
	FlagMessageID
	FlagTimestamp
	FlagType
	FlagUserID
	FlagAppID
	FlagClusterID
)

// Persistent is the delivery mode of a message that survives a restart.
const Persistent = 2

// Properties are the basic class's content properties. Text fields hold at
// most MaxShortText bytes.
type Properties struct {
	Flags uint16 // which of the fields are present

	ContentType     []byte
	ContentEncoding []byte
	Headers         RawTable
	DeliveryMode    uint8
	Priority        uint8
	CorrelationID   []byte
	ReplyTo         []byte
	Expiration      []byte
	MessageID       []byte
	Timestamp       uint64
	Type            []byte
	UserID          []byte
	AppID           []byte
	ClusterID       []byte
}

// Has reports whether the field that flag names is present.
func (p *Properties) Has(flag uint16) bool { return p.Flags&flag != 0 }

// Parse reads the flags and the property list, and validates the headers. It
// allocates nothing: the fields are views into b.
func (p *Properties) Parse(b []byte) error {
	d := decoder{rest: b}
	*p = Properties{Flags: d.uint16()}
	if p.Has(FlagContentType) {
		p.ContentType = d.short()
	}
	if p.Has(FlagContentEncoding) {
		p.ContentEncoding = d.short()
	}
	if p.Has(FlagHeaders) {
		p.Headers = d.table()
	}
	if p.Has(FlagDeliveryMode) {
		p.DeliveryMode = d.uint8()
	}
	if p.Has(FlagPriority) {
		p.Priority = d.uint8()
	}
	if p.Has(FlagCorrelationID) {
		p.CorrelationID = d.short()
	}
	if p.Has(FlagReplyTo) {
		p.ReplyTo = d.short()
	}
	if p.Has(FlagExpiration) {
		p.Expiration = d.short()
	}
	if p.Has(FlagMessageID) {
		p.MessageID = d.short()
	}
	if p.Has(FlagTimestamp) {
		p.Timestamp = d.uint64()
	}
	if p.Has(FlagType) {
		p.Type = d.short()
	}
	if p.Has(FlagUserID) {
		p.UserID = d.short()
	}
	if p.Has(FlagAppID) {
		p.AppID = d.short()
	}
	if p.Has(FlagClusterID) {
		p.ClusterID = d.short()
	}
	if err := d.finish(); err != nil {
		return fmt.Errorf("malformed property list: %w", err)
	}
	return nil
}

// Append writes the flags, and the fields that they name.
func (p *Properties) Append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, p.Flags)
	if p.Has(FlagContentType) {
		dst = appendShort(dst, p.ContentType)
	}
	if p.Has(FlagContentEncoding) {
		dst = appendShort(dst, p.ContentEncoding)
	}
	if p.Has(FlagHeaders) {
		dst = appendLong(dst, p.Headers)
	}
	if p.Has(FlagDeliveryMode) {
		dst = append(dst, p.DeliveryMode)
	}
	if p.Has(FlagPriority) {
		dst = append(dst, p.Priority)
	}
	if p.Has(FlagCorrelationID) {
		dst = appendShort(dst, p.CorrelationID)
	}
	if p.Has(FlagReplyTo) {
		dst = appendShort(dst, p.ReplyTo)
	}
	if p.Has(FlagExpiration) {
		dst = appendShort(dst, p.Expiration)
	}
	if p.Has(FlagMessageID) {
		dst = appendShort(dst, p.MessageID)
	}
	if p.Has(FlagTimestamp) {
		dst = binary.BigEndian.AppendUint64(dst, p.Timestamp)
	}
	if p.Has(FlagType) {
		dst = appendShort(dst, p.Type)
	}
	if p.Has(FlagUserID) {
		dst = appendShort(dst, p.UserID)
	}
	if p.Has(FlagAppID) {
		dst = appendShort(dst, p.AppID)
	}
	if p.Has(FlagClusterID) {
		dst = appendShort(dst, p.ClusterID)
	}
	return dst
}
