package chart_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestOnlyTheScalerHoldsTheKubernetesToken(t *testing.T) {
	t.Parallel()
	pod := podOf(t, render(t, ""))
	if automount := pod.Spec.AutomountServiceAccountToken; automount == nil || *automount {
		t.Error("the token is mounted in every container")
	}
	if mounts := containerOf(t, pod, "exporter").VolumeMounts; len(mounts) != 0 {
		t.Errorf("the exporter mounts %+v", mounts)
	}
	mounts := containerOf(t, pod, "scaler").VolumeMounts
	if len(mounts) != 1 || mounts[0].MountPath != "/var/run/secrets/kubernetes.io/serviceaccount" {
		t.Errorf("the scaler mounts %+v", mounts)
	}
	if skipped := pod.Annotations["eks.amazonaws.com/skip-containers"]; skipped != "scaler" {
		t.Errorf("EKS is told to skip %q, want the scaler", skipped)
	}
}

func TestContainersAreConfinedAndProbed(t *testing.T) {
	t.Parallel()
	pod := podOf(t, render(t, ""))
	if links := pod.Spec.EnableServiceLinks; links == nil || *links {
		t.Error("service links are on")
	}
	for _, name := range []string{"exporter", "scaler"} {
		c := containerOf(t, pod, name)
		if readOnly := c.SecurityContext.ReadOnlyRootFilesystem; readOnly == nil || !*readOnly {
			t.Errorf("%s can write to its root", name)
		}
		if c.Resources.Requests.Cpu().IsZero() || c.Resources.Limits.Memory().IsZero() {
			t.Errorf("%s has resources %+v", name, c.Resources)
		}
		if c.LivenessProbe.HTTPGet.Path != "/healthz" || c.ReadinessProbe.HTTPGet.Path != "/readyz" {
			t.Errorf("%s has probes %v and %v", name, c.LivenessProbe, c.ReadinessProbe)
		}
	}
}

func TestExporterAloneNeedsNoRights(t *testing.T) {
	t.Parallel()
	rendered := render(t, "scaler: {enabled: false}")
	if kinds := kindsOf(rendered); slices.ContainsFunc(kinds, func(kind string) bool { return strings.Contains(kind, "Role") }) {
		t.Errorf("rendered %v", kinds)
	}
	if pod := podOf(t, rendered); len(pod.Spec.Containers) != 1 || len(pod.Spec.Volumes) != 0 {
		t.Errorf("want one container and no volume: %+v", pod.Spec)
	}
}

func TestImages(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("ab", 32)
	for values, want := range map[string][]string{
		"image: {registry: r.example:5000/ops/, tag: 20260101}": {
			"r.example:5000/ops/weir-exporter:20260101", "r.example:5000/ops/weir-scaler:20260101",
		},
		"exporter: {image: {repository: a/b, tag: v2}}\nscaler: {image: {digest: '" + digest + "'}}": {
			"a/b:v2", "localhost/weir-scaler@" + digest,
		},
	} {
		var got []string
		for _, container := range podOf(t, render(t, values)).Spec.Containers {
			got = append(got, container.Image)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", values, diff)
		}
	}
}

func TestServiceAccountCarriesCloudIdentity(t *testing.T) {
	t.Parallel()
	const role = "arn:aws:iam::123456789012:role/weir"
	rendered := render(t, "serviceAccount: {annotations: {eks.amazonaws.com/role-arn: '"+role+"'}}")
	account := only[corev1.ServiceAccount](t, rendered, "ServiceAccount")
	if account.Annotations["eks.amazonaws.com/role-arn"] != role || podOf(t, rendered).Spec.ServiceAccountName != account.Name {
		t.Errorf("the pod does not run as an account with the role: %+v", account)
	}
}

func TestAUsersAnnotationCannotGiveTheScalerCloudIdentity(t *testing.T) {
	t.Parallel()
	const key = "eks.amazonaws.com/skip-containers"
	if got := podOf(t, render(t, "podAnnotations: {"+key+": istio-proxy}")).Annotations[key]; got != "scaler,istio-proxy" {
		t.Errorf("the webhook skips %q", got)
	}
}

func TestCRDsShipWithTheChart(t *testing.T) {
	t.Parallel()
	var names []string
	for _, object := range render(t, "", "--include-crds") {
		if object.GetKind() == "CustomResourceDefinition" {
			names = append(names, object.GetName())
		}
	}
	if !slices.Contains(names, "queueautoscalers.weir.dev") {
		t.Errorf("rendered the CRDs %v", names)
	}
}

func TestTwoReplicasAreSpreadAndBudgeted(t *testing.T) {
	t.Parallel()
	rendered := render(t, "replicas: 2")
	budget := only[policyv1.PodDisruptionBudget](t, rendered, "PodDisruptionBudget").Spec
	pod := podOf(t, rendered)
	if budget.MaxUnavailable.IntValue() != 1 || !labels.SelectorFromSet(budget.Selector.MatchLabels).Matches(labels.Set(pod.Labels)) {
		t.Errorf("got the budget %+v", budget)
	}
	if len(pod.Spec.TopologySpreadConstraints) != 2 {
		t.Errorf("want spreading over nodes and zones, got %+v", pod.Spec.TopologySpreadConstraints)
	}
}
