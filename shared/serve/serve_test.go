package serve

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"github.com/weirscale/weir/shared/settings"
)

// start serves until the test ends, and checks that the server then stops cleanly.
func start(t *testing.T, webConfig string, ready func() error) (url string) {
	t.Helper()
	log := slog.New(slog.DiscardHandler)
	server, err := Listen(t.Context(), Config{Address: "127.0.0.1:0", WebConfigFile: webConfig}, log)
	if err != nil {
		t.Fatal(err)
	}
	stopped := make(chan error)
	go func() { stopped <- server.Serve(t.Context(), NewMux(NewRegistry(settings.Exporter), ready, log)) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
	return "http://" + server.Addr().String()
}

func expect(t *testing.T, url, header string, status int, text string) {
	t.Helper()
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, url, http.NoBody)
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("X-Padding", header)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = response.Body.Close() }()
	if body, _ := io.ReadAll(response.Body); response.StatusCode != status || !strings.Contains(string(body), text) {
		t.Errorf("%s: got %d %.200q, want %d and %q", url, response.StatusCode, body, status, text)
	}
}

func TestEndpointsAndLimits(t *testing.T) {
	url := start(t, "", func() error { return errors.New("still starting") })
	expect(t, url+"/metrics", "", http.StatusOK, "weir_exporter_build_info")
	expect(t, url+"/healthz", "", http.StatusOK, "ok")
	expect(t, url+"/readyz", "", http.StatusServiceUnavailable, "still starting")
	expect(t, url+"/healthz", strings.Repeat("x", 2*maxHeaderBytes), http.StatusRequestHeaderFieldsTooLarge, "")
}

func TestBasicAuthentication(t *testing.T) {
	hash, err := bcrypt.GenerateFromPassword([]byte("pw"), bcrypt.MinCost)
	file := filepath.Join(t.TempDir(), "web.yml")
	if err := errors.Join(err, os.WriteFile(file, []byte("basic_auth_users:\n  ops: "+string(hash)), 0o600)); err != nil {
		t.Fatal(err)
	}
	url := start(t, file, nil)
	expect(t, url+"/metrics", "", http.StatusUnauthorized, "")
	expect(t, strings.Replace(url, "//", "//ops:pw@", 1)+"/metrics", "", http.StatusOK, "go_goroutines")
}

func TestSettings(t *testing.T) {
	env := settings.Load(settings.Scaler, []string{"WEIR_LOG_LEVEL=Warn", "WEIR_LOG_FORMAT=JSON", "WEIR_WEB_CONFIG_FILE=" + t.TempDir()})
	var out strings.Builder
	log := NewLogger(env, &out)
	log.Info("hidden")
	log.Warn("shown")
	if got := out.String(); strings.Contains(got, "hidden") || !strings.Contains(got, `"msg":"shown"`) {
		t.Errorf("logged %s", got)
	}
	if MetricsConfig(env, ":1"); env.Err() == nil || !strings.Contains(env.Err().Error(), "1 bad setting:\n  WEIR_WEB_CONFIG_FILE") {
		t.Errorf("got %v", env.Err())
	}
}
