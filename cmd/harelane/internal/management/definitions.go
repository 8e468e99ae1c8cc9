package management

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/harelane/harelane/pkg/batch"
)

// maxDefinitions is several times what a broker with 100,000 queues exports.
const maxDefinitions = 256 << 20

// Definitions is a definitions.json. It stays loosely typed so that whatever
// a broker exports reaches the next one unchanged.
type Definitions map[string]any

// Object is one entry of a section, such as a queue or a user.
type Object = map[string]any

// ReadDefinitions parses a file, also as Windows tools save it (BOM, UTF-16).
func ReadDefinitions(r io.Reader) (Definitions, error) {
	data, err := io.ReadAll(io.LimitReader(batch.Decode(r), maxDefinitions+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxDefinitions {
		return nil, fmt.Errorf("larger than %s; import it in parts", humanize.IBytes(maxDefinitions))
	}

	if err := batch.CheckJSON(data, 1); err != nil {
		return nil, err
	}
	var definitions Definitions
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&definitions); err != nil || definitions == nil {
		return nil, errors.New("expected a JSON object, as `harelane definitions export` writes")
	}
	return definitions, nil
}

// Section returns the entries under a key such as "queues".
func (d Definitions) Section(name string) []Object {
	if objects, ok := d[name].([]Object); ok {
		return objects
	}
	entries, _ := d[name].([]any)
	objects := make([]Object, 0, len(entries))
	for _, entry := range entries {
		if object, ok := entry.(Object); ok {
			objects = append(objects, object)
		}
	}
	return objects
}

// Summary counts the entries, as in "users: 1, queues: 2".
func (d Definitions) Summary() string {
	var counts []string
	for _, name := range []string{"vhosts", "users", "permissions", "policies", "exchanges", "queues", "bindings"} {
		if n := len(d.Section(name)); n > 0 {
			counts = append(counts, fmt.Sprintf("%s: %d", name, n))
		}
	}
	if counts == nil {
		return "nothing"
	}
	return strings.Join(counts, ", ")
}

// Export returns the whole broker's definitions, or those of vhost if it is set.
func (c *Client) Export(vhost string) (Definitions, error) {
	var definitions Definitions
	err := c.get(definitionsPath(vhost), &definitions)
	return definitions, err
}

// Import adds definitions to the broker, all into vhost if it is set.
func (c *Client) Import(definitions Definitions, vhost string) error {
	body, err := json.Marshal(definitions)
	if err != nil {
		return err
	}
	return done(c.send(http.MethodPost, definitionsPath(vhost), bytes.NewReader(body)))
}

func definitionsPath(vhost string) string {
	if vhost == "" {
		return "definitions"
	}
	return "definitions/" + url.PathEscape(vhost)
}
