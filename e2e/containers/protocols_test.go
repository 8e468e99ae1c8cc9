//go:build full

package containers_test

import (
	"net"
	"os/exec"
	"testing"
)

const stompSend = `
import sys, stomp
connection = stomp.Connection([(sys.argv[1], int(sys.argv[2]))], vhost="/")
connection.connect("guest", "guest", wait=True)
connection.send("/amq/queue/tasks", "sent-by-stomp", headers={"persistent": "true"})
connection.disconnect()
`

func TestMQTTAndSTOMPMessagesReachTheConsumerThroughRabbitMQ(t *testing.T) {
	p := newProject(t, []string{"deploy/compose/rabbitmq.yml"})
	p.up()

	run(t, "curl", "--fail", "--data", "sent-by-http", p.publisher+"/publish")
	p.awaitPrinted("sent-by-http")

	run(t, "curl", "--fail", "--user", "guest:guest", "--json", `{"routing_key":"jobs.#"}`,
		p.broker().ManagementURL()+"/api/bindings/%2F/e/amq.topic/q/tasks")
	host, port, _ := net.SplitHostPort(p.addr["MQTT_PORT"])
	mqtt := []string{"-h", host, "-p", port, "-q", "1", "-t", "jobs/kitchen", "-m", "sent-by-mqtt"}
	if exec.Command("mosquitto_pub", mqtt...).Run() == nil {
		t.Error("an MQTT client published without logging in")
	}
	run(t, "mosquitto_pub", append(mqtt, "-u", "guest", "-P", "guest")...)
	p.awaitPrinted("sent-by-mqtt")

	host, port, _ = net.SplitHostPort(p.addr["STOMP_PORT"])
	run(t, "/usr/bin/python3", "-c", stompSend, host, port) // Debian's, which has python3-stomp
	p.awaitPrinted("sent-by-stomp")
}
