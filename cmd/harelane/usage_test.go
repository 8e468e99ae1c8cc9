package main

import (
	"strings"
	"testing"

	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/rabbitmq"
)

// nowhere names ports that this test has reserved, and on which nothing listens.
func nowhere() rabbitmq.Endpoint { return rabbitmq.Guest(loopback.Addr(), loopback.Addr()) }

func TestMistakenCommandLineExitsWithTwoAndSaysWhy(t *testing.T) {
	t.Parallel()
	env := nowhere().Env()
	for line, advice := range map[string]string{
		"queuse":                         "Did you mean this?",
		"queues --jsno":                  "unknown flag",
		"dead lst tasks":                 "expected one of: list, replay, purge",
		"dead list":                      "harelane dead list QUEUE",
		"dead replay q --limit 1 --id x": "none of the others",
		"publish two words":              "quote one that holds spaces",
		"publish hello --lines -":        "not both",
		"publish --priority 0 x":         "expected 1 to 9",
		"publish --delay 31d x":          "at most 30 days",
		"publish --header CC=other x":    "steers neither",
		"publish --queue tasks.dead x":   "not a helper queue",
		"consumer ./worker":              "harelane consumer -- ./worker",
		"up wc -w":                       "harelane up -- wc",
		"consumer --":                    "no command follows",
		"health everything":              "invalid argument",
		"migrate":                        "--to amqp://",
	} {
		harelane(t, env, "", strings.Fields(line)...).exits(2, advice, "--help")
	}
}

func TestVersionHelpAndCompletionNeedNoBroker(t *testing.T) {
	t.Parallel()
	env := nowhere().Env("RABBIT_PORT=bad")
	harelane(t, env, "", "--version").exits(0, "harelane ")
	harelane(t, env, "", "dead").exits(0, "replay", "Examples:")
	harelane(t, env, "", "completion", "bash").exits(0, "complete -o default")
}

func TestAbsentBrokerIsReportedAtOnceWithTheSettingToChange(t *testing.T) {
	t.Parallel()
	env := nowhere().Env()
	harelane(t, env, "", "publish", "x").exits(1, "cannot reach the broker", "RABBIT_HOST")
	harelane(t, env, "", "dead", "list", "tasks").exits(1, "cannot reach the broker", "RABBIT_HOST")
	harelane(t, env, "", "queues").exits(1, "cannot reach the management API", "RABBIT_MANAGEMENT_URL")
}

func TestWrongPasswordIsNamedAndNeverShown(t *testing.T) {
	t.Parallel()
	const secret = "s3cr3t-guess"
	broker := testbed.NewBroker(t)
	wrong := broker.Endpoint
	wrong.Password = secret
	for _, c := range []struct {
		env    []string
		args   []string
		advice string
	}{
		{wrong.Env(), []string{"publish", "x"}, "RABBIT_PASSWORD"},
		{wrong.Env(), []string{"queues"}, "RABBIT_PASSWORD"},
		{broker.Env("RABBIT_MANAGEMENT_URL=http://guest:" + secret + "@" + broker.HTTPAddr), []string{"users", "list"}, "the login in RABBIT_MANAGEMENT_URL"},
		{broker.Env(), []string{"migrate", "--to", wrong.URL(), "--to-management", wrong.ManagementURL()}, "the login in --to"},
		{broker.Env(), []string{"migrate", "--to", "amqp://guest:" + secret + "%@127.0.0.1"}, "--to is"},
	} {
		if said := harelane(t, c.env, "", c.args...).exits(1, c.advice).stderr; strings.Contains(said, secret) {
			t.Errorf("%v shows the password: %s", c.args, said)
		}
	}
}
