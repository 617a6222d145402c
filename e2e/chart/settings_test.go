package chart_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirscale/weir/shared/settings"
)

func groupVariables(env map[string]string) map[string]string {
	maps.DeleteFunc(env, func(name, _ string) bool {
		return !strings.HasPrefix(name, "WEIR_QUEUE_") && !strings.HasPrefix(name, "WEIR_BROKER_")
	})
	return env
}

// keyOf spells MAX_REPLICAS as maxReplicas.
func keyOf(suffix string) string {
	words := strings.Split(strings.ToLower(suffix), "_")
	for i := 1; i < len(words); i++ {
		words[i] = strings.ToUpper(words[i][:1]) + words[i][1:]
	}
	return strings.Join(words, "")
}

// This fails when a program gains a setting that the chart cannot give it.
func TestEverySettingReachesItsProgramAlone(t *testing.T) {
	t.Parallel()
	want := map[settings.Program]map[string]string{settings.Exporter: {}, settings.Scaler: {}}
	var values strings.Builder
	for section, kind := range map[string]settings.Kind{"queues": settings.Queue, "brokers": settings.Broker} {
		fmt.Fprintf(&values, "%s:\n  big-1:\n", section)
		nested := map[string][]string{}
		for _, entry := range settings.Table() {
			if entry.Only != "" && entry.Only != kind {
				continue
			}
			suffix := string(entry.Suffix)
			variable := fmt.Sprintf("WEIR_%s_BIG_1_%s", kind, suffix)
			want[entry.Program][variable] = "<all/" + suffix + ">"
			line := fmt.Sprintf("%s: {secretKeyRef: {name: all, key: %s}}", keyOf(suffix), suffix)
			if rest := strings.TrimPrefix(line, entry.Parent); entry.Parent != "" {
				nested[entry.Parent] = append(nested[entry.Parent], strings.ToLower(rest[:1])+rest[1:])
			} else {
				fmt.Fprintf(&values, "    %s\n", line)
			}
			if entry.Secret {
				want[entry.Program][variable+"_FILE"] = "/vault/" + suffix
				fmt.Fprintf(&values, "    %sFile: /vault/%s\n", keyOf(suffix), suffix)
			}
		}
		for key, fields := range nested {
			fmt.Fprintf(&values, "    %s: {%s}\n", key, strings.Join(fields, ", "))
		}
	}
	pod := podOf(t, render(t, values.String()))
	for program, variables := range want {
		got := groupVariables(environment(containerOf(t, pod, string(program))))
		if diff := cmp.Diff(variables, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", program, diff)
		}
	}
}

