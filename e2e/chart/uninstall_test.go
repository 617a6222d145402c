package chart_test

import (
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/weirscale/weir/internal/lab"
)

func TestTheUninstallHookHasTheScalersScopeAndNoneOfItsTraffic(t *testing.T) {
	t.Parallel()
	rendered := render(t, `{namespaces: [shop], scaler: {selector: team=a}, networkPolicy: {enabled: true}, queues: {a: {url: "nats://a", password: b}}}`)
	jobs := ofKind[batchv1.Job](t, rendered, "Job")
	pod := jobs[slices.IndexFunc(jobs, func(job batchv1.Job) bool { return job.Annotations["helm.sh/hook"] == "pre-delete" })].Spec.Template
	scaler, hook := environment(containerOf(t, podOf(t, rendered), "scaler")), environment(containerOf(t, pod, "uninstall"))
	for name, value := range hook {
		if scaler[name] != value || len(hook) != 5 {
			t.Errorf("the hook has %v, and the scaler %v", hook, scaler)
		}
	}
	for _, service := range ofKind[corev1.Service](t, rendered, "Service") {
		if labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(pod.Labels)) {
			t.Errorf("the Service %s selects the hook", service.Name)
		}
	}
	policy, err := metav1.LabelSelectorAsSelector(new(only[networkingv1.NetworkPolicy](t, rendered, "NetworkPolicy").Spec.PodSelector))
	lab.Require(t, err)
	if !policy.Matches(labels.Set(pod.Labels)) || !policy.Matches(labels.Set(podOf(t, rendered).Labels)) {
		t.Errorf("the NetworkPolicy selects %s", policy)
	}
}

func TestTheScalerGetsTheAWSIdentityWhenAskedFor(t *testing.T) {
	t.Parallel()
	if skipped := podOf(t, render(t, "scaler: {prometheusConfig: {awsIdentity: true}}")).Annotations["eks.amazonaws.com/skip-containers"]; skipped != "" {
		t.Errorf("EKS is told to skip %q", skipped)
	}
}
