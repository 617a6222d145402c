package rabbitlab

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/weirscale/weir/internal/lab"
)

// Permissions are the patterns of names that a user may touch in a virtual
// host. An empty pattern matches nothing.
type Permissions struct {
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

// Everything permits all names.
var Everything = Permissions{Configure: ".*", Write: ".*", Read: ".*"}

// API calls the management API as the administrator. The path follows /api/.
// The body is sent as JSON and the answer decoded into result; either may be nil.
func (s *Server) API(method, path string, body, result any) error {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(context.Background(), method, s.ManagementURL()+"/api/"+path, &payload)
	if err != nil {
		return err
	}
	request.SetBasicAuth(Username, Password)
	request.Header.Set("Content-Type", "application/json")
	answer, err := lab.Do(lab.HTTPClient, request)
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(answer, result)
}

// Path escapes and joins the parts of an API path.
func Path(parts ...string) string {
	escaped := make([]string, len(parts))
	for i, part := range parts {
		escaped[i] = url.PathEscape(part)
	}
	return strings.Join(escaped, "/")
}

// AddVhost creates a virtual host in which the administrator may do anything.
func (s *Server) AddVhost(name string) error {
	if err := s.API(http.MethodPut, Path("vhosts", name), struct{}{}, nil); err != nil {
		return err
	}
	return s.Permit(Username, name, Everything)
}

// NewVhost creates a virtual host with a name of its own, and deletes it after
// the test.
func (s *Server) NewVhost(t testing.TB) string {
	t.Helper()
	name := "test-" + strings.ToLower(rand.Text()[:8])
	lab.Require(t, s.AddVhost(name))
	t.Cleanup(func() {
		_ = s.API(http.MethodDelete, Path("vhosts", name), nil, nil) // the test may have stopped the server
	})
	return name
}

// SetUser creates a user, or changes its password and tags.
func (s *Server) SetUser(name, password string, tags ...string) error {
	user := struct {
		Password string `json:"password"`
		Tags     string `json:"tags"`
	}{password, strings.Join(tags, ",")}
	return s.API(http.MethodPut, Path("users", name), user, nil)
}

// Permit sets a user's permissions in a virtual host.
func (s *Server) Permit(user, vhost string, permissions Permissions) error {
	return s.API(http.MethodPut, Path("permissions", vhost, user), permissions, nil)
}

// SetPolicy applies a definition, such as {"expires": 5000}, to the queues
// whose names match a pattern.
func (s *Server) SetPolicy(vhost, name, pattern string, definition any) error {
	policy := struct {
		Pattern    string `json:"pattern"`
		ApplyTo    string `json:"apply-to"`
		Definition any    `json:"definition"`
	}{pattern, "queues", definition}
	return s.API(http.MethodPut, Path("policies", vhost, name), policy, nil)
}
