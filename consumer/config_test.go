package consumer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/harelane/harelane/pkg/service"
)

func load(variables ...string) (Config, error) {
	environment := map[string]string{}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		environment[name] = value
	}
	var cfg Config
	if err := service.LoadFrom(&cfg, environment); err != nil {
		return cfg, err
	}
	return cfg, cfg.complete()
}

func TestSettingsAreReadAsPeopleWriteThem(t *testing.T) {
	for variables, want := range map[string]string{
		"": "[tasks] 0 [1s 10s 1m0s 10m0s 1h0m0s 6h0m0s] 0",
		"QUEUE=b, a;PREFETCH=AUTO;RETRY_DELAYS=None\r;RATE_LIMIT=Off": "[a b] 0 [] 0",
		`PREFETCH="50";RETRY_DELAYS=5, 1 m,1d;RATE_LIMIT=0.5`:         "[tasks] 50 [5s 1m0s 24h0m0s] 0.5",
		"RETRY_DELAYS=0;RATE_LIMIT=120 / m":                           "[tasks] 0 [0s] 2",
	} {
		cfg, err := load(strings.Split(variables, ";")...)
		must(t, err)
		equal(t, variables, fmt.Sprint(cfg.Queues, cfg.Prefetch, cfg.RetryDelays, cfg.RateLimit), want)
	}
}

func TestBadSettingsAreNamedAndSecretsAreNot(t *testing.T) {
	const target = "WEBHOOK_URL=http://127.0.0.1/;"
	for _, variables := range []string{
		"WORKERS=0", "PREFETCH=many", "PREFETCH=70000", "RETRY_DELAYS=1s 10s", "RETRY_DELAYS=31d", "RETRY_DELAYS=,",
		"RATE_LIMIT=-1", "RATE_LIMIT=5/0", "QUEUE=tasks.dead", "HANDLER_TIMEOUT=long", "SHUTDOWN_TIMEOUT=0", "CONSUMER_ADDR=nowhere",
		"WEBHOOK_URL=example/s3cret", "WEBHOOK_SECRET=s3cret", target + "WEBHOOK_SECRET=s3cret!", target + "WEBHOOK_HEADERS=Bearer s3cret",
	} {
		list := strings.Split(variables, ";")
		cfg, err := load(list...)
		if err == nil {
			err = RunBuiltin(t.Context(), cfg, nil)
		}
		name, _, _ := strings.Cut(list[len(list)-1], "=")
		if text := fmt.Sprint(err); !strings.Contains(text, name) || strings.Contains(text, "s3cret") {
			t.Errorf("%s gave: %s", variables, text)
		}
	}
}
