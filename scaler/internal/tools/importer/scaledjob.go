package importer

import (
	"cmp"
	"encoding/json"
	"strings"

	goyaml "go.yaml.in/yaml/v3"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

const (
	kedaJobsHistory    = 100
	longestCronJobName = 52
	// neverUsed is there because a CronJob must have a schedule, even while it is suspended.
	neverUsed = "0 0 1 1 *"
)

type scaledJobSpec struct {
	JobTargetRef    goyaml.Node `yaml:"jobTargetRef"`
	EnvContainer    string      `yaml:"envSourceContainerName"`
	PollingInterval string      `yaml:"pollingInterval"`
	Succeeded       string      `yaml:"successfulJobsHistoryLimit"`
	Failed          string      `yaml:"failedJobsHistoryLimit"`
	MinReplicaCount string      `yaml:"minReplicaCount"`
	MaxReplicaCount string      `yaml:"maxReplicaCount"`
	ScalingStrategy rest        `yaml:"scalingStrategy"`
	Rollout         rest
	RolloutStrategy string `yaml:"rolloutStrategy"`
	Triggers        []triggerSpec
	Rest            rest `yaml:",inline"`
}

// scaledJob makes a suspended CronJob of the template, and an autoscaler for it.
func (c *conversion) scaledJob() {
	var from scaledJobSpec
	if !c.decodeSpec(&from) {
		return
	}
	name, namespace := c.source.Metadata.Name, c.source.Metadata.Namespace
	if len(name) > longestCronJobName {
		c.fail("metadata.name: a CronJob's name has at most %d characters", longestCronJobName)
	}
	c.cronJob = &batchv1.CronJob{
		TypeMeta: metav1.TypeMeta{APIVersion: batchv1.SchemeGroupVersion.String(), Kind: "CronJob"}, ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace},
		Spec: batchv1.CronJobSpec{
			Schedule: neverUsed, Suspend: new(true), JobTemplate: batchv1.JobTemplateSpec{Spec: c.jobSpec(from.JobTargetRef)},
			SuccessfulJobsHistoryLimit: new(c.count("spec.successfulJobsHistoryLimit", from.Succeeded, kedaJobsHistory)),
			FailedJobsHistoryLimit:     new(c.count("spec.failedJobsHistoryLimit", from.Failed, kedaJobsHistory)),
		},
	}
	spec := &c.result.Spec
	spec.ScaleTargetRef = v1alpha1.TargetRef{APIVersion: c.cronJob.APIVersion, Kind: c.cronJob.Kind, Name: name}
	spec.MaxReplicas = c.count("spec.maxReplicaCount", from.MaxReplicaCount, kedaMaxReplicas)
	spec.MinReplicas = min(c.count("spec.minReplicaCount", from.MinReplicaCount, 0), spec.MaxReplicas)
	c.mayIdle = true
	c.triggers(from.Triggers, environment{c.catalog, objectKey{c.source.Kind, namespace, name}, from.EnvContainer})
	c.pauses()

	c.note("spec.jobTargetRef: became a suspended CronJob, copied whole, with any value that its variables hold in the open")
	c.note("Weir does not count the Jobs that KEDA started; delete the ScaledJob with --cascade=orphan to let them finish")
	if len(from.ScalingStrategy) > 0 {
		c.note("spec.scalingStrategy: left out; Weir starts a Job for each ready message that no Job has been started for, and sums the queues")
	}
	if len(from.Rollout) > 0 || from.RolloutStrategy != "" {
		c.note("spec.rollout: left out; a change to the CronJob applies to new Jobs, and never stops a running one")
	}
	if from.PollingInterval != "" {
		c.note("spec.pollingInterval: left out; Weir sets its own pace for each queue")
	}
	leaveOut(c, "spec.", from.Rest)
}

// jobSpec reads the template by Kubernetes' own rules for YAML.
func (c *conversion) jobSpec(node goyaml.Node) (spec batchv1.JobSpec) {
	// The YAML library spells a number as text where the field is text. The JSON one gives an unknown field's path.
	var converted json.RawMessage
	var unknown []error
	text, err := goyaml.Marshal(&node)
	if err == nil {
		err = yaml.Unmarshal(text, &batchv1.JobSpec{}, func(decoder *json.Decoder) *json.Decoder {
			_ = decoder.Decode(&converted) // The library has just written it.
			return json.NewDecoder(strings.NewReader("null"))
		})
	}
	if err == nil {
		unknown, err = strictjson.UnmarshalStrict(converted, &spec)
	}
	for _, field := range unknown {
		c.fail("spec.jobTargetRef: %v", field)
	}
	switch pod := &spec.Template.Spec; {
	case err != nil:
		c.fail("spec.jobTargetRef: %v", err)
	case len(pod.Containers) == 0:
		c.fail("spec.jobTargetRef: expected a Job's spec, with a container")
	default:
		pod.RestartPolicy = cmp.Or(pod.RestartPolicy, corev1.RestartPolicyOnFailure) // KEDA's default.
	}
	return spec
}
