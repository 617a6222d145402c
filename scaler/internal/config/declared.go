package config

import (
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
	"github.com/weirscale/weir/scaler/internal/policy"
	"github.com/weirscale/weir/scaler/internal/policy/spec"
	"github.com/weirscale/weir/shared/settings"
)

// declared reads the autoscaler that a queue's variables describe. Values are
// only parsed here; whether they make a valid spec is for the policy to say.
func declared(queue *settings.Group, namespace string) v1alpha1.QueueAutoscaler {
	v := variables{queue}
	spec := v1alpha1.QueueAutoscalerSpec{
		Queues:                  []v1alpha1.QueueRef{{Name: queue.Name}},
		MinReplicas:             ptr.Deref(v.count(settings.MinReplicas, 0), 0),
		MaxReplicas:             ptr.Deref(v.count(settings.MaxReplicas, 1), math.MaxInt32),
		TargetWait:              v.duration(settings.TargetWait),
		TargetMessagesPerWorker: v.count(settings.TargetMessagesPerWorker, 1),
		Concurrency:             v.count(settings.Concurrency, 1),
		MaxDisruption:           v.countOrText(settings.MaxDisruption),
		DisruptionWindow:        v.duration(settings.DisruptionWindow),
		ScaleUpWindow:           v.duration(settings.ScaleUpWindow),
		MaxScaleUp:              v.countOrText(settings.MaxScaleUp),
		MaxScaleDown:            v.countOrText(settings.MaxScaleDown),
		StabilizationWindow:     v.duration(settings.StabilizationWindow),
		ScaleDownDelay:          v.duration(settings.ScaleDownDelay),
		IdleAfter:               v.duration(settings.IdleAfter),
		WarmUp:                  v.duration(settings.WarmUp),
		Paused:                  queue.Get(settings.Paused).Bool(false),
		PausedReplicas:          v.count(settings.PausedReplicas, 0),
		DryRun:                  queue.Get(settings.DryRun).Bool(false),
		MaxBusyWait:             v.duration(settings.MaxBusyWait),
		ExcludeInFlight:         queue.Get(settings.ExcludeInFlight).Bool(false),
		ReplicasOnDelete:        v.count(settings.ReplicasOnDelete, 0),
	}
	if v.anySet(settings.BudgetName, settings.BudgetCost) {
		v.require(settings.BudgetName, "the name of a ReplicaBudget")
		spec.Budget = &v1alpha1.BudgetRef{Name: queue.Get(settings.BudgetName).Text("unset"), Cost: v.count(settings.BudgetCost, 1)}
	}
	if seconds := queue.Get(settings.SecondsToProcessOneJob); seconds.IsSet() {
		spec.SecondsToProcessOneJob = new(seconds.Float(0, 0, 365*24*3600))
	}
	if v.anySet(settings.FallbackReplicas, settings.FallbackAfter) {
		v.require(settings.FallbackReplicas, "the size to fall back to")
		spec.Fallback = &v1alpha1.Fallback{Replicas: ptr.Deref(v.count(settings.FallbackReplicas, 0), 0), After: v.duration(settings.FallbackAfter)}
	}
	if v.anySet(settings.BusyProbePath, settings.BusyProbePort, settings.BusyProbeMetric) {
		v.require(settings.BusyProbePath, "the probe's path, such as /busy")
		v.require(settings.BusyProbePort, "the probe's port")
		spec.BusyProbe = &v1alpha1.BusyProbe{
			Path:   queue.Get(settings.BusyProbePath).Text("/"),
			Metric: queue.Get(settings.BusyProbeMetric).Text(""),
			Port:   ptr.Deref(v.countOrText(settings.BusyProbePort), intstr.FromInt32(1)),
		}
	}
	v.require(settings.Target, targetForm)
	v.require(settings.MaxReplicas, "the most replicas to run")
	namespace, spec.ScaleTargetRef = target(queue.Get(settings.Target), namespace)

	_, err := policy.New(spec)
	v.rejectFields(err)
	return v1alpha1.QueueAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: v1alpha1.DeclaredPrefix + queue.Name}, Spec: spec}
}

const targetForm = "[namespace/]kind/name, such as deployment/order-worker"

func target(setting settings.Setting, namespace string) (string, v1alpha1.TargetRef) {
	if !setting.IsSet() {
		return namespace, v1alpha1.TargetRef{}
	}
	parts := strings.Split(setting.Text(""), "/")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) == 2 {
		parts = append([]string{namespace}, parts...)
	}
	if len(parts) != 3 || len(validation.IsDNS1123Label(parts[0])) > 0 ||
		len(validation.IsDNS1123Subdomain(strings.ToLower(parts[1]))) > 0 || len(validation.IsDNS1123Subdomain(parts[2])) > 0 {
		setting.Expect(targetForm)
		return namespace, v1alpha1.TargetRef{}
	}
	return parts[0], v1alpha1.TargetRef{Kind: parts[1], Name: parts[2]}
}

// variables reads optional spec fields: nil means unset, or wrong and noted.
type variables struct{ *settings.Group }

func (v variables) count(suffix settings.Suffix, least int) *int32 {
	if number := v.Get(suffix).Int(-1, least, math.MaxInt32); number >= 0 {
		return new(int32(number))
	}
	return nil
}

func (v variables) duration(suffix settings.Suffix) *v1alpha1.Duration {
	if length := v.Get(suffix).Duration(-1, 0); length >= 0 {
		return v1alpha1.NewDuration(length)
	}
	return nil
}

func (v variables) countOrText(suffix settings.Suffix) *intstr.IntOrString {
	text := strings.ReplaceAll(v.Get(suffix).Text(""), " %", "%")
	if text == "" {
		return nil
	}
	if number, err := strconv.ParseInt(text, 10, 32); err == nil {
		return new(intstr.FromInt32(int32(number)))
	}
	return new(intstr.FromString(text))
}

func (v variables) anySet(suffixes ...settings.Suffix) bool {
	return slices.ContainsFunc(suffixes, func(s settings.Suffix) bool { return v.Get(s).IsSet() })
}

func (v variables) require(suffix settings.Suffix, expected string) {
	if !v.Get(suffix).IsSet() {
		v.Reject(suffix, "not set; expected %s", expected)
	}
}

var wordBreak = regexp.MustCompile(`([a-z])\.?([A-Z])|\.`)

// rejectFields notes each of the policy's complaints against the field's variable.
func (v variables) rejectFields(err error) {
	var joined interface{ Unwrap() []error }
	if !errors.As(err, &joined) {
		return
	}
	for _, mistake := range joined.Unwrap() {
		if field, ok := errors.AsType[*spec.FieldError](mistake); ok {
			suffix := strings.ToUpper(wordBreak.ReplaceAllString(field.Field, "${1}_${2}"))
			v.Get(settings.Suffix(suffix)).Expect(field.Expected)
		}
	}
}
