package importer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	behaviorPath = "spec.advanced.horizontalPodAutoscalerConfig.behavior."
	// hpaStabilization is how many seconds an HPA waits before it scales down, by default.
	hpaStabilization = 300
	// hpaPeriod is how many seconds an HPA leaves between two changes.
	hpaPeriod = 15
)

type kedaAdvanced struct {
	Restore          string `yaml:"restoreToOriginalReplicaCount"`
	ScalingModifiers rest   `yaml:"scalingModifiers"`
	HPA              struct {
		Behavior struct {
			ScaleUp   hpaRules `yaml:"scaleUp"`
			ScaleDown hpaRules `yaml:"scaleDown"`
			Rest      rest     `yaml:",inline"`
		}
		Rest rest `yaml:",inline"`
	} `yaml:"horizontalPodAutoscalerConfig"`
	Rest rest `yaml:",inline"`
}

type hpaRules struct {
	Stabilization string `yaml:"stabilizationWindowSeconds"`
	SelectPolicy  string `yaml:"selectPolicy"`
	Policies      []struct {
		Type, Value   string
		PeriodSeconds string `yaml:"periodSeconds"`
	}
	Rest rest `yaml:",inline"`
}

// hpaPolicy is one policy of an HPA: so many pods, or percent of them, in a period.
type hpaPolicy struct {
	amount, period int32
	percent        bool
}

func (p hpaPolicy) limit() *intstr.IntOrString {
	if p.percent {
		return new(intstr.FromString(fmt.Sprintf("%d%%", p.amount)))
	}
	return new(intstr.FromInt32(p.amount))
}

func (p hpaPolicy) podsPerSecond(replicas int32) float64 {
	pods := float64(p.amount)
	if p.percent {
		pods *= float64(replicas) / 100
	}
	return pods / float64(p.period)
}

func (c *conversion) advanced(from kedaAdvanced) {
	if restore, _ := strconv.ParseBool(from.Restore); restore {
		c.note("spec.advanced.restoreToOriginalReplicaCount: no equivalent; KEDA will reset the size once, when the ScaledObject is deleted")
	}
	if len(from.ScalingModifiers) > 0 {
		c.note("spec.advanced.scalingModifiers: no equivalent; the triggers are converted as if there were no formula")
	}
	behavior := from.HPA.Behavior
	c.stabilization(behavior.ScaleDown.Stabilization)
	if c.count(behaviorPath+"scaleUp.stabilizationWindowSeconds", behavior.ScaleUp.Stabilization, 0) > 0 {
		c.note("%sscaleUp.stabilizationWindowSeconds: no equivalent; Weir scales up at once", behaviorPath)
	}
	c.policies(behavior.ScaleUp, behavior.ScaleDown)
	leaveOut(c, behaviorPath, behavior.Rest)
	leaveOut(c, "spec.advanced.horizontalPodAutoscalerConfig.", from.HPA.Rest)
	leaveOut(c, "spec.advanced.", from.Rest)
}

func (c *conversion) stabilization(text string) {
	const field = behaviorPath + "scaleDown.stabilizationWindowSeconds"
	spec := &c.result.Spec
	spec.ScaleDownDelay, spec.StabilizationWindow = seconds(hpaPeriod), seconds(c.count(field, text, hpaStabilization))
	// KEDA removes the last replica after the cooldown, whatever the HPA says.
	if spec.MinReplicas == 0 && spec.StabilizationWindow.Duration > spec.IdleAfter.Duration {
		c.note("%s (%s): became stabilizationWindow, which keeps the last replicas for longer than cooldownPeriod did", field, spec.StabilizationWindow.Duration)
	}
}

// policies gives each direction its limit and its window.
func (c *conversion) policies(upRules, downRules hpaRules) {
	spec := &c.result.Spec
	if down, found := c.pickPolicy("scaleDown", downRules); downRules.SelectPolicy == "Disabled" {
		if spec.MinReplicas > 0 {
			spec.MaxScaleDown = new(intstr.FromInt32(0))
		} else {
			// KEDA still goes to zero.
			spec.MaxDisruption = new(intstr.FromInt32(0))
			c.note("%sscaleDown.selectPolicy: became maxDisruption: 0, which lets workers go only once all are idle and the queues are empty", behaviorPath)
		}
	} else if found && (!down.percent || down.amount < 100) {
		spec.MaxScaleDown = down.limit()
		spec.DisruptionWindow = seconds(down.period)
		if spec.MinReplicas == 0 {
			c.note("%sscaleDown.policies: became maxScaleDown, which holds all the way to zero; KEDA went there in one step", behaviorPath)
		}
	}

	if up, found := c.pickPolicy("scaleUp", upRules); upRules.SelectPolicy == "Disabled" {
		c.note("%sscaleUp.selectPolicy: Disabled has no equivalent; Weir will scale up", behaviorPath)
	} else if found {
		spec.MaxScaleUp = up.limit()
		spec.ScaleUpWindow = seconds(up.period)
	}
}

func (c *conversion) checkedPolicies(direction string, rules hpaRules) (policies []hpaPolicy) {
	for i, policy := range rules.Policies {
		field := fmt.Sprintf("%s%s.policies[%d]", behaviorPath, direction, i)
		p := hpaPolicy{c.count(field+".value", policy.Value, 0), c.count(field+".periodSeconds", policy.PeriodSeconds, 0), policy.Type == "Percent"}
		if p.amount == 0 || p.period == 0 || !p.percent && policy.Type != "Pods" {
			c.fail("%s: expected the type Pods or Percent, and a value and periodSeconds above 0", field)
			continue
		}
		policies = append(policies, p)
	}
	return policies
}

// pickPolicy returns one policy to stand for all those of a direction.
func (c *conversion) pickPolicy(direction string, rules hpaRules) (hpaPolicy, bool) {
	path := behaviorPath + direction + "."
	leaveOut(c, path, rules.Rest)
	policies := c.checkedPolicies(direction, rules)
	if len(policies) == 0 || rules.SelectPolicy == "Disabled" {
		return hpaPolicy{}, false
	}
	largest := c.result.Spec.MaxReplicas
	faster := func(a, b hpaPolicy) int { return cmp.Compare(a.podsPerSecond(largest), b.podsPerSecond(largest)) }
	picked := slices.MaxFunc(policies, faster)
	if rules.SelectPolicy == "Min" {
		picked = slowest(policies, largest)
	}
	if len(policies) > 1 {
		c.note("%spolicies: Weir takes one, so it has %s in %d s, which is no faster than they were at any size", path, picked.limit(), picked.period)
	}
	return picked, true
}

// slowest returns a policy that breaks none of the others at any size up to largest.
func slowest(policies []hpaPolicy, largest int32) hpaPolicy {
	all := hpaPolicy{amount: math.MaxInt32, percent: slices.ContainsFunc(policies, func(p hpaPolicy) bool { return p.percent })}
	for _, p := range policies {
		if all.percent && !p.percent {
			p.amount = int32(min(max(100*int64(p.amount)/int64(max(largest, 1)), 1), math.MaxInt32))
		}
		all.amount, all.period = min(all.amount, p.amount), max(all.period, p.period)
	}
	return all
}
