//go:build full

package clients

import (
	"strings"
	"testing"

	"github.com/harelane/harelane/internal/testbed"
)

func TestRoundTripInOtherLanguages(t *testing.T) {
	const jars = "/usr/share/java/amqp-client.jar:/usr/share/java/slf4j-api.jar:/usr/share/java/slf4j-nop.jar"
	for client, command := range map[string][]string{
		"Java":        {"java", "-cp", jars, testdata("RoundTrip.java")},
		"Bunny":       {"ruby", testdata("round_trip.rb")},
		"php-amqplib": {"php", testdata("round_trip.php")},
		"amqp-tools":  {"sh", testdata("round_trip.sh")},
	} {
		t.Run(client, func(t *testing.T) {
			output := finish(t, start(t, testbed.NewBroker(t), command[0], command[1:]...))
			if !strings.Contains(output, "received: there and back") {
				t.Fatalf("printed %q", output)
			}
		})
	}
}
