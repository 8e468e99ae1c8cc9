package amqp

import (
	"errors"
	"fmt"
	"strings"

	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// A fault is an error that the client is told of. Its code decides whether it
// closes the channel or the connection.
type fault struct {
	code   wire.ReplyCode
	detail string
	cause  wire.MethodID // 0 if no method is to blame
}

func faultf(code wire.ReplyCode, format string, args ...any) *fault {
	return &fault{code: code, detail: fmt.Sprintf(format, args...)}
}

func (f *fault) Error() string { return f.code.String() + " - " + f.detail }

// text is the error as a close method can carry it.
func (f *fault) text() string {
	text := strings.ToValidUTF8(f.Error(), "?")
	if len(text) <= wire.MaxShortText {
		return text
	}
	return strings.ToValidUTF8(text[:wire.MaxShortText-len("...")], "") + "..."
}

var replyCodes = map[vhost.Kind]wire.ReplyCode{
	vhost.NotFound:           wire.NotFound,
	vhost.AccessRefused:      wire.AccessRefused,
	vhost.ResourceLocked:     wire.ResourceLocked,
	vhost.PreconditionFailed: wire.PreconditionFailed,
	vhost.NotAllowed:         wire.NotAllowed,
	vhost.Malformed:          wire.FrameError,
	vhost.Internal:           wire.InternalError,
}

// blame turns any error into a fault, caused by the given method unless it
// already names one.
func blame(cause wire.MethodID, err error) *fault {
	f := fault{code: wire.InternalError, detail: err.Error()}
	if known, ok := errors.AsType[*fault](err); ok {
		f = *known
	} else if refusal, ok := errors.AsType[*vhost.Error](err); ok {
		f = fault{code: replyCodes[refusal.Kind], detail: refusal.Text}
	}
	if f.cause == 0 && f.code != wire.ConnectionForced {
		f.cause = cause
	}
	return &f
}

// malformed is the fault for an error of the codec.
func malformed(err error) *fault {
	if errors.Is(err, wire.ErrUnknownMethod) {
		return faultf(wire.CommandInvalid, "%v", err)
	}
	return faultf(wire.FrameError, "%v", err)
}

// refused is the fault for a permission check, if it failed.
func refused(err error) error {
	if err == nil {
		return nil
	}
	return faultf(wire.AccessRefused, "%v", err)
}
