package service_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/harelane/harelane/pkg/service"
)

type settings struct {
	Name     string           `env:"NAME" envDefault:"tasks"`
	Workers  int              `env:"WORKERS" envDefault:"8" min:"1" max:"100"`
	Timeout  time.Duration    `env:"TIMEOUT" envDefault:"5s" min:"1ms"`
	Size     service.Size     `env:"SIZE" envDefault:"1KiB"`
	Trusted  bool             `env:"TRUSTED"`
	Hosts    []string         `env:"HOSTS"`
	Password service.Secret   `env:"PASSWORD"`
	Keys     []service.Secret `env:"KEYS"`
	TLS      service.TLS
}

func load(t *testing.T, variables map[string]string) settings {
	t.Helper()
	var s settings
	if err := service.LoadFrom(&s, variables); err != nil {
		t.Fatal(err)
	}
	return s
}

func file(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestValuesWorkAsPeopleTypeThem(t *testing.T) {
	want := settings{
		Name: "jobs", Workers: 3, Timeout: 90 * time.Second, Size: 16 << 20, Trusted: true, Hosts: []string{"a", "b"},
		Password: `p@ss:w/rd#1"`, Keys: []service.Secret{"k1", "k2"}, TLS: service.TLS{CertFile: "c.pem"},
	}
	for _, wrap := range []string{"%s", "%s\r", "\ufeff%s", "  %s\t", "'%s'\r"} {
		variables := map[string]string{
			"NAME": "jobs", "WORKERS": "3", "TIMEOUT": "1M 30S", "SIZE": "16 mib", "TRUSTED": "Yes", "HOSTS": `"a", "b",`,
			"PASSWORD": `p@ss:w/rd#1"`, "KEYS": "k1 ,,k2", "TLS_CERT_FILE": "c.pem",
		}
		for name, value := range variables {
			variables[name] = fmt.Sprintf(wrap, value)
		}
		if got := load(t, variables); !reflect.DeepEqual(got, want) {
			t.Errorf("as %q: got %+v", wrap, got)
		}
	}
}

func TestEmptyVariablesAndZeroFieldsTakeTheDefaults(t *testing.T) {
	loaded := load(t, map[string]string{"NAME": "", "WORKERS": "2", "TIMEOUT": `""`, "SIZE": "\r", "PASSWORD_FILE": ""})
	written := settings{Workers: 2}
	if err := service.Defaults(&written); err != nil {
		t.Fatal(err)
	}
	want := settings{Name: "tasks", Workers: 2, Timeout: 5 * time.Second, Size: 1024}
	if !reflect.DeepEqual(loaded, want) || !reflect.DeepEqual(written, want) {
		t.Errorf("loaded %+v, written %+v", loaded, written)
	}
}

func TestBadValuesAreNamed(t *testing.T) {
	for want, variables := range map[string]map[string]string{
		`WORKERS is "many"; expected a whole number`:  {"WORKERS": "many", "TIMEOUT": "soon"},
		`TIMEOUT is "soon"; expected a duration`:      {"WORKERS": "many", "TIMEOUT": "soon"},
		`WORKERS is "0"; expected at least 1`:         {"WORKERS": "0"},
		`WORKERS is "101"; expected at most 100`:      {"WORKERS": "101"},
		`TIMEOUT is "0s"; expected at least 1ms`:      {"TIMEOUT": "0"},
		`SIZE is "big"; expected a size`:              {"SIZE": "big"},
		`SIZE is "1,5MB"; expected a size`:            {"SIZE": "1,5MB"},
		`TRUSTED is "maybe"; expected true or false`:  {"TRUSTED": "maybe"},
		`KEYS is "[hidden]"; expected a comma list`:   {"KEYS": " , "},
		`PASSWORD and PASSWORD_FILE are both set`:     {"PASSWORD": "a", "PASSWORD_FILE": "b"},
		`PASSWORD_FILE is "nowhere"; expected a read`: {"PASSWORD_FILE": "nowhere"},
		`expected a file that is not empty`:           {"KEYS_FILE": file(t, "\n")},
	} {
		if err := service.LoadFrom(new(settings), variables); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSecretsLoadFromFilesAndNeverPrint(t *testing.T) {
	s := load(t, map[string]string{"PASSWORD_FILE": file(t, "\ufeff 'hunter2' \r\n"), "KEYS_FILE": file(t, "hunter3\r\n\r\nhunter4\r\n")})
	if s.Password.Reveal() != " 'hunter2' " || !reflect.DeepEqual(s.Keys, []service.Secret{"hunter3", "hunter4"}) {
		t.Errorf("password %q, %d keys", s.Password.Reveal(), len(s.Keys))
	}
	encoded, _ := json.Marshal(s)
	if printed := fmt.Sprintf("%v %+v %#v %q %s", s, s, s, s.Password, encoded); strings.Contains(printed, "hunter") {
		t.Errorf("a secret shows in %s", printed)
	}
	if got := strings.Join(service.SecretNames(&s), " "); got != "PASSWORD PASSWORD_FILE KEYS KEYS_FILE" {
		t.Errorf("the secrets are %s", got)
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0": 0, "90": 90 * time.Second, "0.25": 250 * time.Millisecond, "7d": 168 * time.Hour, "1D12h": 36 * time.Hour,
		"30sec": 30 * time.Second, "1 Hour 5 min": 65 * time.Minute, "1.5 days": 36 * time.Hour,
	} {
		if got, err := service.ParseDuration(text); got != want || err != nil {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "-1", "NaN", "inf", "1e99", "d", "1d-1h", "1d5", "99999999d", "36500d2000000h", "1 month", "1s 10s 1m", "1 10 60", "1,5s", "1.2.3"} {
		if got, err := service.ParseDuration(text); err == nil {
			t.Errorf("%q was read as %s", text, got)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		want := time.Duration(rapid.Int64Min(0).Draw(t, "duration"))
		if got, err := service.ParseDuration(want.String()); got != want || err != nil {
			t.Fatalf("%s: got %s, %v", want, got, err)
		}
	})
}

func ExampleLoadFrom() {
	var cfg struct {
		Timeout time.Duration  `env:"TIMEOUT" envDefault:"5s"`
		Token   service.Secret `env:"TOKEN"`
	}
	err := service.LoadFrom(&cfg, map[string]string{"TIMEOUT": "90", "TOKEN": "hunter2"})
	fmt.Println(cfg.Timeout, cfg.Token, err)
	// Output: 1m30s [hidden] <nil>
}
