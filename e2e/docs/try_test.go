package docs_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/weirscale/weir/e2e/internal/helm"
	"github.com/weirscale/weir/internal/lab"
	"github.com/weirscale/weir/internal/lab/kubelab"
	"github.com/weirscale/weir/internal/lab/promlab"
	"github.com/weirscale/weir/scaler/api/v1alpha1"
)

var cluster = lab.Share(func() (*kubelab.Cluster, error) { return kubelab.Start(kubelab.Options{CRDs: true}) })

func TestMain(m *testing.M) { lab.Main(m, cluster) }

// Objects of other projects are only parsed, since their CRDs are not at hand.
var foreignGroups = []string{"argoproj.io", "helm.toolkit.fluxcd.io", "kustomize.toolkit.fluxcd.io", "monitoring.coreos.com", "keda.sh"}

// A part of a spec is tried inside each of these, and must fit one.
var skeletons = []string{
	`{apiVersion: weir.dev/v1alpha1, kind: QueueAutoscaler, metadata: {name: a},
spec: {scaleTargetRef: {name: a}, queues: [{name: a}], maxReplicas: 1000}}`,
	`{apiVersion: weir.dev/v1alpha1, kind: Idler, metadata: {name: a}, spec: {targets: [{kind: Deployment, name: a}]}}`,
}

var (
	separator           = regexp.MustCompile(`(?m)^---.*$`)
	kubernetesDiscovery = regexp.MustCompile(`(?m)^ *kubernetes_sd_configs: \[.*$`)
)

// try tells what each document of an example is by its keys, and hands it to what would read it.
func try(t *testing.T, text string) error {
	t.Helper()
	var errs []error
	for _, document := range separator.Split(text, -1) {
		var fields map[string]any
		if err := yaml.UnmarshalStrict([]byte(document), &fields); err != nil {
			return err
		}
		spec, isSpec := fields["spec"].(map[string]any)
		switch {
		case len(fields) == 0:
		case fields["apiVersion"] != nil:
			errs = append(errs, apply(t, &unstructured.Unstructured{Object: fields}))
		case isSpec:
			errs = append(errs, applySpec(t, spec))
		case fields["status"] != nil:
			errs = append(errs, yaml.UnmarshalStrict([]byte(document), &v1alpha1.QueueAutoscaler{}))
		case fields["groups"] != nil:
			errs = append(errs, promtool(t, document, "rules"))
		case fields["scrape_configs"] != nil:
			// Debian builds promtool without Kubernetes discovery.
			errs = append(errs, promtool(t, kubernetesDiscovery.ReplaceAllString(document, ""), "config", "--syntax-only"))
		case isValues(t, fields):
			errs = append(errs, applyValues(t, document))
		default:
			if err := applySpec(t, fields); err != nil {
				errs = append(errs, fmt.Errorf("no rule fits, unless it is part of a spec: %w", err))
			}
		}
	}
	return errors.Join(errs...)
}

// apply puts an object through the API server's validation and admission, and stores nothing.
func apply(t *testing.T, object *unstructured.Unstructured) error {
	t.Helper()
	if slices.Contains(foreignGroups, object.GroupVersionKind().Group) {
		return nil
	}
	api, err := client.New(cluster.Get(t).Config, client.Options{})
	lab.Require(t, err)
	object.SetNamespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault))
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: object.GetNamespace()}}
	lab.Require(t, client.IgnoreAlreadyExists(api.Create(t.Context(), namespace)))
	return client.IgnoreAlreadyExists(api.Create(t.Context(), object, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)))
}

func applySpec(t *testing.T, part map[string]any) error {
	t.Helper()
	var errs []error
	for _, skeleton := range skeletons {
		var object unstructured.Unstructured
		lab.Require(t, yaml.Unmarshal([]byte(skeleton), &object))
		maps.Copy(object.Object["spec"].(map[string]any), part)
		err := apply(t, &object)
		if err == nil {
			return nil
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func isValues(t *testing.T, fields map[string]any) bool {
	t.Helper()
	if _, ofSpec := fields["queues"].([]any); ofSpec {
		return false
	}
	text, err := os.ReadFile(root + "/charts/weir/values.yaml")
	lab.Require(t, err)
	var values map[string]any
	lab.Require(t, yaml.Unmarshal(text, &values))
	return slices.ContainsFunc(slices.Collect(maps.Keys(fields)), func(key string) bool { return values[key] != nil })
}

func applyValues(t *testing.T, values string) error {
	t.Helper()
	release := helm.Release{Helm: lab.Tool(t, "helm"), Chart: root + "/charts/weir", Name: "weir", Namespace: "default"}
	objects, err := release.Render(t.Context(), values)
	for _, object := range objects {
		err = errors.Join(err, apply(t, object))
	}
	return err
}

func promtool(t *testing.T, document string, check ...string) error {
	t.Helper()
	file := filepath.Join(t.TempDir(), "example.yaml")
	lab.Require(t, os.WriteFile(file, []byte(document), 0o600))
	if output, err := promlab.Promtool(t, "", slices.Concat([]string{"check"}, check, []string{file})...); err != nil {
		return fmt.Errorf("%w: %s", err, output)
	}
	return nil
}
