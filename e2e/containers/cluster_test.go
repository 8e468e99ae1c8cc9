//go:build full

package containers_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/harelane/harelane/e2e/internal/ledger"
	"github.com/harelane/harelane/internal/testbed/process"
	"github.com/harelane/harelane/internal/testbed/wait"
)

const (
	publishTimeout = 5 * time.Second // the default
	clusterRate    = 300
)

var nodes = []string{"rabbit1", "rabbit2", "rabbit3"}

type cluster struct {
	*project
	load *ledger.Load
}

func TestClusterLosesNothingWhateverHappensToItsNodes(t *testing.T) {
	var book ledger.Ledger
	c := cluster{project: newProject(t, []string{"deploy/compose/cluster.yml"}, "LOG_FORMAT=json")}
	c.up("--scale", "consumer=2")
	if members := c.queue().Members; len(members) != 3 {
		t.Fatalf("the queue starts with the members %v, want three", members)
	}
	c.load = book.Start(t, ledger.Plan{URLs: []string{c.publisher}, Rate: clusterRate})
	c.load.Advance(clusterRate)

	c.phase("kill each node in turn", c.killEachNode)
	c.phase("cut the leader off", c.cutOffLeader)
	c.phase("restart all in a roll", c.rollingRestart)
	c.phase("kill a majority", c.killMajority)
	c.load.Stop()

	read := map[string]int{}
	wait.Poll(3*wait.Patience, func() bool {
		for _, replica := range c.containers("consumer") {
			lines := c.printed(replica)
			for _, line := range lines[read[replica]:] {
				book.Printed(line)
			}
			read[replica] = len(lines)
		}
		return book.Totals().Missing == 0
	})
	book.Check(t)
	for _, service := range []string{"publisher", "consumer"} {
		if restarts := c.inspect(service, "{{.RestartCount}}"); restarts != "0" {
			t.Errorf("the %s needed %s restarts", service, restarts)
		}
	}
}

// phase runs a fault, waits for service to resume, and reports what the clients saw.
func (c cluster) phase(name string, fault func()) {
	c.load.Take()
	fault()
	c.load.Advance(clusterRate)
	traffic := c.load.Take()
	c.t.Logf("%s: %+v", name, traffic)
	if traffic.Failed[0] > 0 || traffic.Slowest > publishTimeout+2*time.Second {
		c.t.Errorf("%s: not every request was answered by its deadline", name)
	}
}

// killEachNode starts with the leader, and wants service back while each node is still down.
func (c cluster) killEachNode() {
	leader := c.leader()
	for _, node := range append([]string{leader}, others(leader)...) {
		c.docker(node, "kill")
		c.load.Advance(3 * clusterRate)
		c.docker(node, "start")
		c.awaitWhole()
	}
}

func (c cluster) cutOffLeader() {
	leader, network := c.leader(), c.name+"_default"
	c.docker(leader, "network", "disconnect", network)
	c.load.Advance(30 * clusterRate) // past every heartbeat
	c.docker(leader, "network", "connect", "--alias", leader, network)
	c.awaitWhole()
}

func (c cluster) rollingRestart() {
	for _, node := range nodes {
		c.docker(node, "restart", "--time", "60")
		c.awaitWhole()
	}
}

// killMajority spares the leader, which is the node most tempted to go on alone.
func (c cluster) killMajority() {
	down := others(c.leader())
	for _, node := range down {
		c.docker(node, "kill")
	}
	began := time.Now()
	wait.Until(c.t, "/readyz to fail", func() bool { return !process.Ready(c.publisher + "/readyz") })
	c.t.Logf("/readyz failed after %v", time.Since(began).Round(100*time.Millisecond))

	before := c.load.Peek()
	for end := time.Now().Add(4 * publishTimeout); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		if process.Ready(c.publisher+"/readyz") || !process.Ready(c.publisher+"/healthz") {
			c.t.Errorf("%v without a majority, /readyz passes or /healthz fails", time.Since(began))
			break
		}
	}
	after := c.load.Peek()
	if after.Accepted != before.Accepted || after.Failed[http.StatusServiceUnavailable] == before.Failed[http.StatusServiceUnavailable] {
		c.t.Errorf("without a majority, requests went from %+v to %+v; want only 503s", before, after)
	}

	for _, node := range down {
		c.docker(node, "start")
	}
	c.awaitWhole()
	wait.Until(c.t, "/readyz to pass again", func() bool { return process.Ready(c.publisher + "/readyz") })
}

func others(than string) []string {
	var rest []string
	for _, node := range nodes {
		if node != than {
			rest = append(rest, node)
		}
	}
	return rest
}

func (c cluster) docker(node string, args ...string) {
	c.t.Helper()
	run(c.t, "docker", append(args, c.containers(node)[0])...)
}

type quorumQueue struct {
	Leader          string
	Members, Online []string
}

// queue asks the first node about the task queue. It is empty while that node cannot tell.
func (c cluster) queue() (queue quorumQueue) {
	client := http.Client{Timeout: 10 * time.Second}
	response, err := client.Get("http://guest:guest@" + c.addr["MANAGEMENT_PORT"] + "/api/queues/%2F/tasks?disable_stats=true")
	if err != nil {
		return queue
	}
	defer response.Body.Close()
	_ = json.NewDecoder(response.Body).Decode(&queue)
	return queue
}

func (c cluster) leader() string {
	c.awaitWhole()
	return strings.TrimPrefix(c.queue().Leader, "rabbit@")
}

func (c cluster) awaitWhole() {
	c.t.Helper()
	wait.Within(c.t, 5*time.Minute, "all three members to be online", func() bool {
		time.Sleep(time.Second)
		queue := c.queue()
		return len(queue.Online) == 3 && queue.Leader != ""
	})
}
