package docs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/promlab"
)

var exampleQuery = regexp.MustCompile(`(?m)query: (?:'(.*?)'|(.*))`)

// Each counter rises by 50 a second, and is scraped once a minute, as by default.
const busyService = `
      - {series: 'nginx_ingress_controller_requests{namespace="shop",service="api"}', values: 0+3000x10}
      - {series: 'http_requests_total{namespace="staging"}', values: 0+3000x10}
      - {series: 'container_cpu_usage_seconds_total{container="encoder"}', values: 0+3000x10}
      - {series: nginx_ingress_controller_build_info, values: 1x10}`

func TestTheExampleQueriesAreRightAtAScrapeAMinute(t *testing.T) {
	t.Parallel()
	tests := []byte("tests:\n  - interval: 1m\n    input_series:" + busyService + "\n    promql_expr_test:\n")
	for _, page := range []string{"idler", "wake-on-request", "prometheus", "queueautoscaler"} {
		text, err := os.ReadFile(filepath.Join(root, "docs", page+".md"))
		lab.Require(t, err)
		found := exampleQuery.FindAllStringSubmatch(string(text), -1)
		if len(found) == 0 {
			t.Errorf("%s has no query", page)
		}
		for _, match := range found {
			// After the last scrape the answer must be no data, and never zero.
			for at, want := range map[string]string{"8m": "[{value: 50}]", "8m59s": "[{value: 50}]", "20m": "[]"} {
				tests = fmt.Appendf(tests, "      - {expr: %q, eval_time: %s, exp_samples: %s}\n", "round("+match[1]+match[2]+")", at, want)
			}
		}
	}
	file := filepath.Join(t.TempDir(), "tests.yaml")
	lab.Require(t, os.WriteFile(file, tests, 0o600))
	if output, err := promlab.Promtool(t, "", "test", "rules", file); err != nil {
		t.Error(output)
	}
}
