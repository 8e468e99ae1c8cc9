package ui

import (
	"io/fs"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/harelane/harelane/pkg/message"
)

func get(t *testing.T, target, etag string) *httptest.ResponseRecorder {
	t.Helper()
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, target, nil)
	request.Header.Set("If-None-Match", etag)
	response := httptest.NewRecorder()
	Handler().ServeHTTP(response, request)
	return response
}

func TestFilesAreServedWithTheirTypeAndThePolicy(t *testing.T) {
	for target, contentType := range map[string]string{
		"/":              "text/html",
		"/js/main.js":    "text/javascript",
		"/css/theme.css": "text/css",
		"/logo.svg":      "image/svg+xml",
	} {
		header := get(t, target, "").Header()
		if got := header.Get("Content-Type"); !strings.HasPrefix(got, contentType) {
			t.Errorf("%s has type %q, want %s", target, got, contentType)
		}
		if got := header.Get("Content-Security-Policy"); !strings.HasPrefix(got, "default-src 'none'") {
			t.Errorf("%s has the policy %q", target, got)
		}
	}
}

func TestOnlyFilesAreServed(t *testing.T) {
	for _, target := range []string{"/js", "/js/", "/missing.js", "/../ui.go"} {
		if status := get(t, target, "").Code; status != http.StatusNotFound {
			t.Errorf("%s answers %d, want 404", target, status)
		}
	}
}

func TestAnUnchangedFileIsNotSentAgain(t *testing.T) {
	etag := get(t, "/js/main.js", "").Header().Get("ETag")
	if status := get(t, "/js/main.js", etag).Code; status != http.StatusNotModified {
		t.Errorf("the same file answers %d, want 304", status)
	}
	if status := get(t, "/js/dom.js", etag).Code; status != http.StatusOK {
		t.Errorf("another file answers %d, want 200", status)
	}
}

func TestEverythingThatThePageLoadsIsEmbedded(t *testing.T) {
	references := regexp.MustCompile(`(?:from |href=|src=)"([^"]+)"`)
	err := fs.WalkDir(files, "static", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, name)
		for _, match := range references.FindAllStringSubmatch(string(content), -1) {
			if _, err := fs.Stat(files, path.Join(path.Dir(name), match[1])); err != nil {
				t.Errorf("%s refers to %s, which is not embedded", name, match[1])
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestReplayKnowsEveryHeaderOfADeadLetter(t *testing.T) {
	envelope := get(t, "/js/envelope.js", "").Body.String()
	var job message.Message
	for _, failed := range []message.Message{job.Retry("no"), job.Dead(message.Death{})} {
		for name := range failed.Headers {
			if !strings.Contains(envelope, `"`+name+`",`) {
				t.Errorf("a replay would keep %s", name)
			}
		}
	}
}
