package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	bundled "github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/cmd/harelane/internal/management"
	"github.com/harelane/harelane/internal/testbed"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/message"
)

func TestQueuesCountsDeadLettersWithTheirQueue(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	c := withDeadLetters(t, broker.Endpoint, 2)
	harelane(t, broker.Env(), "a\nb\nc\nd\n", "publish", "--lines=-").exits(0)
	harelane(t, broker.Env(), "", "publish", "--delay=1h", "later").exits(0)
	check(t, c.Qos(1, 0, false))
	_, err := c.Consume("tasks", "", false, false, false, false, nil)
	check(t, err)

	type line struct {
		Name                            string
		Ready, Unacked, Dead, Consumers int
	}
	wait.Until(t, "the figures", func() bool {
		return slices.Equal(decoded[[]line](harelane(t, broker.Env(), "", "queues", "--json")), []line{{"tasks", 3, 1, 2, 1}}) &&
			strings.Contains(harelane(t, broker.Env(), "", "queues").exits(0, "READY", "tasks").stderr, "a retry: 1 message")
	})
	harelane(t, broker.Env(), "", "queues", "--all").exits(0, "tasks.dead", message.DelayPrefix)
	if offers := harelane(t, broker.Env(), "", "__complete", "dead", "list", "ta").exits(0).stdout; offers != "tasks\n:4" {
		t.Errorf("completion offers %q", offers)
	}
}

func TestGuessedManagementAPIMustBeTheChosenBrokers(t *testing.T) {
	t.Parallel()
	chosen, other := testbed.NewBroker(t), testbed.NewBundled(t, bundled.Config{})
	guessing := func(addr string) []string { return chosen.Env("RABBIT_MANAGEMENT_URL=", "BROKER_HTTP_ADDR="+addr) }
	harelane(t, guessing(chosen.HTTPAddr), "", "queues").exits(0, "READY")
	harelane(t, guessing(other.HTTPAddr), "", "users", "delete", "guest", "--yes").exits(1, "another broker's", "RABBIT_MANAGEMENT_URL")
}

func TestUsersAreAddedChangedAndDeleted(t *testing.T) {
	t.Parallel()
	broker := testbed.NewBroker(t)
	admin := broker.Env()
	ada := broker.Endpoint
	ada.User, ada.Password = "ada/"+message.NewID(), "p@ss:w/rd #1"
	listed := func() management.User {
		users := decoded[[]management.User](harelane(t, admin, "", "users", "list", "--json"))
		return users[slices.IndexFunc(users, func(u management.User) bool { return u.Name == ada.User })]
	}

	harelane(t, admin, "\n", "users", "add", ada.User).exits(1, "password is empty")
	harelane(t, admin, "\ufeff"+ada.Password+"\r\n", "users", "add", ada.User, "--tags", "management, monitoring").exits(0)
	harelane(t, admin, "other", "users", "add", ada.User).exits(1, "exists")
	harelane(t, ada.Env(), "", "publish", "x").exits(0)
	harelane(t, ada.Env(), "", "users", "list").exits(1, "refused user", "tags")

	ada.Password = "second"
	harelane(t, admin, ada.Password, "users", "password", ada.User).exits(0)
	if user := listed(); len(user.Tags) != 2 {
		t.Errorf("a new password left the tags %v", user.Tags)
	}
	harelane(t, admin, "", "users", "tags", ada.User, "administrator").exits(0)
	harelane(t, ada.Env(), "", "users", "list").exits(0, ada.User, "administrator")

	harelane(t, admin, "", "users", "grant", ada.User, "--read=.*").exits(0)
	if may := listed().Permissions[broker.VHost]; may != (management.Permissions{Read: ".*"}) {
		t.Errorf("the permissions are %+v", may)
	}
	harelane(t, ada.Env(), "", "publish", "x").exits(1, "does not let this user publish")
	harelane(t, admin, "", "users", "revoke", ada.User).exits(0)
	harelane(t, ada.Env(), "", "publish", "x").exits(1, "virtual host")

	harelane(t, admin, "n\n", "users", "delete", ada.User).exits(1, "nothing was changed")
	harelane(t, admin, "y\n", "users", "delete", ada.User).exits(0)
	harelane(t, admin, "x", "users", "password", ada.User).exits(1, "not found", "users list")
}

func TestExportedDefinitionsImportElsewhereWithExactArguments(t *testing.T) {
	t.Parallel()
	source, target := testbed.NewBroker(t), testbed.NewBroker(t)
	arguments := amqp.Table{"x-queue-type": "quorum", "x-max-length-bytes": int64(1<<53 + 1)}
	c := connect(t, source.Endpoint)
	c.declare("orders", arguments)
	check(t, c.QueueBind("orders", "order.*", "amq.topic", false, nil))

	file := filepath.Join(t.TempDir(), "definitions.json")
	harelane(t, source.Env(), "", "definitions", "export", "--vhost", source.VHost, file).exits(0, "queues: 1, bindings: 1")
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the export is %v (%v), want it private", info, err)
	}
	exported, err := os.ReadFile(file)
	check(t, err)
	fromNotepad := "\ufeff" + strings.ReplaceAll(string(exported), "\n", "\r\n")
	harelane(t, target.Env(), fromNotepad, "definitions", "import", "--vhost", target.VHost, "-").exits(0, "Imported queues: 1")

	c = connect(t, target.Endpoint)
	c.send("amq.topic", "order.paid", 1, deadLetter)
	c.awaitDepth("orders", 1)
	c.declare("orders", arguments)

	harelane(t, source.Env(), "", "definitions", "export").exits(0, "password_hash")
	harelane(t, target.Env(), "{\n\"queues\": [,]}", "definitions", "import", "-").exits(1, "line 2")
	harelane(t, target.Env(), "[]", "definitions", "import", "-").exits(1, "a JSON object")
}
