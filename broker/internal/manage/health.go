package manage

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/harelane/harelane/pkg/service"
)

// protocolAliases maps other spellings to a Listener's.
var protocolAliases = map[string]string{
	"amqp091": "amqp", "amqp0-9-1": "amqp", "amqps": "amqp/ssl", "prometheus": "http/prometheus",
}

func unhealthy(reason string, facts object) reply {
	facts["status"], facts["reason"] = "failed", reason
	return reply{http.StatusServiceUnavailable, facts}
}

// checkServing passes whenever it is reached: the broker listens only once every
// vhost is recovered, and stops on a fatal failure.
func checkServing(*call) (any, error) {
	return object{"status": "ok"}, nil
}

func checkQuorum(*call) (any, error) {
	return object{"status": "ok", "reason": "single node cluster"}, nil
}

func checkAlarms(c *call) (any, error) {
	var raised []object
	for _, resource := range alarms(c.node.Status()) {
		raised = append(raised, object{"node": c.nodeName, "resource": resource})
	}
	if raised != nil {
		return unhealthy("There are alarms in effect in the cluster", object{"alarms": raised}), nil
	}
	return object{"status": "ok"}, nil
}

func checkPort(c *call) (any, error) {
	wanted, err := strconv.Atoi(c.param("port"))
	if err != nil {
		return nil, badRequest("port %q is not a number", c.param("port"))
	}
	ports := make([]int, len(c.listeners))
	for i, l := range c.listeners {
		_, ports[i] = hostPort(l.Addr)
	}
	if !slices.Contains(ports, wanted) {
		return unhealthy("No active listener", object{"missing": wanted, "ports": ports}), nil
	}
	return object{"status": "ok", "port": wanted}, nil
}

func checkProtocols(c *call) (any, error) {
	protocols := make([]string, len(c.listeners))
	for i, l := range c.listeners {
		protocols[i] = l.Protocol
	}
	missing := slices.DeleteFunc(service.SplitList(strings.ToLower(c.param("protocols"))), func(name string) bool {
		return slices.Contains(protocols, name) || slices.Contains(protocols, protocolAliases[name])
	})
	if len(missing) > 0 {
		return unhealthy("No active listener", object{"missing": missing, "protocols": protocols}), nil
	}
	return object{"status": "ok", "protocols": protocols}, nil
}
