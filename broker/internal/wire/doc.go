// Package wire is the AMQP 0-9-1 codec, in RabbitMQ's dialect: field tables,
// content properties, methods and frames, in both directions.
//
// Decoding never copies what a message is made of: names, properties and
// tables are views into the bytes that they were parsed from.
package wire
