package manage_test

import (
	"encoding/base64"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest"

	"github.com/harelane/harelane/broker"
	"github.com/harelane/harelane/internal/testbed/loopback"
	"github.com/harelane/harelane/internal/testbed/wait"
	"github.com/harelane/harelane/pkg/service"
)

// logIn returns the dashboard's view, with a session cookie.
func logIn(a api) (dashboard api, cookie *http.Cookie) {
	a.t.Helper()
	page := a.as("", "").with("X-Requested-With", "harelane")
	got := page.expect(`POST /harelane/login {"username":"`+a.User+`","password":"`+a.Password+`"}`, 200, `{"name":"`+a.User+`"}`)
	cookie, err := http.ParseSetCookie(got.header.Get("Set-Cookie"))
	check(a.t, err)
	return page.with("Cookie", cookie.Name+"="+cookie.Value), cookie
}

func TestASessionServesOnlyTheDashboard(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	a.must(`PUT /users/ada {"password":"pw","tags":"management"}`)
	dashboard, cookie := logIn(a.as("ada", "pw"))
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode {
		t.Errorf("cookie = %v", cookie)
	}
	dashboard.expect("GET /whoami", 200, `{"name":"ada"}`)
	dashboard.expect("GET /users", 403, "")
	got := a.as("", "").with("Cookie", cookie.Name+"="+cookie.Value).expect("GET /whoami", 401, "")
	if got.header.Get("WWW-Authenticate") == "" {
		t.Error("a tool was not asked for its password")
	}

	dashboard.must("POST /harelane/logout")
	if got := dashboard.expect("GET /whoami", 401, ""); got.header.Get("WWW-Authenticate") != "" {
		t.Error("the browser would show a password pop-up")
	}
	dashboard.expect(`POST /harelane/login {"username":"ada","password":"wrong"}`, 401, "")

	dashboard, _ = logIn(a.as("ada", "pw"))
	a.must(`PUT /users/ada {"password":"new","tags":"management"}`)
	dashboard.expect("GET /whoami", 401, "")
}

func TestCrossOriginWritesAreRefused(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	for _, browser := range []api{
		a.with("Sec-Fetch-Site", "cross-site"),
		a.with("Sec-Fetch-Site", "same-site"),
		a.with("Origin", "http://127.0.0.1:1"),
		a.with("Origin", "null"),
	} {
		browser.expect(`POST /definitions {"queues":[{"vhost":"/","name":"q"}]}`, 403, "")
		browser.expect(`POST /harelane/login {"username":"guest","password":"guest"}`, 403, "")
	}
	a.expect("GET /queues", 200, "[]")
	a.with("Origin", a.ManagementURL()).expect("PUT /queues/%2F/q", 201, "")
}

func TestTheDefaultPasswordFailsUnderAPublicName(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{TrustedNetwork: true})
	a.must(`PUT /users/ada {"password":"pw","tags":"management"}`)
	for host, status := range map[string]int{
		"localhost:15672": 200, "[::1]:15672": 200, "broker": 200, "broker.shop.svc.cluster.local.": 200,
		"rebound.example:15672": 401, "localhost.example": 401, "127.0.0.1.example": 401,
	} {
		a.with("Host", host).expect("GET /whoami", status, "")
		a.with("Host", host).expect(`POST /harelane/login {"username":"guest","password":"guest"}`, status, "")
		a.with("Host", host).as("ada", "pw").expect("GET /whoami", 200, "")
	}
}

func TestGuessingPasswordsIsLimitedOnEachProtocol(t *testing.T) {
	t.Parallel()
	a := start(t, broker.Config{})
	dashboard, _ := logIn(a)
	guesses := 0
	guess := func() api {
		guesses++
		return a.as("guest", strconv.Itoa(guesses))
	}
	var got answer
	wait.Until(t, "HTTP to refuse guesses", func() bool {
		for range 50 {
			got = guess().do("GET /whoami")
		}
		return got.status == http.StatusTooManyRequests
	})
	if got.header.Get("Retry-After") != "1" {
		t.Errorf("the refusal does not say when to come back: %v", got.header)
	}
	dashboard.must("GET /whoami")
	a.Dial(t)

	// The client library shows the same error for every refused login.
	wait.Until(t, "AMQP to refuse the right password too", func() bool {
		for range 50 {
			if _, err := amqp.Dial(guess().URL()); err == nil {
				t.Fatal("a wrong password was accepted")
			}
		}
		conn, err := amqp.Dial(a.URL())
		if err == nil {
			_ = conn.Close()
		}
		return errors.Is(err, amqp.ErrCredentials)
	})
}

