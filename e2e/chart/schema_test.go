package chart_test

import (
	"os"
	"strings"
	"testing"
)

func TestMistakesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replica: 2":                                                      "replica",
		"scaler: {enable: false}":                                         "enable",
		"exporter: {image: {repo: a}}":                                    "repo",
		"exporter: {resources: {limit: {cpu: 1}}}":                        "limit",
		"serviceMonitor: {enabled: 'yes'}":                                "enabled",
		"queues: {a: {url: u, maxReplica: 5}}":                            "maxReplica",
		"queues: {a: {url: u, target: deployment/a}}":                     "maxReplicas",
		"queues: {a: {url: u, minReplicas: -1}}":                          "minReplicas",
		"queues: {a: {url: u, maxReplicas: 1.5}}":                         "maxReplicas",
		"queues: {a: {url: u, namespaces: []}}":                           "namespaces",
		"queues: {a: {url: u, discover: '*'}}":                            "discover",
		"queues: {a: {url: u, busyProbe: {path: /busy}}}":                 "port",
		"queues: {a: {url: {secretKeyRef: {name: n1}}}}":                  "key",
		"queues: {a: {url: {secretRef: {name: n1, key: k}}}}":             "secretRef",
		"queues: {a: {url: u, password: 1.10}}":                           "password",
		"queues: {a: {url: u, password: 12345678901234567890}}":           "put it in quotes",
		"queues: {Big_One: {url: u}}":                                     "Big_One",
		"queues: {order-management: {url: u}}":                            "does not end in -management",
		"brokers: {a: {url: u, target: deployment/a}}":                    "target",
		"namespaces: ['a,b']":                                             "namespaces",
		"scaler: {extraKinds: [{apiGroup: '*', resource: rollouts}]}":     "apiGroup",
		"scaler: {extraKinds: [{apiGroup: argoproj.io, resource: '*'}]}":  "resource",
		"scaler: {extraKinds: [{apiGroup: '', resource: secrets}]}":       "resource",
		"prometheusRule: {enabled: true, disabled: [WeirQueueUnreadble]}": "disabled",
	} {
		if _, err := release(t).Render(t.Context(), values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error that names %q", values, err, want)
		}
	}
}

func TestEveryValueHasAComment(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(chartDir + "/values.yaml")
	if err != nil {
		t.Fatal(err)
	}
	depth := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
	isComment := func(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") }
	var previous, parent string
	var parentHasComment bool
	for line := range strings.SplitSeq(string(text), "\n") {
		switch {
		case line == "" || isComment(line) || depth(line) > 2:
		case depth(line) == 0:
			parent, parentHasComment = line, isComment(previous)
			if !parentHasComment && !strings.HasSuffix(line, ":") {
				t.Errorf("no comment on %s", line)
			}
		case !parentHasComment && !isComment(previous):
			t.Errorf("no comment on %s%s", parent, line)
		}
		previous = line
	}
}
