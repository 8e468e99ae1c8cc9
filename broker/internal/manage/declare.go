package manage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/harelane/harelane/broker/internal/access"
	"github.com/harelane/harelane/broker/internal/queue"
	"github.com/harelane/harelane/broker/internal/vhost"
	"github.com/harelane/harelane/broker/internal/wire"
)

// A declaration is a queue or an exchange in a definitions file, or in a PUT.
type declaration interface {
	at() *address
	permitted(*access.Grant) error
	// supported foresees why declare would refuse a new one, so that an import can change nothing.
	supported() error
	declare(*vhost.VHost) (isNew bool, err error)
}

type address struct {
	Name  string `json:"name"`
	VHost string `json:"vhost,omitempty"`
}

func (a *address) at() *address { return a }

func putQueue(c *call) (any, error) {
	return c.declare("queue", &queueDefinition{})
}

func putExchange(c *call) (any, error) {
	return c.declare("exchange", &exchangeDefinition{})
}

// declare reads d from the body, and its name from the path parameter kind.
func (c *call) declare(kind string, d declaration) (any, error) {
	if err := c.decode(d); err != nil {
		return nil, err
	}
	d.at().Name = c.param(kind)
	if err := c.permit(d.permitted); err != nil {
		return nil, err
	}
	isNew, err := d.declare(c.vhost)
	return createdOrChanged(isNew), err
}

type queueDefinition struct {
	address
	Type       string   `json:"type,omitempty"`
	Durable    *boolean `json:"durable"`
	AutoDelete boolean  `json:"auto_delete"`
	Arguments  table    `json:"arguments"`
}

func (d *queueDefinition) args() wire.Table {
	args := wire.Table{}
	if d.Type != "" {
		args[queueTypeArg] = d.Type
	}
	maps.Copy(args, d.Arguments)
	return args
}

func (d *queueDefinition) permitted(g *access.Grant) error {
	return g.DeclareQueue(d.Name, d.args())
}

func (d *queueDefinition) supported() error {
	args := d.args()
	suits := func(quorum bool) error {
		if key, err := queue.CheckArguments(quorum, args); err != nil {
			return fmt.Errorf("argument %s: %w", key, err)
		}
		if quorum && (!d.Durable.isTrue() || bool(d.AutoDelete)) {
			return badRequest("a quorum queue must be durable, and not auto_delete")
		}
		return nil
	}
	switch kind := args[queueTypeArg]; kind {
	case "classic", "quorum":
		return suits(kind == "quorum")
	case nil: // the vhost's default will decide
		if suits(true) == nil {
			return nil
		}
		return suits(false)
	default:
		return fmt.Errorf("type %v is not supported", kind)
	}
}

func (d *queueDefinition) declare(v *vhost.VHost) (isNew bool, err error) {
	declared, err := v.DeclareQueue(nil, vhost.QueueSpec{
		Name: d.Name, Durable: d.Durable.isTrue(), AutoDelete: bool(d.AutoDelete), Args: d.args(),
	})
	return declared.Created, err
}

type exchangeDefinition struct {
	address
	Type       string   `json:"type"`
	Durable    *boolean `json:"durable"`
	AutoDelete boolean  `json:"auto_delete"`
	Internal   boolean  `json:"internal"`
	Arguments  table    `json:"arguments"`
}

func (d *exchangeDefinition) kind() string {
	return cmp.Or(d.Type, "direct")
}

func (d *exchangeDefinition) permitted(g *access.Grant) error {
	return g.DeclareExchange(d.Name, wire.Table(d.Arguments))
}

func (d *exchangeDefinition) supported() error {
	if !slices.Contains(exchangeKinds, d.kind()) {
		return fmt.Errorf("type %s is not supported", d.kind())
	}
	return nil
}

func (d *exchangeDefinition) declare(v *vhost.VHost) (isNew bool, err error) {
	return v.DeclareExchange(vhost.ExchangeSpec{
		Name: d.Name, Kind: d.kind(), Args: wire.Table(d.Arguments),
		Durable: d.Durable.isTrue(), AutoDelete: bool(d.AutoDelete), Internal: bool(d.Internal),
	})
}
