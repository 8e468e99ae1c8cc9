// Package grafana tests the Grafana dashboard and the Prometheus alert rules
// beside it against the metrics that the services export.
package grafana