func TestOddTextArrivesUnchanged(t *testing.T) {
	t.Parallel()
	texts := []string{
		`$(HOME)`, `pa$$word$`, `$$(x)`, `{{ .Release.Name }}`, `<no value>`, `a: b # c`, `"'\`, "line\n---\nkind: Pod\n",
		"\ttab and space ", "naïve 水 🌊", "\x7f\u0085\u2028", "null", "true", "0123", "1e3", "%s%d", "",
	}
	values, want := "queues:\n", map[string]string{}
	for i, text := range texts {
		values += fmt.Sprintf("  q%d: {url: u, password: %s}\n", i, strconv.QuoteToASCII(text))
		want[fmt.Sprintf("WEIR_QUEUE_Q%d_URL", i)] = "u"
		want[fmt.Sprintf("WEIR_QUEUE_Q%d_PASSWORD", i)] = text
	}
	got := groupVariables(environment(containerOf(t, podOf(t, render(t, values)), "exporter")))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestNumbersAndSwitchesArriveUnchanged(t *testing.T) {
	t.Parallel()
	pod := podOf(t, render(t, `
queues:
  a:
    url: u
    password: 123456789012345
    namespaces: [shop, mail]
    target: deployment/a
    minReplicas: 0
    maxReplicas: 2000000000
    secondsToProcessOneJob: 0.25
    maxDisruption: 10%
    pausedReplicas: 0
    dryRun: false
    idleAfter: null
    fallback: {replicas: 1, after: null}
exporter:
  env: [{name: BIG, value: 10000000}]
`, "--set", "queues.a.username=9007199254740993"))
	got := environment(containerOf(t, pod, "exporter"))
	maps.Copy(got, environment(containerOf(t, pod, "scaler")))
	if got["BIG"] != "10000000" {
		t.Errorf("BIG = %q", got["BIG"])
	}
	want := map[string]string{}
	for suffix, value := range map[string]string{
		"URL": "u", "USERNAME": "9007199254740993", "PASSWORD": "123456789012345", "NAMESPACES": "shop,mail",
		"TARGET": "deployment/a", "MIN_REPLICAS": "0", "MAX_REPLICAS": "2000000000", "SECONDS_TO_PROCESS_ONE_JOB": "0.25",
		"MAX_DISRUPTION": "10%", "PAUSED_REPLICAS": "0", "DRY_RUN": "false", "FALLBACK_REPLICAS": "1",
	} {
		want["WEIR_QUEUE_A_"+suffix] = value
	}
	if diff := cmp.Diff(want, groupVariables(got)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestFileSettingsAreMountedInTheExporterAlone(t *testing.T) {
	t.Parallel()
	pod := podOf(t, render(t, `
queues:
  a:
    url: u
    passwordFile: {secretKeyRef: {name: rabbit, key: password}}
    tlsCaFile: {configMapKeyRef: {name: trust, key: ca.crt}}
`))
	exporter := containerOf(t, pod, "exporter")
	if len(exporter.VolumeMounts) != 1 || exporter.VolumeMounts[0].SubPath != "" {
		t.Fatalf("want one mount, and no subPath, which the kubelet never refreshes: %+v", exporter.VolumeMounts)
	}
	mount := exporter.VolumeMounts[0]
	files := map[string]string{}
	for _, volume := range pod.Spec.Volumes {
		if volume.Name != mount.Name {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if s := source.Secret; s != nil {
				files[path.Join(mount.MountPath, s.Items[0].Path)] = "secret " + s.Name + "/" + s.Items[0].Key
			}
			if c := source.ConfigMap; c != nil {
				files[path.Join(mount.MountPath, c.Items[0].Path)] = "configmap " + c.Name + "/" + c.Items[0].Key
			}
		}
	}
	env := environment(exporter)
	got := []string{files[env["WEIR_QUEUE_A_PASSWORD_FILE"]], files[env["WEIR_QUEUE_A_TLS_CA_FILE"]]}
	if diff := cmp.Diff([]string{"secret rabbit/password", "configmap trust/ca.crt"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if scaler, _ := json.Marshal(containerOf(t, pod, "scaler")); strings.Contains(string(scaler), mount.MountPath) {
		t.Errorf("the scaler sees the exporter's files: %s", scaler)
	}
}

func TestScalerSettings(t *testing.T) {
	t.Parallel()
	pod := podOf(t, render(t, `
fullnameOverride: dam
namespaces: [shop, mail]
logLevel: debug
logFormat: json
webConfig: {secretName: web}
scaler:
  selector: team in (a,b)
  prometheusUrl: http://prometheus:9090
  prometheusConfig: {secretName: thanos}
  prometheusNamespaces: [shop, mail]
  statusPage: open
  idlerFields:
    - {apiGroup: batch, kind: Job, resource: jobs, path: /spec/suspend}
    - {apiGroup: "", kind: Service, resource: services, path: /spec/type}
`))
	want := map[string]string{
		settings.MetricsAddress:       ":9482",
		settings.LogLevel:             "debug",
		settings.LogFormat:            "json",
		settings.WebConfigFile:        "/etc/weir/web/web-config.yaml",
		settings.ScalerName:           "dam",
		settings.PrometheusConfigFile: "/etc/weir/prometheus/http-config.yaml",
		settings.PodNamespace:         "home",
		settings.ScalerNamespaces:     "shop,mail",
		settings.Selector:             "team in (a,b)",
		settings.PrometheusURL:        "http://prometheus:9090",
		settings.StatusPage:           "open",
		settings.PrometheusNamespaces: "shop,mail",
		settings.IdlerFields:          "Job.batch:/spec/suspend,Service:/spec/type",
	}
	if diff := cmp.Diff(want, environment(containerOf(t, pod, "scaler"))); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestNoIdlerFieldsIsNotTakenForTheDefault(t *testing.T) {
	t.Parallel()
	scaler := containerOf(t, podOf(t, render(t, "scaler: {idlerFields: []}")), "scaler")
	if got := environment(scaler)[settings.IdlerFields]; got != "none" {
		t.Errorf("got %q", got)
	}
}
