package importer

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirscale/weir/scaler/internal/tools/simulate"
)

func modelOf(t *testing.T, spec string) (simulate.KEDA, []string, error) {
	t.Helper()
	objects, err := Read(strings.NewReader("{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: a}, spec: {scaleTargetRef: {name: a}, " + spec + "}}"))
	if err != nil {
		t.Fatal(err)
	}
	return Model(objects)
}

func TestAScaledObjectBecomesTheSimulatorsKEDA(t *testing.T) {
	const rabbit = "{type: rabbitmq, metadata: {queueName: a, mode: QueueLength, value: '2.5', activationValue: '3', host: '%s://rabbit'}}"
	got, leftOut, err := modelOf(t, "minReplicaCount: 1, maxReplicaCount: 40, pollingInterval: 5, cooldownPeriod: 60, "+
		"advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleUp: {policies: [{type: Percent, value: 900, periodSeconds: 15}]}, scaleDown: {stabilizationWindowSeconds: 120, selectPolicy: Disabled}}}}, "+
		"triggers: ["+strings.Replace(rabbit, "%s", "amqp", 1)+", {type: cpu, metricType: Utilization, metadata: {value: '50'}}]")
	want := simulate.KEDA{
		MinReplicas: 1, MaxReplicas: 40, PerWorker: 2.5, ReadyOnly: true, WindowSeconds: 120, CooldownSeconds: 60, PollSeconds: 5,
		Up: simulate.Rate{Policies: []simulate.RatePolicy{{Amount: 900, Percent: true, PeriodSeconds: 15}}}, Down: simulate.Rate{Disabled: true},
	}
	if diff := cmp.Diff(want, got) + cmp.Diff([]string{"the activation threshold", "the other triggers"}, leftOut); err != nil || diff != "" {
		t.Errorf("error %v (-want +got):\n%s", err, diff)
	}

	got, _, err = modelOf(t, "triggers: ["+strings.Replace(rabbit, "%s", "http", 1)+"]")
	want = simulate.StockKEDA(0, 100)
	want.PerWorker = 2.5
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("with defaults: error %v (-want +got):\n%s", err, diff)
	}
}

func TestAScaledObjectThatCannotBeModelledIsRefused(t *testing.T) {
	const list = "{type: redis, metadata: {address: 'redis:6379', listName: a}}"
	for spec, want := range map[string]string{
		"triggers: [" + list + ", " + list + "]":                                   "2 triggers",
		"triggers: [{type: cpu, metricType: Utilization, metadata: {value: '5'}}]": "0 triggers",
		"pollingInterval: soon, triggers: [" + list + "]":                          "spec.pollingInterval",
	} {
		if _, _, err := modelOf(t, spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}
