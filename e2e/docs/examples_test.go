// Package docs_test tries every YAML example in README.md and docs/*.md.
//
// An example that no rule here fits fails the test. To exempt one, put
// <!-- not tested: REASON --> on the line before it.
package docs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/common/model"

	"github.com/weirscale/weir/internal/lab"
)

const root = "../.."

type example struct {
	line int
	text string
}

var (
	yamlFence = regexp.MustCompile("^( *)```ya?ml\\b")
	exemption = regexp.MustCompile(`^\s*<!-- not tested: \S.* -->\s*$`)
)

func examplesIn(page string) []example {
	var found []example
	lines := strings.Split(page, "\n")
	for i, line := range lines {
		fence := yamlFence.FindStringSubmatch(line)
		if fence == nil || i > 0 && exemption.MatchString(lines[i-1]) {
			continue
		}
		var text strings.Builder
		for _, inner := range lines[i+1:] {
			if strings.TrimSpace(inner) == "```" {
				break
			}
			text.WriteString(strings.TrimPrefix(inner, fence[1]) + "\n")
		}
		found = append(found, example{line: i + 1, text: text.String()})
	}
	return found
}

func TestExamplesAreFound(t *testing.T) {
	page := "```yaml\na: 1\n```\n```sh\nls\n```\n1. Item\n   ```yml title\n   b:\n     c: 2\n   ```\n" +
		"<!-- not tested: output -->\n```yaml\nd: 3\n```\n"
	want := []example{{1, "a: 1\n"}, {8, "b:\n  c: 2\n"}}
	if diff := cmp.Diff(want, examplesIn(page), cmp.AllowUnexported(example{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestEveryExampleWorks(t *testing.T) {
	t.Parallel()
	pages, err := filepath.Glob(root + "/docs/*.md")
	lab.Require(t, err)
	readme, err := filepath.Glob(root + "/README.md")
	lab.Require(t, err)
	count := 0
	for _, page := range append(pages, readme...) {
		text, err := os.ReadFile(page)
		lab.Require(t, err)
		for _, e := range examplesIn(string(text)) {
			count++
			t.Run(fmt.Sprintf("%s:%d", filepath.Base(page), e.line), func(t *testing.T) {
				t.Parallel()
				if err := try(t, e.text); err != nil {
					t.Errorf("%v\n%s", err, e.text)
				}
			})
		}
	}
	if count == 0 {
		t.Error("found no example")
	}
}

func TestWrongExamplesAreCaught(t *testing.T) {
	t.Parallel()
	const autoscaler = "kind: QueueAutoscaler\nmetadata: {name: a}\nspec: {scaleTargetRef: {name: a}, queues: [{name: a}], maxReplicas: 1"
	for text, want := range map[string]string{
		"apiVersion: weir.dev/v1alpha1\n" + autoscaler + ", targetWeight: 1s}": "targetWeight",
		"apiVersion: weir.dev/v1alpha1\n" + autoscaler + ", minReplicas: 2}":   "must not exceed",
		"apiVersion: weir.io/v1alpha1\n" + autoscaler + "}":                    "weir.io",
		"spec: {busyProbe: {path: busy, port: 80}}":                            "busyProbe.path",
		"targetWait: soon":                         "must be a duration",
		"status: {currentReplica: 1}":              "currentReplica",
		"queues: {a: {url: u, maxReplica: 1}}":     "maxReplica",
		"tolerations: [{operatr: Exists}]":         "operatr",
		"groups: [{name: a, rules: [{alert: A}]}]": "expr",
		"colour: blue":                             "no rule",
		"a: 1\na: 2":                               "already set",
	} {
		if err := try(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want an error with %q", text, err, want)
		}
	}
}

var rangeSelector = regexp.MustCompile(`\b(?:i?rate|increase)\([^\[\n]*\[(\w+)\]`)

// With fewer than two samples in its range a rate has no data, and Prometheus scrapes once a minute by default.
func TestEveryRateSpansFourDefaultScrapes(t *testing.T) {
	t.Parallel()
	found := 0
	for _, pattern := range []string{"README.md", "docs/*.md", "charts/weir/files/*", "scaler/internal/tools/importer/*.go"} {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		lab.Require(t, err)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			lab.Require(t, err)
			for _, match := range rangeSelector.FindAllStringSubmatch(string(text), -1) {
				found++
				if span, err := model.ParseDuration(match[1]); err != nil || time.Duration(span) < 4*time.Minute {
					t.Errorf("%s has %s", path, match[0])
				}
			}
		}
	}
	if found == 0 {
		t.Error("found no rate")
	}
}
