// Package chart_test renders charts/weir with the real helm.
package chart_test

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/weirscale/weir/e2e/internal/helm"
	"github.com/weirscale/weir/internal/lab"
)

const chartDir = "../../charts/weir"

type objects = []*unstructured.Unstructured

func release(t *testing.T) helm.Release {
	t.Helper()
	return helm.Release{Helm: lab.Tool(t, "helm"), Chart: chartDir, Name: "weir", Namespace: "home"}
}

func render(t *testing.T, values string, flags ...string) objects {
	t.Helper()
	rendered, err := release(t).Render(t.Context(), values, flags...)
	if err != nil {
		t.Fatal(err)
	}
	return rendered
}

func ofKind[T any](t *testing.T, rendered objects, kind string) []T {
	t.Helper()
	var found []T
	for _, object := range rendered {
		if object.GetKind() != kind {
			continue
		}
		var typed T
		if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &typed, true); err != nil {
			t.Fatalf("%s %s: %v", kind, object.GetName(), err)
		}
		found = append(found, typed)
	}
	return found
}

func only[T any](t *testing.T, rendered objects, kind string) T {
	t.Helper()
	found := ofKind[T](t, rendered, kind)
	if len(found) != 1 {
		t.Fatalf("rendered %d objects of kind %s, want 1", len(found), kind)
	}
	return found[0]
}

func podOf(t *testing.T, rendered objects) corev1.PodTemplateSpec {
	t.Helper()
	return only[appsv1.Deployment](t, rendered, "Deployment").Spec.Template
}

func containerOf(t *testing.T, pod corev1.PodTemplateSpec, name string) corev1.Container {
	t.Helper()
	for _, container := range pod.Spec.Containers {
		if container.Name == name {
			return container
		}
	}
	t.Fatalf("the pod has no container %s", name)
	return corev1.Container{}
}

// environment returns a container's variables as its process sees them. A reference reads "<name/key>".
func environment(container corev1.Container) map[string]string {
	kubelet := strings.NewReplacer("$$", "$", "$(", "<expanded>(")
	env := map[string]string{}
	for _, variable := range container.Env {
		env[variable.Name] = kubelet.Replace(variable.Value)
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil {
			env[variable.Name] = "<" + from.SecretKeyRef.Name + "/" + from.SecretKeyRef.Key + ">"
		}
	}
	return env
}

func kindsOf(rendered objects) []string {
	var kinds []string
	for _, object := range rendered {
		kinds = append(kinds, object.GetKind())
	}
	return kinds
}
