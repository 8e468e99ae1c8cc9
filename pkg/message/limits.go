package message

// Limits of the envelope.
const (
	// MaxNameBytes is AMQP's limit for a queue, exchange, routing key or header
	// name, and for each property that is a string.
	MaxNameBytes = 255
	// MaxHeaderBytes bounds the names and values of the headers that an HTTP
	// caller sends along. All headers must fit one AMQP frame, together with
	// those that Harelane and the broker add later.
	MaxHeaderBytes = 32 << 10
	// MaxHeaders bounds the number of those headers.
	MaxHeaders = 128
	// MaxErrorBytes is the length to which an error is cut to become a header.
	MaxErrorBytes = 2 << 10
)
