// Package service is what every Harelane service needs in order to run:
// settings from the environment, a logger, signals, listeners, and an HTTP
// server with health checks and a graceful stop.
package service
