// Package promlab runs a real Prometheus and promtool.
package promlab

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/weirscale/weir/internal/lab"
)

// Server is one Prometheus.
type Server struct {
	*lab.Process

	// Address is the host:port of its HTTP API.
	Address string

	dir string
}

// Sample is one series of a query's answer.
type Sample struct {
	Labels map[string]string
	Value  float64
}

// ScrapeConfig returns a configuration that scrapes each host:port four times
// a second. Prometheus takes about five seconds to begin.
func ScrapeConfig(targets ...string) string {
	return fmt.Sprintf(`global: {scrape_interval: 250ms, evaluation_interval: 250ms}
scrape_configs:
  - job_name: lab
    static_configs: [{targets: ["%s"]}]
`, strings.Join(targets, `", "`))
}

// Start starts Prometheus with the text of a prometheus.yml and more flags.
func Start(config string, flags ...string) (*Server, error) {
	return start(config, fstest.MapFS{}, flags)
}

func start(config string, data fs.FS, flags []string) (*Server, error) {
	path, err := lab.FindTool("prometheus")
	if err != nil {
		return nil, err
	}
	ports, err := lab.FreePorts(1)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "weir-prometheus-")
	if err != nil {
		return nil, err
	}
	s := &Server{Address: lab.Address(ports[0]), dir: dir}
	file := filepath.Join(dir, "prometheus.yml")
	if err = errors.Join(os.WriteFile(file, []byte(config), 0o600), os.CopyFS(filepath.Join(dir, "data"), data)); err == nil {
		s.Process, err = lab.StartProcess(lab.Command{
			Path: path,
			Args: append([]string{
				"--config.file=" + file,
				"--storage.tsdb.path=" + filepath.Join(dir, "data"),
				"--web.listen-address=" + s.Address,
			}, flags...),
			Ready: lab.Answers(s.URL() + "/-/ready"),
		})
	}
	if err != nil {
		_ = os.RemoveAll(dir)
		return nil, err
	}
	return s, nil
}

// New starts Prometheus for one test.
func New(t testing.TB, config string, flags ...string) *Server {
	t.Helper()
	s, err := Start(config, flags...)
	return lab.Own(t, s, err)
}

// WithHistory starts a Prometheus that scrapes nothing, and holds the samples of an OpenMetrics file.
func WithHistory(t testing.TB, file string, flags ...string) *Server {
	t.Helper()
	blocks := t.TempDir()
	if output, err := Promtool(t, "", "tsdb", "create-blocks-from", "openmetrics", file, blocks); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	s, err := start("", os.DirFS(blocks), flags)
	return lab.Own(t, s, err)
}

// URL returns the base URL of the HTTP API.
func (s *Server) URL() string { return "http://" + s.Address }

// Query evaluates an expression whose result is an instant vector.
func (s *Server) Query(expression string) ([]Sample, error) {
	body, err := lab.Get(s.URL() + "/api/v1/query?query=" + url.QueryEscape(expression))
	if err != nil {
		return nil, err
	}
	var answer struct {
		Data struct {
			Result []struct {
				Metric map[string]string  `json:"metric"`
				Value  [2]json.RawMessage `json:"value"`
			} `json:"result"`
		} `json:"data"`
	}
	if err := json.Unmarshal([]byte(body), &answer); err != nil {
		return nil, fmt.Errorf("%s is not an instant vector: %w", expression, err)
	}
	var samples []Sample
	for _, series := range answer.Data.Result {
		value, err := strconv.ParseFloat(strings.Trim(string(series.Value[1]), `"`), 64)
		if err != nil {
			return nil, err
		}
		samples = append(samples, Sample{Labels: series.Metric, Value: value})
	}
	return samples, nil
}

// Stop ends Prometheus and deletes its data.
func (s *Server) Stop() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
}

// Promtool runs promtool on some standard input and returns all its output.
func Promtool(t testing.TB, stdin string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), lab.Tool(t, "promtool"), args...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	return string(output), err
}
