// Package clients tests other people's AMQP clients, unchanged, against the
// broker and the pair. The programs in testdata take the broker's URL from
// AMQP_URL, and exit non-zero if it does not behave as they expect.
//
// Those in Go always run. Python's and Node's need the build tag peers, and the
// rest the tag full.
package clients