func TestNoSecretReachesTheLogOrTheDisk(t *testing.T) {
	t.Parallel()
	var log zaptest.Buffer
	core := zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.Lock(&log), zap.DebugLevel)
	dir := filepath.Join(t.TempDir(), "data")
	a := start(t, broker.Config{DataDir: dir, Logger: zap.New(core), User: "root", Password: "hush-root"})

	a.must(`PUT /users/ada {"password":"hush-ada","tags":"management"}`,
		`POST /definitions {"users":[{"name":"bob","password":"hush-bob","tags":""},{"name":"root","password":"hush-file","tags":""}]}`,
		`PUT /queues/%2F/q {"durable":true}`)
	a.publish("q", "body")
	a.do(`POST /definitions {"users":[{"name":"eve","password":"hush-eve","limits":{"max-channels":1}}]}`)
	a.as("hush-swapped", "ada").expect("GET /whoami", 401, "")
	for _, wrong := range []api{a.as("ada", "hush-wrong"), a.as("hush-swapped", "hush-nobody")} {
		wrong.expect("GET /whoami", 401, "")
		if _, err := amqp.Dial(wrong.URL()); err == nil {
			t.Error("a wrong login was accepted")
		}
	}
	_, cookie := logIn(a.as("ada", "hush-ada"))
	var ada struct {
		Hash string `json:"password_hash"`
	}
	a.decode("GET /users/ada", &ada)
	check(t, a.broker.Close())

	if !strings.Contains(log.String(), "/api/users/ada") || !strings.Contains(log.String(), "login refused") {
		t.Errorf("changes and refusals are not logged:\n%s", log.String())
	}
	for _, secret := range []string{"hush", cookie.Value, ada.Hash, base64.StdEncoding.EncodeToString([]byte("root:hush-root"))} {
		if strings.Contains(log.String(), secret) {
			t.Errorf("the log holds %q:\n%s", secret, log.String())
		}
	}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		check(t, err)
		info, err := entry.Info()
		check(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		if data, _ := os.ReadFile(path); strings.Contains(string(data), "hush") {
			t.Errorf("%s holds a password", path)
		}
		return nil
	}))
}

func TestEveryListenerSpeaksTLS(t *testing.T) {
	t.Parallel()
	certificate := loopback.NewCertificate(t)
	a := start(t, broker.Config{TLS: service.TLS{CertFile: certificate.CertFile, KeyFile: certificate.KeyFile}})
	conn, err := amqp.DialTLS("amqps://guest:guest@"+a.AMQPAddr, certificate.ClientConfig())
	check(t, err)
	defer conn.Close()
	if _, err := amqp.Dial(a.URL()); err == nil {
		t.Error("AMQP works without TLS")
	}

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: certificate.ClientConfig()}}
	defer client.CloseIdleConnections()
	for url, want := range map[string]string{
		"guest:guest@" + a.HTTPAddr + "/api/connections":                           `"ssl":true`,
		"guest:guest@" + a.HTTPAddr + "/api/health/checks/protocol-listener/amqps": `"ok"`,
		a.broker.MetricsAddr() + "/metrics":                                        "rabbitmq_connections 1",
	} {
		response, err := client.Get("https://" + url)
		check(t, err)
		body, err := io.ReadAll(response.Body)
		check(t, errors.Join(err, response.Body.Close()))
		if !strings.Contains(string(body), want) {
			t.Errorf("%s lacks %s: %.500s", url, want, body)
		}
		if plain, err := client.Get("http://" + url); err == nil {
			if _ = plain.Body.Close(); plain.StatusCode != http.StatusBadRequest {
				t.Errorf("%s without TLS gave %d", url, plain.StatusCode)
			}
		}
	}
}
