package manage

import (
	"net"
	"net/netip"
	"os"
	"runtime"
	"runtime/metrics"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/harelane/harelane/broker/internal/vhost"
)

var exchangeKinds = []string{"direct", "fanout", "headers", "topic"}

// featureFlags are those of RabbitMQ's flags whose feature this broker has.
var featureFlags = []string{"detailed_queues_endpoint", "implicit_default_bindings", "quorum_queue", "virtual_host_metadata"}

// getOverview shows a user without the monitoring tag only their own vhosts.
func getOverview(c *call) (any, error) {
	status := c.node.Status()
	o := object{
		"product_name": product, "product_version": c.version,
		"rabbitmq_version": rabbitVersion, "management_version": rabbitVersion,
		// Strict clients insist on these two.
		"erlang_version": runtime.Version(), "erlang_full_version": runtime.Version(),
		"node": c.nodeName, "cluster_name": c.clusterName(), "cluster_tags": object{}, "node_tags": object{},
		"rates_mode": "basic", "disable_stats": false, "statistics_db_event_queue": 0, "default_queue_type": "classic",
		"exchange_types": exchangeTypes(), "listeners": c.listenerObjects(), "contexts": []object{},
		"alarms": alarms(status),
	}

	churn, churnNow, churnRates := object{}, churnReading(status.Churn), c.sampler.rates(subject{kind: ofChurn})
	for i, name := range churnNames {
		churn.count(name, churnNow[i], churnRates[i])
	}
	o["churn_rates"] = churn

	now, subjects := flowReading(status.Ready, status.Unacked, &status.Counters), []subject{{kind: ofNode}}
	if !c.user.Is(monitor) {
		own := sumQueues(c.vhosts()...)
		now, subjects = own.reading, own.queues
		status = c.ownObjects(own)
	}
	r := c.sampler.rates(subjects...)
	o["queue_totals"] = depthStats(now, r)
	o["message_stats"] = messageStats(now, r, dropped)
	o["object_totals"] = object{
		"connections": status.Clients, "channels": status.Sessions, "consumers": status.Consumers,
		"queues": status.Queues, "exchanges": status.Exchanges,
	}
	return one(c, o)
}

func (c *call) ownObjects(own totals) vhost.Status {
	counts := vhost.Status{Queues: len(own.queues), Consumers: own.consumers}
	for _, v := range c.vhosts() {
		counts.Exchanges += len(v.Exchanges())
	}
	for _, client := range c.clients() {
		counts.Clients++
		counts.Sessions += len(client.Sessions)
	}
	return counts
}

func exchangeTypes() []object {
	types := make([]object, len(exchangeKinds))
	for i, kind := range exchangeKinds {
		types[i] = object{"name": kind, "description": "AMQP " + kind + " exchange", "enabled": true}
	}
	return types
}

func (s *Server) listenerObjects() []object {
	listeners := make([]object, len(s.listeners))
	for i, l := range s.listeners {
		host, port := hostPort(l.Addr)
		secure := strings.HasPrefix(l.Protocol, "https") || strings.HasSuffix(l.Protocol, "/ssl")
		listeners[i] = object{"node": s.nodeName, "protocol": l.Protocol, "ip_address": host, "port": port, "tls": secure}
	}
	return listeners
}

func hostPort(addr net.Addr) (host string, port int) {
	if addr == nil {
		return "", 0
	}
	parsed, _ := netip.ParseAddrPort(addr.String())
	return parsed.Addr().Unmap().String(), int(parsed.Port())
}

func alarms(status vhost.Status) []string {
	raised := []string{}
	if status.DiskAlarm {
		raised = append(raised, "disk")
	}
	if status.MemoryAlarm {
		raised = append(raised, "memory")
	}
	return raised
}

func listNodes(c *call) (any, error) {
	return list(c, []object{c.nodeObject()})
}

func getNode(c *call) (any, error) {
	if c.param("node") != c.nodeName {
		return nil, errNotFound
	}
	return one(c, c.nodeObject())
}

func (s *Server) nodeObject() object {
	status := s.node.Status()
	open, limit := fileDescriptors()
	return object{
		"name": s.nodeName, "type": "disc", "running": true, "being_drained": false, "partitions": []string{},
		"uptime": time.Since(status.Started).Milliseconds(), "os_pid": strconv.Itoa(os.Getpid()),
		"processors": runtime.GOMAXPROCS(0), "run_queue": runnableGoroutines(), "proc_used": runtime.NumGoroutine(),
		"proc_total": 0, // Strict clients insist on it, and goroutines have no limit.
		"mem_used":   status.MemoryUsed, "mem_limit": status.MemoryLimit, "mem_alarm": status.MemoryAlarm,
		"disk_free": status.DiskFree, "disk_free_limit": status.DiskLimit, "disk_free_alarm": status.DiskAlarm,
		"fd_used": open, "fd_total": limit,
		"rates_mode": "basic", "enabled_plugins": []string{}, "applications": []object{}, "exchange_types": exchangeTypes(),
	}
}

func runnableGoroutines() uint64 {
	sample := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

func fileDescriptors() (open int, limit uint64) {
	entries, _ := os.ReadDir("/dev/fd")
	var rlimit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &rlimit)
	return len(entries), rlimit.Cur
}

func listFeatureFlags(c *call) (any, error) {
	flags := make([]object, len(featureFlags))
	for i, name := range featureFlags {
		flags[i] = object{"name": name, "desc": "", "doc_url": "", "state": "enabled", "stability": "required", "provided_by": "harelane"}
	}
	return list(c, flags)
}

func listNothing(*call) (any, error) {
	return []object{}, nil
}
