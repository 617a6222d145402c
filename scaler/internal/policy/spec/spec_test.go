package spec

import (
	"errors"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

func parseSpec(t *testing.T, fields string) (spec v1alpha1.QueueAutoscalerSpec) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	return spec
}

func TestNewNamesEveryMistake(t *testing.T) {
	for spec, want := range map[string][]string{
		"": {"maxReplicas"},
		"maxReplicas: 2, minReplicas: 3, concurrency: 0, pausedReplicas: -1":            {"concurrency", "minReplicas", "pausedReplicas"},
		"maxReplicas: 2, targetWait: 1s, targetMessagesPerWorker: 0":                    {"targetMessagesPerWorker", "targetWait"},
		"maxReplicas: 2, targetWait: 0s, idleAfter: -1s, warmUp: 9000h":                 {"idleAfter", "targetWait", "warmUp"},
		"maxReplicas: 2, maxDisruption: 101%, maxScaleUp: 0%":                           {"maxDisruption", "maxScaleUp"},
		"maxReplicas: 2, maxDisruption: '3', maxScaleUp: 0":                             {"maxDisruption", "maxScaleUp"},
		"maxReplicas: 2, secondsToProcessOneJob: -1, fallback: {after: -1s}":            {"fallback.after", "secondsToProcessOneJob"},
		"maxReplicas: 2, busyProbe: {path: busy, port: 70000}":                          {"busyProbe.path", "busyProbe.port"},
		"maxReplicas: 2, signals: [{query: up, setpoint: 1}, {setpoint: 0, slope: 11}]": {"signals[1].query", "signals[1].setpoint", "signals[1].slope"},
		`maxReplicas: 2, schedules: [{start: "61 * * * *", end: "0 0 30 2 *", timeZone: Mars/Olympus}]`: {
			"schedules[0]", "schedules[0].end", "schedules[0].start", "schedules[0].timeZone",
		},
		`maxReplicas: 2, schedules: [{start: "@daily", end: "0 0 * * *", timeZone: Local, minReplicas: 2, maxReplicas: 1}]`: {
			"schedules[0].minReplicas", "schedules[0].start", "schedules[0].timeZone",
		},
	} {
		_, err := New(parseSpec(t, spec))
		var joined interface{ Unwrap() []error }
		if !errors.As(err, &joined) {
			t.Errorf("%s: got %v", spec, err)
			continue
		}
		var got []string
		for _, mistake := range joined.Unwrap() {
			if field, ok := errors.AsType[*FieldError](mistake); ok && field.Expected != "" {
				got = append(got, field.Field)
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", spec, got, want)
		}
	}
}

func TestTheWaitRuleIsTheDefault(t *testing.T) {
	if p, err := New(parseSpec(t, "maxReplicas: 1")); err != nil || !p.UsesWaitRule() || p.TargetWait().Seconds() != 30 || p.Concurrency() != 1 {
		t.Errorf("got %+v", p)
	}
}
