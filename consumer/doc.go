// Package consumer takes jobs from queues and runs a handler for each.
//
// A message leaves its queue only after its handler succeeded, or after the
// broker confirmed its copy for a later attempt or for the dead-letter queue.
// A job may therefore run more than once, always under the same id.
//
// [Run] runs a [Handler] written in Go. [RunBuiltin] runs the webhook, command
// or log handler, as `harelane consumer` does.
package consumer
