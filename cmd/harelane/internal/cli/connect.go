package cli

import (
	"context"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/harelane/harelane/cmd/harelane/internal/management"
	"github.com/harelane/harelane/pkg/rabbit"
	"github.com/harelane/harelane/pkg/service"
)

// clientSettings are what the commands that visit a broker take from the environment.
type clientSettings struct {
	Rabbit        rabbit.Config
	ManagementURL service.Secret `env:"RABBIT_MANAGEMENT_URL"` // may hold a login
	BrokerHTTP    string         `env:"BROKER_HTTP_ADDR" envDefault:"127.0.0.1:15672"`
}

func (s clientSettings) management(ctx context.Context) (*management.Client, error) {
	login := "RABBIT_USER and RABBIT_PASSWORD"
	if s.Rabbit.URL != "" {
		login = "RABBIT_URL"
	}
	_, localPort, _ := net.SplitHostPort(service.Dialable(s.BrokerHTTP))
	return managementOf(ctx, s.Rabbit, localPort, management.Config{
		URL: s.ManagementURL.Reveal(), URLSetting: "RABBIT_MANAGEMENT_URL", LoginSetting: login, CASetting: "RABBIT_CA_FILE",
	})
}

const managementPort = "15672"

// managementOf completes cfg from the way to the same broker's AMQP port. Where it must
// guess the URL, it expects a broker on this machine to serve the API on localPort.
func managementOf(ctx context.Context, amqp rabbit.Config, localPort string, cfg management.Config) (*management.Client, error) {
	endpoint, err := amqp.Endpoint()
	if err != nil {
		return nil, err
	}
	cfg.User, cfg.Password, cfg.VHost, cfg.TLS = endpoint.User, endpoint.Password.Reveal(), endpoint.Vhost, endpoint.TLS
	if cfg.URL != "" {
		return management.New(ctx, cfg)
	}

	scheme, port := "http://", managementPort
	if endpoint.TLS != nil {
		scheme = "https://" // The password is no less secret on this port.
	}
	host, amqpPort, _ := net.SplitHostPort(endpoint.Addrs[0])
	if service.IsLocalhost(host) {
		port = localPort
	}
	cfg.URL = scheme + net.JoinHostPort(host, port)
	api, err := management.New(ctx, cfg)
	if err != nil || amqpPort == "5672" || amqpPort == "5671" {
		return api, err
	}
	// A broker usually has an unusual port because another one has the usual ports.
	return api, api.CheckListensOn(amqpPort)
}

// connectPool fails at once if the broker is away. It declares those of queues that are missing.
func (s clientSettings) connectPool(cmd *cobra.Command, queues ...string) (*rabbit.Pool, error) {
	pool, err := rabbit.NewPool(s.Rabbit, rabbit.PoolOptions{Name: cmd.CommandPath(), Queues: queues})
	if err != nil {
		return nil, err
	}
	if err := pool.Connect(cmd.Context()); err != nil {
		_ = pool.Close()
		return nil, err
	}
	return pool, nil
}

type runFunc = func(cmd *cobra.Command, args []string) error

// configured makes a command's body of a function that needs the settings.
func configured(run func(*cobra.Command, clientSettings, []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		var settings clientSettings
		if err := loadNoting(&settings); err != nil {
			return err
		}
		return run(cmd, settings, args)
	}
}

// managing makes a command's body of a function that needs the management API.
func managing(run func(*cobra.Command, *management.Client, []string) error) runFunc {
	return configured(func(cmd *cobra.Command, settings clientSettings, args []string) error {
		api, err := settings.management(cmd.Context())
		if err != nil {
			return err
		}
		return run(cmd, api, args)
	})
}

// completing offers the shell names from the broker, for a first argument or a flag.
func completing(list func(*management.Client) ([]string, error)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		var settings clientSettings
		if len(args) > 0 || service.Load(&settings) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		var names []string
		if api, err := settings.management(ctx); err == nil {
			names, _ = list(api)
		}
		unfit := func(name string) bool { return !strings.HasPrefix(name, typed) || printable(name) != name }
		return slices.DeleteFunc(names, unfit), cobra.ShellCompDirectiveNoFileComp
	}
}
