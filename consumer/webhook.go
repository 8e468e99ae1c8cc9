package consumer

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/harelane/harelane/pkg/service"
)

// maxDiscard is how much of an unwanted response is read to keep its connection.
const maxDiscard = 256 << 10

// dockerHost is a container's name for the machine that it runs on.
const dockerHost = "host.docker.internal"

// webhook is the handler that delivers each message by HTTP POST.
type webhook struct {
	target *url.URL
	// transport is used with no http.Client around it, so no redirect is followed.
	transport *http.Transport
	fixed     http.Header
	keys      [][]byte
}

func newWebhook(cfg *Config) (*webhook, error) {
	target, err := url.Parse(cfg.WebhookURL.Reveal())
	if err != nil || (target.Scheme != "http" && target.Scheme != "https") || target.Hostname() == "" {
		return nil, service.BadSetting("WEBHOOK_URL", cfg.WebhookURL, "a URL with its scheme, such as https://example.com/jobs")
	}
	fixed, err := parseWebhookHeaders(cfg.WebhookHeaders)
	if err != nil {
		return nil, err
	}
	if target.User != nil && fixed.Get("Authorization") == "" {
		password, _ := target.User.Password()
		(&http.Request{Header: fixed}).SetBasicAuth(target.User.Username(), password)
	}
	w := &webhook{target: target, fixed: fixed, transport: newTransport(cfg.Workers)}
	for _, secret := range cfg.WebhookSecrets {
		key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret.Reveal(), "whsec_"))
		if err != nil || len(key) == 0 {
			return nil, service.BadSetting("WEBHOOK_SECRET", secret,
				"whsec_ and a key in base64, as printed by: echo whsec_$(openssl rand -base64 32)")
		}
		w.keys = append(w.keys, key)
	}
	return w, nil
}

func newTransport(workers int) *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout:    10 * time.Second,
		ForceAttemptHTTP2:      true,
		HTTP2:                  &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
		MaxIdleConnsPerHost:    workers,
		IdleConnTimeout:        90 * time.Second,
		MaxResponseHeaderBytes: 256 << 10,
		DisableCompression:     true,
	}
}

func (w *webhook) handle(ctx context.Context, m *Message) error {
	request := http.Request{
		Method:        http.MethodPost,
		URL:           w.target,
		Header:        w.headersFor(m),
		ContentLength: int64(len(m.Body)),
	}
	if len(m.Body) > 0 {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(m.Body)), nil }
		request.Body, _ = request.GetBody()
	}
	response, err := w.transport.RoundTrip(request.WithContext(ctx))
	if err != nil {
		return Unavailable(w.explain(err))
	}
	defer func() {
		_, _ = io.CopyN(io.Discard, response.Body, maxDiscard)
		_ = response.Body.Close()
	}()
	if response.StatusCode/100 != 2 {
		return refusal(response)
	}
	if m.wantsReply {
		output, err := io.ReadAll(io.LimitReader(response.Body, maxReply+1))
		if err != nil {
			// The job is done, so it must not run again for the sake of its output.
			m.replyErr = fmt.Errorf("read the webhook's response: %w", err)
		}
		m.Reply(response.Header.Get("Content-Type"), output)
	}
	return nil
}

// explain names the target by its host alone: a path or a query may hold a token.
func (w *webhook) explain(err error) error {
	failure := fmt.Errorf("POST to %s: %w", w.target.Host, err)
	host, refused := w.target.Hostname(), errors.Is(err, syscall.ECONNREFUSED)
	switch {
	case refused && service.IsThisContainer(host):
		return fmt.Errorf("%w; inside a container %s is the container itself, so in WEBHOOK_URL name the target's service, "+
			"or %s for your machine", failure, host, dockerHost)
	case refused && host == dockerHost:
		return fmt.Errorf("%w; start the target, and on Linux have it listen on 0.0.0.0, not on 127.0.0.1", failure)
	case refused, errors.As(err, new(*net.DNSError)):
		return fmt.Errorf("%w; start the target, or correct WEBHOOK_URL", failure)
	}
	return failure
}

// refusal maps a response other than 2xx to its consequence.
func refusal(response *http.Response) error {
	status := response.StatusCode
	text := strings.TrimSpace(fmt.Sprintf("the webhook answered %d %s", status, http.StatusText(status)))
	excerpt, _ := io.ReadAll(io.LimitReader(response.Body, maxExcerpt))
	if status/100 == 3 {
		text += ": redirects are not followed, so set WEBHOOK_URL to the final address"
	} else if excerpt = bytes.TrimSpace(excerpt); len(excerpt) > 0 {
		text += ": " + string(excerpt)
	}
	err := errors.New(text)
	switch status {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity:
		return Permanent(err)
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		err = Unavailable(err)
	}
	return RetryAfter(err, parseRetryAfter(response.Header.Get("Retry-After"), time.Now()))
}

// parseRetryAfter reads seconds or an HTTP date. Anything else is no wait.
func parseRetryAfter(value string, now time.Time) time.Duration {
	if date, err := http.ParseTime(value); err == nil {
		return min(max(date.Sub(now), 0), maxRetryAfter)
	}
	// On overflow the error comes with an infinity, which the cap handles.
	if seconds, _ := strconv.ParseFloat(value, 64); seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	return 0
}
