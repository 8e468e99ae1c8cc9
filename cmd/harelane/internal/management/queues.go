package management

import (
	"cmp"
	"math"
	"net/url"
	"regexp"
	"slices"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
)

// Queues lists the virtual host's queues by name.
func (c *Client) Queues() ([]rabbithole.QueueInfo, error) {
	queues, err := c.api.ListQueuesIn(c.cfg.VHost)
	slices.SortFunc(queues, func(a, b rabbithole.QueueInfo) int { return cmp.Compare(a.Name, b.Name) })
	return queues, plain(err)
}

// FiguresLag returns how old the figures of Queues may be.
func (c *Client) FiguresLag() time.Duration {
	var overview struct {
		Product string `json:"product_name"`
	}
	if c.get("overview", &overview) == nil && overview.Product == "Harelane" {
		return 0
	}
	return 15 * time.Second // RabbitMQ collects them every five seconds, unless it is busy.
}

// DefaultDeliveryLimit is RabbitMQ's limit for a quorum queue that sets none.
const DefaultDeliveryLimit = 20

// DeliveryLimit returns how often a message may return to a queue before the
// broker takes it out. Where the settings leave room for doubt, it errs low.
func (c *Client) DeliveryLimit(queue string) (int, error) {
	var info struct {
		Type      string `json:"type"`
		Arguments struct {
			Limit *int `json:"x-delivery-limit"`
		} `json:"arguments"`
	}
	if err := c.get("queues/"+url.PathEscape(c.cfg.VHost)+"/"+url.PathEscape(queue), &info); err != nil {
		return 0, err
	}
	limit := math.MaxInt
	switch own := info.Arguments.Limit; {
	case own == nil && info.Type == "quorum":
		limit = DefaultDeliveryLimit
	case own != nil && *own >= 0:
		limit = *own
	}

	// RabbitMQ reports a queue's effective policy seconds late, so read the policies themselves.
	policies, err := c.api.ListPoliciesIn(c.cfg.VHost)
	if err != nil {
		return 0, plain(err)
	}
	// Only an administrator may be shown the operator's.
	imposed, _ := c.api.ListOperatorPoliciesIn(c.cfg.VHost)
	for _, policy := range imposed {
		policies = append(policies, rabbithole.Policy{Pattern: policy.Pattern, Definition: policy.Definition})
	}
	for _, policy := range policies {
		set, ok := policy.Definition["delivery-limit"].(float64)
		if ok && set >= 0 && mayMatch(policy.Pattern, queue) {
			limit = min(limit, int(set))
		}
	}
	return limit, nil
}

// mayMatch is true also for a pattern in a dialect that only RabbitMQ reads.
func mayMatch(pattern, name string) bool {
	matched, err := regexp.MatchString(pattern, name)
	return matched || err != nil
}

// OpenFunnel declares an exchange that leads to one queue alone, whatever a
// message's routing key and CC header say.
func (c *Client) OpenFunnel(exchange, queue string) error {
	err := done(c.api.DeclareExchange(c.cfg.VHost, exchange, rabbithole.ExchangeSettings{Type: "fanout", Durable: true}))
	if err != nil {
		return err
	}
	binding := rabbithole.BindingInfo{Source: exchange, Destination: queue, DestinationType: "queue"}
	return done(c.api.DeclareBinding(c.cfg.VHost, binding))
}

// CloseFunnel deletes what OpenFunnel declared.
func (c *Client) CloseFunnel(exchange string) error {
	return done(c.api.DeleteExchange(c.cfg.VHost, exchange))
}
