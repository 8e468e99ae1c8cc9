// Package management is the command line's client of the management HTTP API,
// which the bundled broker and RabbitMQ share.
package management

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
)

// answerTimeout is long enough for RabbitMQ to import thousands of quorum queues.
const answerTimeout = 10 * time.Minute

// ErrNotFound marks an error about something that the broker does not have.
var ErrNotFound = errors.New("not found")

// Config says where the API is and who calls it.
type Config struct {
	URL      string
	User     string
	Password string
	VHost    string
	TLS      *tls.Config

	// These name what a user must change when the address, the login or the CA is wrong.
	URLSetting, LoginSetting, CASetting string
}

// Client calls the API of one broker, within one virtual host.
type Client struct {
	cfg  Config
	api  *rabbithole.Client
	http *http.Client
}

// New returns a client whose calls all end when ctx does. A login in the URL
// replaces the configured one.
func New(ctx context.Context, cfg Config) (*Client, error) {
	endpoint, err := url.Parse(cfg.URL)
	if err != nil || endpoint.Host == "" || (endpoint.Scheme != "http" && endpoint.Scheme != "https") {
		// The value may hold a password, so it is not repeated.
		return nil, fmt.Errorf("%s is not a URL such as http://localhost:15672", cfg.URLSetting)
	}
	if endpoint.User != nil {
		cfg.User = endpoint.User.Username()
		cfg.Password, _ = endpoint.User.Password()
		cfg.LoginSetting = "the login in " + cfg.URLSetting
	}
	path := strings.TrimSuffix(strings.TrimRight(endpoint.EscapedPath(), "/"), "/api")
	cfg.URL = endpoint.Scheme + "://" + endpoint.Host + path

	base := http.DefaultTransport.(*http.Transport).Clone()
	base.TLSClientConfig = cfg.TLS
	base.ResponseHeaderTimeout = answerTimeout
	transport := &explainingTransport{ctx: ctx, cfg: cfg, base: base}

	api, err := rabbithole.NewTLSClient(cfg.URL, cfg.User, cfg.Password, transport)
	if err != nil {
		return nil, err
	}
	return &Client{cfg: cfg, api: api, http: &http.Client{Transport: transport}}, nil
}

// VHost returns the virtual host that the client works in.
func (c *Client) VHost() string { return c.cfg.VHost }

// CheckListensOn returns an error if the API is that of a broker which says that it does not listen on port.
func (c *Client) CheckListensOn(port string) error {
	var overview struct {
		Listeners []struct{ Port json.Number } // RabbitMQ shows them only to a monitoring user
	}
	if err := c.get("overview", &overview); err != nil || len(overview.Listeners) == 0 {
		return err
	}
	for _, listener := range overview.Listeners {
		if listener.Port.String() == port {
			return nil
		}
	}
	return fmt.Errorf("the management API at %s may be another broker's, since that broker does not listen on port %s; name the right one with %s",
		c.cfg.URL, port, c.cfg.URLSetting)
}

// explainingTransport turns every failure into an error that says what to do.
type explainingTransport struct {
	ctx  context.Context // rabbit-hole takes no context of its own
	cfg  Config
	base http.RoundTripper
}

func (t *explainingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := t.base.RoundTrip(req.WithContext(t.ctx))
	if errors.As(err, new(*tls.CertificateVerificationError)) {
		return nil, fmt.Errorf("cannot trust the management API at %s: %w; use a host name that its certificate lists, and for a private CA set %s",
			t.cfg.URL, err, t.cfg.CASetting)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach the management API at %s: %w; start the broker, or set %s",
			t.cfg.URL, err, t.cfg.URLSetting)
	}
	if res.StatusCode < http.StatusBadRequest {
		return res, nil
	}
	defer res.Body.Close()

	var refusal rabbithole.ErrorResponse
	if json.NewDecoder(io.LimitReader(res.Body, 1<<20)).Decode(&refusal) != nil || refusal.Reason == "" {
		refusal.Reason = res.Status
	}
	switch res.StatusCode {
	case http.StatusUnauthorized, http.StatusForbidden:
		return nil, fmt.Errorf("the management API at %s refused user %q (%s); check %s, and the user's tags and permissions",
			t.cfg.URL, t.cfg.User, refusal.Reason, t.cfg.LoginSetting)
	case http.StatusNotFound:
		return nil, fmt.Errorf("%s%s: %w; check the name, the virtual host and %s",
			req.URL.Host, req.URL.EscapedPath(), ErrNotFound, t.cfg.URLSetting)
	default:
		return nil, fmt.Errorf("the broker at %s answered: %s", t.cfg.URL, refusal.Reason)
	}
}

// plain removes the method and URL that net/http puts before the transport's error.
func plain(err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}

// done finishes a call whose answer has no use.
func done(res *http.Response, err error) error {
	if err != nil {
		return plain(err)
	}
	return res.Body.Close()
}

// send makes the calls for which rabbit-hole's structs would drop fields.
func (c *Client) send(method, path string, body io.Reader) (*http.Response, error) {
	req, err := http.NewRequest(method, c.cfg.URL+"/api/"+path, body)
	if err != nil {
		return nil, err
	}
	req.SetBasicAuth(c.cfg.User, c.cfg.Password)
	req.Header.Set("Content-Type", "application/json")
	res, err := c.http.Do(req)
	return res, plain(err)
}

// get decodes an answer into v, keeping integers exact.
func (c *Client) get(path string, v any) error {
	res, err := c.send(http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	defer res.Body.Close()

	decoder := json.NewDecoder(res.Body)
	decoder.UseNumber()
	if err := decoder.Decode(v); err != nil {
		return fmt.Errorf("%s does not answer like a management API (%w); check %s", c.cfg.URL, err, c.cfg.URLSetting)
	}
	return nil
}
