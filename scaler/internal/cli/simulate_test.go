package cli

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirscale/weir/scaler/internal/tools/simulate"
)

func simulateWith(t *testing.T, input string, args ...string) (string, error) {
	t.Helper()
	var out bytes.Buffer
	root := newRootCommand()
	root.SetArgs(append([]string{"simulate"}, args...))
	root.SetIn(strings.NewReader(input))
	root.SetOut(&out)
	err := root.ExecuteContext(t.Context())
	return out.String(), err
}

func TestSimulateRunsASpecOnATrace(t *testing.T) {
	spec, plot := filepath.Join(t.TempDir(), "spec.yaml"), filepath.Join(t.TempDir(), "plot.svg")
	object := "apiVersion: weir.dev/v1alpha1\nkind: QueueAutoscaler\nmetadata: {name: a}\nspec: {targetWait: 1m, maxReplicas: 50}\n"
	if err := os.WriteFile(spec, []byte(object), 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := simulateWith(t, "second,messages\n0,100\n60,200\n", "-", "--spec", spec, "--max-replicas", "4", "--plot", plot, "-o", "json")
	if err != nil {
		t.Fatal(err)
	}
	var got simulate.Comparison
	if err := json.Unmarshal([]byte(out), &got); err != nil || got.TargetWaitSeconds != 60 || len(got.Entries) != 3 {
		t.Fatalf("%v: %s", err, out)
	}
	for _, e := range got.Entries {
		if e.Messages != 300 || e.PeakReplicas != 4 {
			t.Errorf("%s: %d messages, and %d replicas at most", e.Scaler, e.Messages, e.PeakReplicas)
		}
	}
	text, err := os.ReadFile(plot)
	if lines := bytes.Count(text, []byte(`class="line`)); err != nil || xml.Unmarshal(text, new(struct{})) != nil || lines != 8 {
		t.Errorf("the plot has %d lines: %v", lines, err)
	}
	if _, err := simulateWith(t, object+"---\n"+object, "--shape", "burst", "--spec", "-"); err == nil || !strings.Contains(err.Error(), "2 documents") {
		t.Errorf("two autoscalers in --spec: %v", err)
	}
	if _, err := simulateWith(t, "0,1\n", "-", "--spec", spec, "--plot", spec); err == nil || !strings.Contains(err.Error(), "would overwrite") {
		t.Errorf("plotting over the spec: %v", err)
	}
}

func TestSimulateSaysWhatWouldHelp(t *testing.T) {
	out, err := simulateWith(t, "", "--shape", "burst", "--max-replicas", "5")
	if err != nil || !strings.Contains(out, "KEDA model, stock") || !strings.Contains(out, "more than maxReplicas allows (5)") {
		t.Errorf("%v: %s", err, out)
	}
}

func TestSimulateRefusesBadInput(t *testing.T) {
	for args, want := range map[string]string{
		"":                                     "either a trace file or --shape",
		"-":                                    `standard input: line 2: count "x" is not a number`,
		"--shape wave":                         "expected one of burst",
		"--shape burst --job-time 0s":          "--job-time",
		"--shape burst --factor 1e9":           "a run takes at most",
		"--shape burst --max-replicas 0":       "maxReplicas: expected",
		"--shape burst --max-replicas 9000000": "a run models at most",
		"--shape burst --spec -":               "expected a QueueAutoscaler",
	} {
		if _, err := simulateWith(t, "0,1\n5,x\n", strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", args, err, want)
		}
	}
}

func TestSimulateModelsTheUsersOwnScaledObject(t *testing.T) {
	const object = `{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: a}, spec: {scaleTargetRef: {name: a}, maxReplicaCount: 7,
triggers: [{type: redis, metadata: {address: "redis:6379", listName: a, listLength: "2"}}]}}`
	out, err := simulateWith(t, object, "--shape", "burst", "--keda", "-", "-o", "json")
	var got simulate.Comparison
	if err != nil || json.Unmarshal([]byte(out), &got) != nil || len(got.Entries) != 4 {
		t.Fatalf("%v: %s", err, out)
	}
	if own := got.Entries[3]; own.Scaler != "keda-own" || own.PeakReplicas != 7 || !strings.Contains(own.Label, "2 a worker, 300 s window, ready only") {
		t.Errorf("got %+v", own)
	}
}
