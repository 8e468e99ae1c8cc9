//go:build peers

package publisher_test

import (
	"os/exec"
	"testing"

	"github.com/harelane/harelane/pkg/service"
	"github.com/harelane/harelane/publisher"
)

func TestPostmanCollectionPasses(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string][]service.Secret{"open": nil, "with a key": {"key"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, _ := startPair(t, publisher.Config{APIKeys: keys})
			arguments := []string{
				"run", "../postman/harelane.postman_collection.json", "--environment", "../postman/local.postman_environment.json",
				"--env-var", "baseUrl=" + g.url, "--color", "off",
			}
			for _, key := range keys {
				arguments = append(arguments, "--env-var", "apiKey="+key.Reveal())
			}
			output, err := exec.CommandContext(t.Context(), "newman", arguments...).CombinedOutput()
			if err != nil || g.metric("messages_total") == 0 {
				t.Errorf("newman: %v\n%s", err, output)
			}
		})
	}
}
