package manage

import (
	"cmp"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/vhost"
)

// defaultExchange stands in a URL for the exchange without a name.
const defaultExchange = "amq.default"

// exchangeParam returns the exchange that a path parameter names.
func (c *call) exchangeParam(name string) string {
	if value := c.param(name); value != defaultExchange {
		return value
	}
	return ""
}

func (c *call) exchange() (vhost.ExchangeInfo, error) {
	x, ok := c.vhost.Exchange(c.exchangeParam("exchange"))
	if !ok {
		return x, errNotFound
	}
	return x, nil
}

func (s *Server) exchangeObject(x vhost.ExchangeInfo) object {
	r, stats := s.sampler.rates(exchangeSubject(x)), object{}
	stats.count("publish_in", x.In, counterRate(r[in]))
	stats.count("publish_out", x.Out, counterRate(r[out]))
	return object{
		"name": x.Name, "vhost": x.VHost, "type": x.Kind,
		"durable": x.Durable, "auto_delete": x.AutoDelete, "internal": x.Internal,
		"arguments": tableObject(x.Args), "policy": orNull(x.Policy), "message_stats": stats,
	}
}

func listExchanges(c *call) (any, error) {
	var rows []object
	for _, v := range c.vhosts() {
		for _, x := range v.Exchanges() {
			rows = append(rows, c.exchangeObject(x))
		}
	}
	return list(c, rows)
}

func getExchange(c *call) (any, error) {
	x, err := c.exchange()
	if err != nil {
		return nil, err
	}
	return one(c, c.exchangeObject(x))
}

func deleteExchange(c *call) (any, error) {
	permitErr := c.permitExchange(access.Configure, c.param("exchange"))
	x, err := c.exchange()
	ifUnused, flagErr := c.flag("if-unused")
	if err := cmp.Or(permitErr, err, flagErr); err != nil {
		return nil, err
	}
	return changed, c.vhost.DeleteExchange(x.Name, ifUnused)
}
