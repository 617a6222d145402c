package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirscale/weir/scaler/internal/tools/simulate"
)

// backlogTrigger is how a trigger sizes a workload by its queue.
type backlogTrigger struct {
	perWorker float64
	readyOnly bool
}

// countsOnlyReady reports whether the call that KEDA makes for a trigger cannot see messages in flight.
// A RabbitMQ address in a Secret is taken to be AMQP.
func (s triggerSpec) countsOnlyReady() bool {
	overHTTP := s.Metadata["protocol"] == "http" || strings.HasPrefix(s.Metadata["host"], "http")
	return s.Type == "rabbitmq" && !overHTTP || strings.HasPrefix(s.Type, "redis") && !strings.HasSuffix(s.Type, "streams")
}

// Model returns the one ScaledObject among objects as the simulator's KEDA, and the settings that the model lacks.
func Model(objects []Object) (k simulate.KEDA, leftOut []string, err error) {
	scaled := slices.DeleteFunc(slices.Clone(objects), func(o Object) bool { return o.Kind != "ScaledObject" })
	if len(scaled) != 1 {
		return k, nil, fmt.Errorf("found %d ScaledObjects: expected one", len(scaled))
	}
	c := &conversion{source: scaled[0], catalog: newCatalog(objects)}
	converterFor(c.source)(c)
	var from scaledObjectSpec
	if len(c.failures) > 0 || !c.decodeSpec(&from) {
		return k, nil, errors.New(strings.Join(c.failures, "; "))
	}
	if len(c.backlogs) != 1 {
		return k, nil, fmt.Errorf("%d triggers give a backlog for each replica: expected one, since a run has one queue", len(c.backlogs))
	}

	spec, behavior := c.result.Spec, from.Advanced.HPA.Behavior
	k = simulate.StockKEDA(c.count("spec.minReplicaCount", from.MinReplicaCount, 0), spec.MaxReplicas)
	k.PerWorker, k.ReadyOnly = c.backlogs[0].perWorker, c.backlogs[0].readyOnly
	k.WindowSeconds, k.CooldownSeconds = int(spec.StabilizationWindow.Seconds()), int(spec.IdleAfter.Seconds())
	k.PollSeconds = max(int(c.count("spec.pollingInterval", from.PollingInterval, kedaPollingInterval)), 1)
	k.Up, k.Down = c.rate("scaleUp", behavior.ScaleUp), c.rate("scaleDown", behavior.ScaleDown)
	k.LimitGrowth = len(k.Up.Policies) == 0

	for _, t := range from.Triggers {
		for key, value := range t.Metadata {
			if strings.HasPrefix(key, "activation") && value != "0" {
				leftOut = append(leftOut, "the activation threshold")
			}
		}
	}
	for what, isSet := range map[string]bool{
		"the other triggers": len(from.Triggers) > 1, "idleReplicaCount": from.IdleReplicaCount != "", "scalingModifiers": len(from.Advanced.ScalingModifiers) > 0,
		"scaleUp.stabilizationWindowSeconds": cmp.Or(behavior.ScaleUp.Stabilization, "0") != "0",
		"metricType: Value":                  slices.ContainsFunc(from.Triggers, func(t triggerSpec) bool { return t.MetricType == "Value" }),
	} {
		if isSet {
			leftOut = append(leftOut, what)
		}
	}
	slices.Sort(leftOut)
	if len(c.failures) > 0 {
		err = errors.New(strings.Join(c.failures, "; "))
	}
	return k, slices.Compact(leftOut), err
}

func (c *conversion) rate(direction string, rules hpaRules) simulate.Rate {
	rate := simulate.Rate{Slowest: rules.SelectPolicy == "Min", Disabled: rules.SelectPolicy == "Disabled"}
	for _, p := range c.checkedPolicies(direction, rules) {
		rate.Policies = append(rate.Policies, simulate.RatePolicy{Amount: float64(p.amount), Percent: p.percent, PeriodSeconds: int(p.period)})
	}
	return rate
}
